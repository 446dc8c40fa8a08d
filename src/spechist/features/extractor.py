"""An image as the default classifier sees it: a few families of features.

Nothing here is learned but the number of octaves and the level of white, so features that were
computed for one set of classes stay right when others are added.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, TypeAlias

import numpy as np

from ..errors import InputError
from ..images import Batch, Domain, luminance
from .colour import brightness, colour_groups
from .shape import phase_groups, shape_groups
from .texture import MAX_OCTAVES, Groups, octaves_for, texture_groups

Family: TypeAlias = Literal["texture", "shape", "phase", "colour"]


@dataclass(frozen=True)
class Describer:
    """Turns batches into rows. A row holds families side by side, and a family its groups."""

    bands: int
    octaves: int
    white: float
    rotation_invariant: bool

    def __post_init__(self) -> None:
        if not (self.bands >= 1 and 2 <= self.octaves <= MAX_OCTAVES and 0 < self.white < math.inf):
            raise InputError(f"impossible features: {self}")

    @staticmethod
    def suited_to(domain: Domain, rotation_invariant: bool) -> Describer:
        """White is the power of two that holds the brightest pixel, so dim data fills the bins."""
        white = 2.0 ** math.ceil(math.log2(domain.peak or 1) - 0.01)
        return Describer(domain.bands, octaves_for(domain.shape), white, rotation_invariant)

    @property
    def families(self) -> tuple[Family, ...]:
        placed: tuple[Family, ...] = () if self.rotation_invariant else ("shape", "phase")
        coloured: tuple[Family, ...] = ("colour",) if self.bands > 1 else ()
        return "texture", *placed, *coloured

    def rows(self, families: Iterable[Family], batch: Batch, threads: int = 1) -> np.ndarray:
        grey = luminance(batch.pixels)
        groups = [
            group.reshape(len(grey), -1)
            for family in families
            for group in self._groups(family, batch, grey, threads).values()
        ]
        return np.concatenate(groups, axis=1, dtype=np.float32)

    def columns(self, family: Family) -> dict[str, np.ndarray]:
        """Where each group stands within its family, in the group's own shape."""
        return _columns(self, family)

    def width(self, family: Family) -> int:
        return sum(group.size for group in self.columns(family).values())

    def _groups(self, family: Family, batch: Batch, grey: np.ndarray, threads: int) -> Groups:
        if family == "shape":
            return shape_groups(grey, self.white)
        if family == "phase":
            return phase_groups(grey, self.white)
        if family == "colour":
            return colour_groups(batch, self.white)
        groups = texture_groups(grey, batch.masks, self.octaves, self.white, threads)
        pooled = {f"{name} over octaves": group.mean(1) for name, group in groups.items()}
        return groups | pooled | {"brightness": brightness(batch, self.white)}


@lru_cache(64)
def _columns(describer: Describer, family: Family) -> dict[str, np.ndarray]:
    blank = Batch(np.zeros((1, describer.bands, 1, 1), np.float32), None)
    groups = describer._groups(family, blank, blank.pixels[:, 0], 1)
    stops = np.cumsum([group.size for group in groups.values()])
    return {
        name: np.arange(stop - group.size, stop).reshape(group.shape[1:])
        for (name, group), stop in zip(groups.items(), stops, strict=True)
    }
