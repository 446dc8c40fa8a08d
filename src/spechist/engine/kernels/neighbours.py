"""Distances and nearest neighbours, with one point in each lane.

For distances, references are strips x features x lanes, and ``out`` is rows x (strips * lanes).
"""

from collections.abc import Callable

import numpy as np

from ..target import LANES
from .lanes import Pointer, Value, Variable, loop, maximum, minimum, splat, vectorised, where

REFERENCES_AT_ONCE = 8
#: Independent sums, which hide the latency of each addition.
ROWS_AT_ONCE = 4


def find_nearest(queries: np.ndarray, references: np.ndarray, found: np.ndarray) -> None:
    """Fill ``found`` (blocks x 2 x lanes) with the numbers of the same-class and other neighbour.

    ``queries`` is blocks x columns x lanes and ``references`` is rows x columns. The columns are
    a point's class, its number and then its coordinates. No point is its own neighbour.
    """
    for block in range(len(queries)):
        _search(queries[block], references, found[block])


@vectorised
def _search(queries: Pointer, references: Pointer, found: Pointer) -> None:
    n_references, n_columns = references.shape
    classes, numbers, far = queries.load(0), queries.load(LANES), splat(np.inf)
    same, other = [(Variable(far), Variable(splat(0))) for _ in range(2)]
    for first in loop(0, n_references, REFERENCES_AT_ONCE):
        rows = [
            references + minimum(first + k, n_references - 1) * n_columns
            for k in range(REFERENCES_AT_ONCE)
        ]
        for row, distance in zip(rows, _squared_distances(queries, rows), strict=True):
            alike, number = classes.equals(row[0]), row[1]
            _keep_nearer(*other, where(alike, far, distance), number)
            distance = where(numbers.equals(number), far, distance)
            _keep_nearer(*same, where(alike, distance, far), number)
    found.store(0, same[1].value)
    found.store(LANES, other[1].value)


def _squared_distances(queries: Pointer, rows: list[Pointer]) -> list[Value]:
    totals = [Variable(splat(0)) for _ in rows]
    for column in loop(2, queries.shape[0]):
        coordinates = queries.load(column * LANES)
        for total, row in zip(totals, rows, strict=True):
            difference = coordinates - row[column]
            total.value += difference * difference
    return [total.value for total in totals]


def _keep_nearer(least: Variable, nearest: Variable, distance: Value, number: Value) -> None:
    nearest.value = where(distance < least.value, number, nearest.value)
    least.value = minimum(distance, least.value)


def _summing(term: Callable[[Value, Value], Value]) -> Callable[..., None]:
    """The kernel that sums ``term(row's feature, reference's feature)`` over the features."""

    @vectorised
    def sweep(rows: Pointer, references: Pointer, out: Pointer) -> None:
        n_rows, n_features = rows.shape
        for strip in loop(0, references.shape[0]):
            own = references + strip * n_features * LANES
            for first in loop(0, n_rows, ROWS_AT_ONCE):
                picks = [minimum(first + k, n_rows - 1) for k in range(ROWS_AT_ONCE)]
                sums = [Variable(splat(0)) for _ in picks]
                for feature in loop(0, n_features):
                    reference = own.load(feature * LANES)
                    for pick, total in zip(picks, sums, strict=True):
                        total.value += term(rows[pick * n_features + feature], reference)
                for pick, total in zip(picks, sums, strict=True):
                    out.store(pick * out.shape[1] + strip * LANES, total.value)

    def kernel(rows: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
        sweep(rows, references, out)

    return kernel


chi2 = _summing(lambda p, q: (p - q) * (p - q) / maximum(p + q, 1e-30))


l1 = _summing(lambda p, q: maximum(p - q, q - p))


squared = _summing(lambda p, q: (p - q) * (p - q))
