"""Votes for each class, by kernel ridge regression on directions or by the nearest centroid."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..images.threads import chunks
from .whitening import class_means, gains

#: Past this many training images, only so many of them carry a coefficient (Nystrom's method).
MAX_LANDMARKS = 2048
#: Rows of a kernel matrix that are held at once.
BLOCK = 2048
#: Axes along which classes vary by more than this share of the average are shrunk.
WITHIN_LEVEL = 0.1


class Points(NamedTuple):
    """Embedded images, measured from the training images' mean."""

    directions: np.ndarray  # of length 1
    lengths: np.ndarray

    @staticmethod
    def of(embedded: np.ndarray) -> Points:
        embedded = embedded.astype(np.float32, copy=False)
        lengths = np.sqrt(np.einsum("ij,ij->i", embedded, embedded)) + np.float32(1e-12)
        return Points(embedded / lengths[:, None], lengths)

    def against(self, others: Points) -> tuple[np.ndarray, np.ndarray]:
        """The cosine and the squared distance between each of these and each of the others."""
        cosines = self.directions @ others.directions.T
        near, far = self.lengths[:, None], others.lengths
        return cosines, np.maximum(near**2 + far**2 - 2 * near * far * cosines, 0)


class Vote(NamedTuple):
    scores: np.ndarray  # images x classes: near 1 for an image's own class, near 0 for others
    distances: np.ndarray  # images x landmarks, squared


@dataclass(frozen=True, eq=False)
class Ridge:
    """The kernel is ``exp(sharpness * (cosine - 1))``; the first examples are the landmarks."""

    TAG = "ridge"

    sharpness: float
    coefficients: np.ndarray  # landmarks x classes

    def __post_init__(self) -> None:
        if self.coefficients.ndim != 2 or not 0 < self.sharpness < 10:
            raise InputError(f"impossible ridge: {self.coefficients.shape}, {self.sharpness}")

    @property
    def n_landmarks(self) -> int:
        return len(self.coefficients)

    def fits(self, n_examples: int, n_dimensions: int, n_classes: int) -> bool:
        return 0 < self.n_landmarks <= n_examples and self.coefficients.shape[1] == n_classes

    def vote(self, points: Points, landmarks: Points) -> Vote:
        cosines, distances = points.against(landmarks)
        return Vote(_kernel(cosines, self.sharpness) @ self.coefficients, distances)


def learn_ridge(
    points: Points, codes: np.ndarray, n_classes: int, sharpness: float, ridge: float
) -> Ridge:
    """Regress each class's indicator on the points."""
    from scipy import linalg

    landmarks = points.directions[:MAX_LANDMARKS]
    system = _kernel(landmarks @ landmarks.T, sharpness).astype(float)
    heights = _target_heights(codes, n_classes)
    if len(landmarks) == len(codes):
        system[np.diag_indices_from(system)] += ridge
        right = _targets(codes, heights)
    else:
        system, right = ridge * system, np.zeros((len(system), n_classes))
        for rows, own in zip(chunks(points.directions, BLOCK), chunks(codes, BLOCK), strict=True):
            kernel = _kernel(rows @ landmarks.T, sharpness).astype(float)
            system += kernel.T @ kernel
            right += kernel.T @ _targets(own, heights)
        system[np.diag_indices_from(system)] += ridge * 1e-3  # equal landmarks make it singular
    coefficients = linalg.lu_solve(linalg.lu_factor(system, overwrite_a=True), right)
    return Ridge(sharpness, np.ascontiguousarray(coefficients, np.float32))


@dataclass(frozen=True, eq=False)
class PartsRidge:
    """Each of an image's parts votes, and any part of an example may be what it resembles.

    The parts are runs of octaves, so a surface is known at sizes at which it was never seen.
    """

    TAG = "parts-ridge"

    n_parts: int
    ridge: Ridge

    def __post_init__(self) -> None:
        if self.n_parts < 1 or self.ridge.n_landmarks % self.n_parts:
            raise InputError(f"{self.ridge.n_landmarks} landmarks are not {self.n_parts} an image")

    @property
    def n_landmarks(self) -> int:
        return self.ridge.n_landmarks // self.n_parts

    def fits(self, n_examples: int, n_dimensions: int, n_classes: int) -> bool:
        whole = not n_dimensions % self.n_parts
        return whole and self.ridge.fits(n_examples * self.n_parts, n_dimensions, n_classes)

    def vote(self, points: Points, landmarks: Points) -> Vote:
        """Both are of `parts_of`. A distance is the mean over the parts, each to its nearest."""
        scores, distances = self.ridge.vote(points, landmarks)
        distances = distances.reshape(-1, self.n_parts, self.n_landmarks, self.n_parts)
        scores = scores.reshape(len(distances), self.n_parts, -1)
        return Vote(scores.mean(1), distances.min(3).mean(1))


def parts_of(embedded: np.ndarray, voter: Voter) -> Points:
    """Embedded images as a voter takes them: a point for each, or for each of its parts."""
    n_parts = voter.n_parts if isinstance(voter, PartsRidge) else 1
    return Points.of(embedded.reshape(-1, embedded.shape[1] // n_parts))


def _kernel(cosines: np.ndarray, sharpness: float) -> np.ndarray:
    return np.exp(sharpness * (cosines - 1))


def _target_heights(codes: np.ndarray, n_classes: int) -> np.ndarray:
    """Regression shrinks a small class's scores the most, so they start higher."""
    counts = np.maximum(np.bincount(codes, minlength=n_classes), 1)
    return (np.exp(np.log(counts).mean()) / counts) ** 0.25


def _targets(codes: np.ndarray, heights: np.ndarray) -> np.ndarray:
    targets = np.zeros((len(codes), len(heights)))
    targets[np.arange(len(codes)), codes] = heights[codes]
    return targets - targets.mean(1, keepdims=True)


@dataclass(frozen=True, eq=False)
class Centroids:
    """Stands in for a `Ridge` where classes are so many that each has few landmarks."""

    TAG = "centroids"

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


type Voter = Ridge | PartsRidge | Centroids


def learn_centroids(embedded: np.ndarray, codes: np.ndarray, n_classes: int) -> Centroids:
    """A class without examples stands at the origin, where it scores 0."""
    means = class_means(embedded.astype(np.float32), codes, n_classes)
    offsets = embedded - means[codes]
    powers, axes = np.linalg.eigh(offsets.T @ offsets)
    level = WITHIN_LEVEL * powers.sum() / max(len(powers), 1) + 1e-9
    shrinkage = (axes * gains(np.abs(powers), level)).astype(np.float32, order="C")
    return Centroids(shrinkage, means @ shrinkage)
