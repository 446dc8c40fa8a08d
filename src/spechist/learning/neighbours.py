"""Distances between spectral histograms, a block of rows at a time."""

from collections.abc import Callable
from typing import Literal, get_args

import numpy as np

from ..engine.neighbours import DistanceTable
from ..images.threads import spread

type Distance = Literal["chi2", "kl", "l1", "squared"]
DISTANCES = get_args(Distance.__value__)
#: Distances in one block.
BLOCK = 1 << 19
#: A block has at least this many rows, which share each pass over the references.
LEAST_ROWS = 16
#: Added to every bin, since an empty one would make the Kullback-Leibler distance infinite.
SMOOTHING = 1e-4


class References:
    """Rows laid out for measuring other rows against.

    From a row p to a reference q, "chi2" sums (p - q)^2 / (p + q), "l1" sums abs(p - q) and
    "squared" sums (p - q)^2. "kl" sums p log(p / q) - p + q, which is thesis equation 1.3 where
    each histogram sums to 1, and is not negative where it does not.

    Examples
    --------
    >>> References(np.array([[1.0, 0.0], [0.5, 0.5]]), "l1").distances(np.array([[0.0, 1.0]]))
    array([[2., 1.]], dtype=float32)
    """

    def __init__(self, rows: np.ndarray, distance: Distance) -> None:
        self.distance, self.shape = distance, rows.shape
        if distance == "kl":
            smoothed = np.add(rows, SMOOTHING, dtype=float)
            self._logs, self._totals = np.log(smoothed).T, smoothed.sum(1)
        else:
            self._table = DistanceTable(rows, distance)

    def distances(self, rows: np.ndarray) -> np.ndarray:
        """Rows x references."""
        if rows.shape[1:] != self.shape[1:]:
            raise ValueError(f"rows of shape {rows.shape} do not match references of {self.shape}")
        if self.distance == "kl":
            p = np.add(rows, SMOOTHING, dtype=float)
            own = (p * np.log(p) - p).sum(1, keepdims=True)
            return np.maximum(own - p @ self._logs + self._totals, 0).astype(np.float32)
        return self._table.distances(rows)

    def reduce(
        self,
        rows: np.ndarray,
        function: Callable[[np.ndarray, slice], np.ndarray],
        threads: int = 1,
    ) -> np.ndarray:
        """Join ``function(distances of a block of rows, the block)``; no whole matrix is held."""
        size = max(LEAST_ROWS, BLOCK // self.shape[0])
        blocks = [slice(start, start + size) for start in range(0, max(len(rows), 1), size)]
        parts = spread(lambda block: function(self.distances(rows[block]), block), blocks, threads)
        return np.concatenate(parts)
