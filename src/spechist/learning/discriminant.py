"""Tells classes of windows apart: Fisher's linear rule, with several prototypes to a class.

Filters respond to an edge from several pixels away, and the rule gives that whole band to one
side. So a second rule looks at tone alone, the pixels' own brightness and colour, and where that
is decisive it has a veto.
"""

from typing import NamedTuple

import numpy as np

from ..engine.windows import pool

#: This share of the mean variance is added to every feature's, against overfitting.
SHRINKAGE = 0.03
#: The least variance, for classes that are flat.
FLOOR = 1e-5
#: Log-likelihood ratios end here, so that one odd spot cannot outvote its surroundings.
CAP = 16
#: The veto starts at this log-likelihood ratio, and is whole at twice as much.
DECISIVE = 50
#: The cost of a class that is `CAP` behind the best, and of one that is vetoed.
UNLIKELY, EXCLUDED = 64, 255


class Linear(NamedTuple):
    """Log-likelihoods of Gaussian prototypes that share a covariance, up to a constant."""

    weights: np.ndarray  # prototypes x features
    offsets: np.ndarray
    starts: np.ndarray  # each class's first prototype

    @staticmethod
    def between(prototypes: np.ndarray, codes: np.ndarray, covariance: np.ndarray) -> Linear:
        centre = prototypes.mean(0, dtype=float)  # scores near zero keep their precision
        weights = np.linalg.solve(shrunk(covariance), (prototypes - centre).T).T
        offsets = -(weights * (prototypes + centre)).sum(1) / 2
        starts = np.unique(codes, return_index=True)[1]
        return Linear(weights.astype(np.float32), offsets.astype(np.float32), starts)

    def lags(self, cells: np.ndarray) -> np.ndarray:
        """How far each class lies behind the best: classes x rows x columns."""
        # Pooling commutes with a linear rule, and there are fewer scores than features.
        scores = pool(np.tensordot(self.weights, cells, 1), 1) + self.offsets[:, None, None]
        scores = np.array([own.max(0) for own in np.split(scores, self.starts[1:])])
        return scores.max(0) - scores


class Discriminant(NamedTuple):
    """A rule on all the features, and one on those of ``tone``."""

    by_all: Linear
    by_tone: Linear
    tone: np.ndarray

    @staticmethod
    def between(
        prototypes: np.ndarray, codes: np.ndarray, covariance: np.ndarray, tone: np.ndarray
    ) -> Discriminant:
        """``codes`` holds the prototypes' classes, in order."""
        by_tone = Linear.between(prototypes[:, tone], codes, covariance[np.ix_(tone, tone)])
        return Discriminant(Linear.between(prototypes, codes, covariance), by_tone, tone)

    def costs(self, cells: np.ndarray) -> np.ndarray:
        """From 0 for the best class to `EXCLUDED`, as uint8: classes x rows x columns."""
        vetoes = np.clip(self.by_tone.lags(cells[self.tone]) / DECISIVE - 1, 0, 1)
        lags = self.by_all.lags(cells)
        lags += vetoes * (lags.max(0) + CAP)
        costs = np.minimum((lags - lags.min(0)) * (UNLIKELY / CAP), UNLIKELY)
        return (costs + (EXCLUDED - UNLIKELY) * vetoes).astype(np.uint8)


def shrunk(covariance: np.ndarray) -> np.ndarray:
    """A covariance that is safe to invert."""
    ridge = SHRINKAGE * float(covariance.diagonal().mean()) + FLOOR
    return covariance + ridge * np.eye(len(covariance))
