"""Regularised linear discriminants: the default start, and the data's noise level."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from .principal import Principal

#: The candidate ridges, as shares of the total variance.
RIDGES = np.logspace(-12, 0, 97)
#: An axis with this many times the variance of the last component would drown the others.
DROWNING = 100


class Discriminant(NamedTuple):
    """What the classes look like along the principal axes."""

    variances: np.ndarray
    between: np.ndarray  # classes x components; its Gram matrix is the between-class covariance
    ridge: float  # directions of less variance than this are taken for noise

    @classmethod
    def of(cls, principal: Principal, classes: np.ndarray) -> Discriminant:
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
