"""The two neighbours of equation 2.2, in memory that is linear in the number of points."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.loader import LANES, Kernel
from ..images.threads import spread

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
