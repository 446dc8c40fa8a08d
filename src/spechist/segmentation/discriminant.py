"""Tells classes of windows apart: Fisher's linear rule, with several prototypes to a class."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .windows import pool

#: This share of the mean variance is added to every feature's, against overfitting.
SHRINKAGE = 0.03
#: The least variance, for classes that are flat.
FLOOR = 1e-5
#: Log-likelihood ratios end here, so that one odd spot cannot outvote its surroundings.
CAP = 16
#: The cost of a class that is `CAP` behind the best.
WORST = 255


class Discriminant(NamedTuple):
    """Log-likelihoods of Gaussian prototypes that share a covariance, up to a constant."""

    weights: np.ndarray  # prototypes x features
    offsets: np.ndarray
    starts: np.ndarray  # each class's first prototype

    @staticmethod
    def between(prototypes: np.ndarray, codes: np.ndarray, covariance: np.ndarray) -> Discriminant:
        """``codes`` holds the prototypes' classes, in order."""
        centre = prototypes.mean(0, dtype=float)  # scores near zero keep their precision
        weights = np.linalg.solve(shrunk(covariance), (prototypes - centre).T).T
        offsets = -(weights * (prototypes + centre)).sum(1) / 2
        starts = np.unique(codes, return_index=True)[1]
        return Discriminant(weights.astype(np.float32), offsets.astype(np.float32), starts)

    def costs(self, cells: np.ndarray) -> np.ndarray:
        """How far each class lies behind the best, as uint8: classes x rows x columns."""
        # Pooling commutes with a linear rule, and there are fewer scores than features.
        scores = pool(np.tensordot(self.weights, cells, 1), 1) + self.offsets[:, None, None]
        scores = np.array([own.max(0) for own in np.split(scores, self.starts[1:])])
        return np.minimum((scores.max(0) - scores) * (WORST / CAP), WORST).astype(np.uint8)


def shrunk(covariance: np.ndarray) -> np.ndarray:
    """A covariance that is safe to invert."""
    ridge = SHRINKAGE * float(covariance.diagonal().mean()) + FLOOR
    return covariance + ridge * np.eye(len(covariance))
