"""A cue's own space, in which the differences that views make have been shrunk."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..errors import InputError

#: At most this many directions are shrunk, and a `Projection` keeps this many.
MAX_SHRUNK, PROJECTED = 128, 256
#: Features are stored as float16. Their spread is never taken for less than this share of their
#: size, ten times that rounding, or rounding would be magnified into a cue.
LEAST_SPREAD = 2e-3
#: So many steps of power iteration give the weakest axis that is kept within a tenth of its power.
POWER_STEPS = 2


@dataclass(frozen=True, eq=False)
class Whitening:
    """``z - (z @ directions.T * shrinkage) @ directions``, where z is standardised.

    ``columns`` may have a row for each of several *parts*, which are treated alike and come out
    side by side.
    """

    TAG = "whitening"

    columns: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # orthogonal rows: float16 of length 1, or int8 of any length
    shrinkage: np.ndarray

    def __post_init__(self) -> None:
        size = self.centre.shape
        shapes = self.columns.shape[-1:], self.scale.shape, self.directions.shape
        if self.columns.dtype.kind != "i" or shapes != (size, size, self.shrinkage.shape + size):
            raise InputError(f"a whitening of {size} features cannot have shapes {shapes}")

    @property
    def n_dimensions(self) -> int:
        return self.columns.size

    @cached_property
    def _directions(self) -> np.ndarray:
        directions = self.directions.astype(np.float32)
        return directions / (np.linalg.norm(directions, axis=1, keepdims=True) + 1e-9)

    def embed(self, features: np.ndarray) -> np.ndarray:
        parts = features.take(self.columns, 1).reshape(-1, len(self.centre))
        return self.shrink((parts - self.centre) * self.scale).reshape(-1, self.columns.size)

    def shrink(self, standardised: np.ndarray) -> np.ndarray:
        return damp(standardised, self._directions, self.shrinkage)


@dataclass(frozen=True, eq=False)
class Projection:
    """A `Whitening` cut to its principal axes, for training sets too large to keep whole."""

    TAG = "projection"

    columns: np.ndarray
    centre: np.ndarray
    matrix: np.ndarray  # features x axes

    def __post_init__(self) -> None:
        size, shapes = self.columns.shape, (self.centre.shape, self.matrix.shape[:-1])
        if self.columns.dtype.kind != "i" or shapes != (size, size):
            raise InputError(f"a projection of {size} features cannot have shapes {shapes}")

    @property
    def n_dimensions(self) -> int:
        return self.matrix.shape[1]

    def embed(self, features: np.ndarray) -> np.ndarray:
        return (features.take(self.columns, 1) - self.centre) @ self.matrix


type Metric = Whitening | Projection


def class_means(rows: np.ndarray, codes: np.ndarray, n_classes: int) -> np.ndarray:
    means = np.zeros((n_classes, rows.shape[1]), rows.dtype)
    np.add.at(means, codes, rows)
    means /= np.maximum(np.bincount(codes, minlength=n_classes), 1)[:, None]
    return means


def gains(powers: np.ndarray, level: float) -> np.ndarray:
    """Whitens the directions whose power is far above the level, and keeps those below it."""
    return np.sqrt(level / (level + powers))


def damp(rows: np.ndarray, directions: np.ndarray, shrinkage: np.ndarray) -> np.ndarray:
    return rows - (rows @ directions.T * shrinkage) @ directions


def learn_whitening(
    features: np.ndarray,
    movements: np.ndarray,
    groups: list[np.ndarray],
    tolerance: float,
    *,
    by_feature: bool,
) -> Whitening:
    """Weigh the groups of columns alike, then shrink the directions in which views move.

    With ``by_feature``, each column is first divided by its own movement, as suits a group of
    unlike quantities.
    """
    columns = np.concatenate(groups, axis=-1, dtype=np.int32)
    parts = np.atleast_2d(columns)
    features = features.take(parts, 1).reshape(-1, parts.shape[1]).astype(np.float32)
    if len(parts) > 1:  # each movement stands for one part, in turn
        movements = np.vstack([movements[i :: len(parts)].take(c, 1) for i, c in enumerate(parts)])
    else:
        movements = movements.take(parts[0], 1)
    movements = movements.astype(np.float32, copy=False)
    centre, moved = features.mean(0), np.square(movements).mean(0)
    variance = features.var(0) if len(features) > 1 else moved
    variance = variance + np.square(LEAST_SPREAD * (np.abs(centre) + 0.1))
    scales = []
    for group in np.split(np.arange(len(centre)), np.cumsum([g.shape[-1] for g in groups])[:-1]):
        share = moved[group] / (moved[group].mean() + 1e-20)
        weights = 1 / (share + 0.1) if by_feature else np.ones(len(group))
        scales.append(np.sqrt(weights / (weights @ variance[group])))
    scale = np.concatenate(scales, dtype=np.float32)
    powers, directions = _principal_axes(movements * scale, MAX_SHRUNK)
    level = tolerance * np.square(movements * scale).sum(dtype=float)
    shrinkage = 1 - gains(powers, level)
    levels = np.rint(directions * (127 / np.abs(directions).max(1, keepdims=True)))
    return Whitening(columns, centre, scale, levels.astype(np.int8), shrinkage.astype("f4"))


def learn_selection(features: np.ndarray, codes: np.ndarray, columns: np.ndarray) -> Whitening:
    """Weigh each column by how well it parts the classes, where few of them do. None is shrunk."""
    features = features.take(columns, 1).astype(np.float32)
    codes = np.unique(codes, return_inverse=True)[1]
    means = class_means(features, codes, int(codes.max()) + 1)
    within = np.square(features - means[codes]).mean(0)
    scale = np.sqrt(means.var(0) / (within + 0.3 * within.mean() + 1e-3) + 0.02)
    scale /= np.sqrt(np.square(scale) @ (features.var(0) + 1e-3))
    none = np.empty((0, len(columns)), np.int8), np.empty(0, np.float32)
    return Whitening(columns, features.mean(0), scale, *none)


def project(whitening: Metric, embedded: np.ndarray) -> Projection:
    """Onto the main axes of every other one of some embedded images."""
    assert isinstance(whitening, Whitening)
    _, axes = _principal_axes(embedded[::2], PROJECTED)
    matrix = (whitening.shrink(axes) * whitening.scale).T
    return Projection(whitening.columns, whitening.centre, np.ascontiguousarray(matrix))


def _principal_axes(rows: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """The largest squared singular values, and their right vectors, by way of the Gram matrix."""
    powers, mixtures = _leading_eigenpairs(rows @ rows.T, most)
    kept = np.flatnonzero(powers > 1e-5 * max(powers[-1], 1e-20))[::-1][:most]
    return powers[kept], (mixtures[:, kept] / np.sqrt(powers[kept])).T @ rows


def _leading_eigenpairs(gram: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`eigh`. That of a large matrix is taken within a subspace that power iteration finds."""
    width = count + count // 4
    if len(gram) <= 2 * width:
        return np.linalg.eigh(gram)
    gram, basis = gram.astype(float), np.random.default_rng(0).standard_normal((len(gram), width))
    for _ in range(POWER_STEPS):
        basis = gram @ basis
        overlaps = basis.T @ basis
        overlaps += (1e-13 * overlaps.trace() + 1e-60) * np.eye(width)  # the rank may be lower
        basis = basis @ np.linalg.inv(np.linalg.cholesky(overlaps)).T  # faster than QR
    powers, mixtures = np.linalg.eigh(basis.T @ gram @ basis)
    return powers.astype(np.float32), (basis @ mixtures).astype(np.float32)
