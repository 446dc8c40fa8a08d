"""The rule that says how far each pixel's surroundings lie from everything familiar."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ...engine.windows import enlarge, pool
from ...features.local import WINDOW
from ...images.raster import Block
from ...learning.discriminant import shrunk

#: Distances are averaged this many cells to each side, so one class must explain all of a spot.
SPOT = 2


class Mahalanobis(NamedTuple):
    """Prototypes that share a covariance, in coordinates where their windows lie about 1 away."""

    whitening: np.ndarray  # features x features
    prototypes: np.ndarray

    @staticmethod
    def around(prototypes: np.ndarray, covariance: np.ndarray) -> Mahalanobis:
        whitening = np.linalg.inv(np.linalg.cholesky(shrunk(covariance)))
        whitening /= np.sqrt(max(np.sum(whitening @ covariance * whitening), 1))
        return Mahalanobis(
            whitening.astype(np.float32), (prototypes @ whitening.T).astype(np.float32)
        )

    def distances(self, windows: np.ndarray) -> np.ndarray:
        """The Mahalanobis distance from each window to its nearest prototype."""
        centre = self.prototypes.mean(0)  # short vectors keep their precision when squared
        points = self.whitening @ windows.reshape(len(windows), -1) - centre[:, None]
        prototypes = self.prototypes - centre
        cross = np.square(prototypes).sum(1)[:, None] - (2 * prototypes) @ points
        squares = np.einsum("fn,fn->n", points, points) + cross.min(0)
        return np.sqrt(np.maximum(squares, 0)).reshape(windows.shape[1:])


@dataclass(frozen=True)
class AnomalyMeter:
    """A `stages.Rule`. Transparent pixels are 0."""

    familiar: tuple[Mahalanobis, ...]

    reach = 1
    nothing = np.zeros(1, np.float32)
    dtype = np.dtype(np.float32)

    def measure(self, cells: np.ndarray) -> np.ndarray:
        windows = pool(cells, WINDOW)
        distances = np.array([one.distances(windows) for one in self.familiar])
        distances /= np.outer(*map(_noisiness, cells.shape[1:]))
        return np.maximum(pool(distances, SPOT).min(0, keepdims=True), 0)

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        return evidence

    def pixels(self, block: Block, scores: np.ndarray, opaque: np.ndarray | None) -> np.ndarray:
        values = enlarge(scores[0])[: block.shape[0], : block.shape[1]]
        return values if opaque is None else values * opaque


def _noisiness(size: int) -> np.ndarray:
    """How much more each window along an axis scatters, for holding its mirrored cells twice."""
    weights = pool(np.eye(size)[:, None], WINDOW)[:, 0]
    norms = np.linalg.norm(weights, axis=0)
    return norms / norms.min()
