"""Principal components, and shrinking through them (section 2.3.4)."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import aslinearoperator
from sklearn.utils.extmath import randomized_svd

from .hierarchy import Level

#: The side of the largest square matrix that is formed.
LARGEST_EXACT = 2048
#: How many leading components stand in for the span past that.
LEADING = 512
#: Float32 will do if it resolves this many components, or all that there are.
RESOLVED = 128


class Principal(NamedTuple):
    """Centred rows in the coordinates of their principal axes, largest variance first."""

    coordinates: np.ndarray  # rows x components
    variances: np.ndarray
    axes: Any  # a linear operator, components x features
    complete: bool  # whether the axes span the rows


def principal_components(rows: np.ndarray, at_least: int = 0) -> Principal:
    """All of the centred rows' components, or the leading ones where both sides are large."""
    wanted = max(LEADING, at_least)
    if min(rows.shape) <= max(LARGEST_EXACT, wanted):
        return _exact(rows)
    left, singular, axes = randomized_svd(rows, wanted, n_iter=2, random_state=0)
    return Principal(left * singular, singular**2 / len(rows), aslinearoperator(axes), False)


def _exact(rows: np.ndarray) -> Principal:
    wide = rows.shape[0] < rows.shape[1]
    squares, vectors = _eigenpairs(rows if wide else rows.T)
    if wide:  # the axes are combinations of the rows, and are never multiplied out
        singular = np.sqrt(squares).astype(vectors.dtype)
        coordinates = vectors * singular
        axes = aslinearoperator((vectors / singular).T) @ aslinearoperator(rows)
    else:
        coordinates, axes = rows @ vectors, aslinearoperator(vectors.T)
    return Principal(coordinates.astype(rows.dtype, copy=False), squares / len(rows), axes, True)


def _eigenpairs(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Those of ``matrix @ matrix.T`` that stand above rounding error, largest first."""
    values, vectors = linalg.eigh(matrix @ matrix.T, driver="evd", check_finite=False)
    floor = values[-1] * (1e-6 if matrix.dtype == np.float32 else 1e-13)
    if matrix.dtype == np.float32 and values[-min(RESOLVED, len(values))] < floor:
        return _eigenpairs(matrix.astype(float))  # a few huge features drown the others
    kept = np.flatnonzero(values > floor)[::-1]
    return values[kept].astype(float), vectors[:, kept]


def principal_levels(principal: Principal, sizes: Sequence[int]) -> list[Level]:
    """The levels below level 0, for falling sizes that the components suffice for."""
    rank, dtype = len(principal.variances), principal.coordinates.dtype
    levels: list[Level] = []
    for above, size in pairwise([rank, *sizes]):
        leading = sparse.eye_array(size, above, dtype=dtype, format="csr")
        shrinkage = leading if levels else aslinearoperator(leading) @ principal.axes
        rows = np.ascontiguousarray(principal.coordinates[:, :size])
        levels.append(Level(rows, shrinkage, principal.complete and size == rank))
    return levels
