"""Principal components, shrinking through them (section 2.3.4), and discriminants along them."""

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
#: The candidate ridges, as shares of the total variance.
RIDGES = np.logspace(-12, 0, 97)
#: An axis with this many times the variance of the last component would drown the others.
DROWNING = 100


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


class FisherAxes(NamedTuple):
    """What the classes look like along the principal axes."""

    variances: np.ndarray
    between: np.ndarray  # classes x components; its Gram matrix is the between-class covariance
    ridge: float  # directions of less variance than this are taken for noise

    @classmethod
    def of(cls, principal: Principal, classes: np.ndarray) -> FisherAxes:
        n, counts = len(classes), np.bincount(classes)
        weights = ((n * counts[classes]) ** -0.5).astype(np.float32)
        indicators = sparse.csc_array((weights, classes, np.arange(n + 1)))
        between = indicators @ principal.coordinates
        return cls(principal.variances, between, _ridge(principal.variances, between, n))

    def start(self, n_components: int, size: int) -> np.ndarray:
        """Size x ``n_components``, within the leading axes: the discriminants, then axes."""
        directions = self._directions(n_components, size)
        missing, leading = n_components - directions.shape[1], self.variances[:n_components]
        skipped = min(int(np.sum(leading > DROWNING * leading[-1:])), size - missing)
        return np.hstack([directions, np.eye(size, missing, -skipped)])

    def _directions(self, n_components: int, size: int) -> np.ndarray:
        whitening = (self.variances[:size] + self.ridge) ** -0.5
        whitened = self.between[:, :size] * whitening
        count = min(n_components, len(whitened) - 1, size)
        wide = len(whitened) < size
        square = whitened @ whitened.T if wide else whitened.T @ whitened
        vectors = linalg.eigh(square, check_finite=False, driver="evd")[1][:, ::-1][:, :count]
        return whitening[:, None] * (whitened.T @ vectors if wide else vectors)


def _ridge(variances: np.ndarray, between: np.ndarray, n_rows: int) -> float:
    """The larger of two ridges for the regression of the class indicators on the components.

    One is twice the likeliest under a Gaussian prior. The other leaves 3 sqrt(N) degrees of
    freedom, and takes over where a few rows can be fitted perfectly.
    """
    ridges = RIDGES * variances.sum()
    damped = ridges[:, None] / (variances + ridges[:, None])
    explained = np.square(between, dtype=float).sum(0) / variances
    residuals = max(len(between) - 1 - explained.sum(), 0) + damped @ explained
    surprise = (n_rows - 1) * np.log(residuals) - np.log(damped).sum(1)
    freedom = len(variances) - damped.sum(1)
    return float(max(2 * ridges[surprise.argmin()], ridges[np.argmax(freedom <= 3 * n_rows**0.5)]))
