"""One cue's vote among very many classes: the cosine to each class's mean.

With only a few landmarks for each class, a regression tells them apart far worse than this.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError
from .ridge import Points, Vote

#: Axes along which classes vary by more than this share of the average are shrunk.
WITHIN_LEVEL = 0.1


@dataclass(frozen=True, eq=False)
class Centres:
    """Stands in for a `Ridge`, and needs no landmarks."""

    shrinkage: np.ndarray  # dimensions x dimensions
    means: np.ndarray  # classes x dimensions, after the shrinkage

    n_landmarks = 0

    def __post_init__(self) -> None:
        if self.means.ndim != 2 or self.shrinkage.shape != self.means.shape[1:] * 2:
            raise InputError(f"impossible class means: {self.means.shape}, {self.shrinkage.shape}")

    def fits(self, n_examples: int, n_dimensions: int, n_classes: int) -> bool:
        return self.means.shape == (n_classes, n_dimensions)

    def vote(self, points: Points, landmarks: Points) -> Vote:
        shrunk = Points.of(points.directions @ self.shrinkage * points.lengths[:, None])
        return Vote(*shrunk.against(self._points))

    @cached_property
    def _points(self) -> Points:
        return Points.of(self.means)


def learn_centres(embedded: np.ndarray, codes: np.ndarray, n_classes: int) -> Centres:
    """A class without examples stands at the origin, where it scores 0."""
    means = np.zeros((n_classes, embedded.shape[1]), np.float32)
    np.add.at(means, codes, embedded.astype(np.float32))
    means /= np.maximum(np.bincount(codes, minlength=n_classes), 1)[:, None]
    offsets = embedded - means[codes]
    powers, axes = np.linalg.eigh(offsets.T @ offsets)
    level = WITHIN_LEVEL * powers.sum() / max(len(powers), 1) + 1e-9
    shrinkage = (axes * np.sqrt(level / (level + np.abs(powers)))).astype(np.float32, order="C")
    return Centres(shrinkage, means @ shrinkage)
