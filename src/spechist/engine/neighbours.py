"""Distances and nearest neighbours, with one point in each lane."""

from typing import NamedTuple

import numpy as np

from ..images.threads import spread
from .loader import Kernel
from .target import LANES, aligned, padded

#: The kernel numbers points in float32.
MAX_POINTS = 2**24
PAIRS_PER_TASK = 2**21


class Roles(NamedTuple):
    """Which points are scored, and which may be their neighbours."""

    classes: np.ndarray  # a whole number for each point
    queries: np.ndarray  # indices of points
    n_references: int  # the leading points


def nearest(points: np.ndarray, roles: Roles, threads: int = 1) -> np.ndarray:
    """2 x queries: the nearest reference of the query's class (never itself), and of any other."""
    table = np.empty((len(points), 2 + points.shape[1]), np.float32)
    table[:, 0], table[:, 1], table[:, 2:] = roles.classes, np.arange(len(points)), points
    references = table[: roles.n_references]
    blocks = np.resize(roles.queries, (-(-len(roles.queries) // LANES), LANES))
    queries = np.ascontiguousarray(table[blocks].transpose(0, 2, 1))
    found = np.empty((len(blocks), 2, LANES), np.float32)

    step = max(1, PAIRS_PER_TASK // (LANES * len(references)))
    parts = [slice(start, start + step) for start in range(0, len(blocks), step)]
    search = Kernel("neighbours.find_nearest")
    spread(lambda part: search(queries[part], references, found[part]), parts, threads)
    return found.transpose(1, 0, 2).reshape(2, -1)[:, : len(roles.queries)].astype(np.intp)


class DistanceTable:
    """References, from which to measure "chi2", "l1" or "squared" distances."""

    def __init__(self, rows: np.ndarray, distance: str) -> None:
        self._count, self._kernel = len(rows), f"neighbours.{distance}"
        columns = padded(rows.T).reshape(rows.shape[1], -1, LANES)
        self._strips = aligned((columns.shape[1], len(columns), LANES))
        self._strips[:] = columns.swapaxes(0, 1)

    def distances(self, rows: np.ndarray) -> np.ndarray:
        out = np.empty((len(rows), len(self._strips) * LANES), np.float32)
        Kernel(self._kernel)(np.ascontiguousarray(rows, np.float32), self._strips, out)
        return out[:, : self._count]
