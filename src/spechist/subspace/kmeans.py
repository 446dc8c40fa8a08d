"""Shrinking by adaptive K-means (section 2.3.3): like pixels merge, in groups of equal size."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from .hierarchy import Level

MAX_ROUNDS = 4
CENTRES_AT_ONCE = 256


def kmeans_levels(
    rows: np.ndarray, sizes: Sequence[int], random: np.random.Generator
) -> list[Level]:
    """The levels below level 0, each clustered from the one above it."""
    levels = []
    for size in sizes:
        pixels = np.ascontiguousarray(rows.T)
        shrinkage = _pooling(cluster(pixels, size, random), 0.5, rows.dtype)
        rows = np.ascontiguousarray((shrinkage @ pixels).T)
        levels.append(Level(rows, shrinkage))
    return levels


def cluster(points: np.ndarray, n_clusters: int, random: np.random.Generator) -> np.ndarray:
    """Each point's cluster. The clusters' sizes differ by one at most."""
    sizes = np.bincount(np.arange(len(points)) % n_clusters)
    centres = points[random.choice(len(points), n_clusters, replace=False)]
    squares = np.einsum("ij,ij->i", points, points)
    order, members = np.arange(n_clusters), np.full(len(points), -1)
    for _ in range(MAX_ROUNDS):
        previous, members = members, _claim(points, squares, centres, sizes, order)
        if np.array_equal(previous, members):
            break
        centres = _pooling(members, 1, points.dtype) @ points
        variances = np.bincount(members, squares) / sizes - np.einsum("ij,ij->i", centres, centres)
        order = np.argsort(variances, kind="stable")
    return members


def _claim(
    points: np.ndarray,
    squares: np.ndarray,
    centres: np.ndarray,
    sizes: np.ndarray,
    order: np.ndarray,
) -> np.ndarray:
    """Let each centre in turn take its nearest points out of those that are left."""
    members = np.full(len(points), -1)
    for start in range(0, len(order), CENTRES_AT_ONCE):
        turns, free = order[start : start + CENTRES_AT_ONCE], np.flatnonzero(members < 0)
        offsets = squares[free] / 2  # becomes infinite once a point is taken
        for centre, products in zip(turns, centres[turns] @ points[free].T, strict=True):
            taken = np.argpartition(offsets - products, sizes[centre] - 1)[: sizes[centre]]
            members[free[taken]], offsets[taken] = centre, np.inf
    return members


def _pooling(members: np.ndarray, power: float, dtype: np.dtype) -> sparse.csr_array:
    """Sums each cluster, over its size to a power: 1 gives means, and 1/2 gives A A^T = I."""
    weights = (1 / np.bincount(members)[members] ** power).astype(dtype)
    return sparse.csr_array((weights, (members, np.arange(len(members)))))
