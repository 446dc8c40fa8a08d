"""From examples and settings to the levels, the start and epsilon."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from .discriminant import Discriminant
from .examples import Examples
from .grassmann import orthonormal
from .hierarchy import Level
from .kmeans import kmeans_levels
from .principal import Principal, principal_components, principal_levels

#: Automatic K-means levels shrink by this factor, and keep this many pixels for each component.
FACTOR, ROOM = 4, 3
#: The variance past which steps are damped, over that of the noise.
STIFFNESS = 30


@dataclass(frozen=True)
class Problem:
    """One fit's data. Its principal components are computed once, and only if something asks."""

    examples: Examples
    n_components: int
    shrinkage: str
    sizes: Sequence[int] | None  # of the levels below level 0; None chooses them
    random: np.random.Generator

    @cached_property
    def principal(self) -> Principal:
        sizes = self.sizes if self.sizes and self.shrinkage == "pca" else ()
        return principal_components(self.examples.rows, max([self.n_components, *sizes]))

    @cached_property
    def discriminant(self) -> Discriminant:
        return Discriminant.of(self.principal, self.examples.roles.classes)

    @property
    def noise(self) -> float:
        """The standard deviation under which a direction is not to be trusted."""
        return self.discriminant.ridge**0.5

    @property
    def stiff(self) -> float:
        """The variance past which steps are damped. It takes principal axes to single it out."""
        principal = self.shrinkage == "pca" and len(self.levels) > 1
        return STIFFNESS * self.discriminant.ridge if principal else np.inf

    @cached_property
    def levels(self) -> list[Level]:
        """Level 0 first."""
        rows = self.examples.rows
        if self.sizes is not None and not self.sizes:
            return [Level(rows)]
        if self.shrinkage == "kmeans":
            return [Level(rows), *kmeans_levels(rows, self.sizes or self._quarters(), self.random)]
        rank = len(self.principal.variances)
        sizes = sorted({min(size, rank) for size in self.sizes or [rank]}, reverse=True)
        roomy = [size for size in sizes if size >= self.n_components]
        return [Level(rows), *principal_levels(self.principal, roomy)]

    def start(self, init: str | np.ndarray) -> np.ndarray:
        """A basis at the lowest level: "random", "pca", "lda", or the rows of a given array."""
        shape = self.levels[-1].rows.shape[1], self.n_components
        if not isinstance(init, str):
            columns = self._shrink(init.T)
        elif init == "random":
            columns = self.random.standard_normal(shape)
        else:
            columns = np.hstack([self._directions(init), np.eye(*shape)])[:, : shape[1]]
        return orthonormal(columns).astype(np.float32)

    def _quarters(self) -> list[int]:
        sizes = [self.examples.rows.shape[1]]
        while (size := -(-sizes[-1] // FACTOR)) >= ROOM * self.n_components:
            sizes.append(size)
        return sizes[1:]

    def _shrink(self, columns: np.ndarray) -> np.ndarray:
        for level in self.levels[1:]:
            columns = level.shrinkage @ columns
        return columns

    def _directions(self, init: str) -> np.ndarray:
        """At the lowest level: any discriminants, then principal axes while they last."""
        lowest, flat = self.levels[-1].rows, len(self.levels) == 1
        pooled = self.shrinkage == "kmeans" and not flat
        principal = principal_components(lowest, self.n_components) if pooled else self.principal
        size = min(len(principal.variances), lowest.shape[1])
        if init == "pca":
            columns = np.eye(size, min(size, self.n_components))
        else:
            classes = self.examples.roles.classes
            discriminant = Discriminant.of(principal, classes) if pooled else self.discriminant
            columns = discriminant.start(min(size, self.n_components), size)
        columns = columns.astype(np.float32)
        return principal.axes.T @ columns if flat or pooled else columns
