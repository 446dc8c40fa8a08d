"""Distances from rows to references, with one reference in each lane.

References are strips x features x lanes, and ``out`` is rows x (strips * lanes).
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from ..target import LANES
from .lanes import Pointer, Value, Variable, loop, maximum, minimum, splat, vectorised

#: Independent sums, which hide the latency of each addition.
ROWS_AT_ONCE = 4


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
