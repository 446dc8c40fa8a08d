"""Each query's nearest reference in its own class and in any other, storing no distances."""

from __future__ import annotations

import numpy as np

from ..target import LANES
from .lanes import Pointer, Value, Variable, loop, minimum, splat, vectorised, where

REFERENCES_AT_ONCE = 8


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
