"""An image as the default classifier sees it: a few families of features.

Nothing here is learned but the number of octaves and the level of white, so features that were
computed for one set of classes stay right when others are added.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Literal

import numpy as np

from ..errors import InputError
from ..images import Batch, Domain, luminance
from .colour import Colour
from .covariance import Covariance
from .outline import Outline
from .peaks import Peaks
from .shape import Layout
from .texture import MAX_OCTAVES, Groups, Texture, Wavelets, octaves_for

type Family = Literal["texture", "shape", "phase", "colour", "covariance", "outline", "peaks"]
#: Images of a shorter side than this hold too little for the last three families.
DETAILED = 48


@dataclass(frozen=True, eq=False)
class Extractor:
    """Turns batches into rows. A row holds families side by side, and a family its groups.

    A model keeps its extractor, so other defaults or new groups do not change its features.
    """

    TAG = "extractor"

    bands: int
    octaves: int
    white: float
    rotation_invariant: bool
    groups: dict[Family, tuple[str, ...]]  # in the order of a row; none stands for all
    wavelets: Wavelets = field(default_factory=Wavelets)
    texture: Texture = field(default_factory=Texture)
    layout: Layout = field(default_factory=Layout)
    colour: Colour = field(default_factory=Colour)
    # A model of format 1 has none of these.
    covariance: Covariance | None = field(default_factory=Covariance)
    outline: Outline | None = field(default_factory=Outline)
    peaks: Peaks | None = field(default_factory=Peaks)

    def __post_init__(self) -> None:
        if not (self.bands >= 1 and 2 <= self.octaves <= MAX_OCTAVES and 0 < self.white < math.inf):
            raise InputError(f"impossible features: {self}")
        if lacking := [one for one in self.groups if getattr(self, one, True) is None]:
            raise InputError(f"the features lack their settings: {lacking}")

    @staticmethod
    def suited_to(domain: Domain, rotation_invariant: bool) -> Extractor:
        """White is the power of two that holds the brightest pixel, so dim data fills the bins."""
        white = 2.0 ** math.ceil(math.log2(domain.peak or 1) - 0.01)
        placed: tuple[Family, ...] = () if rotation_invariant else ("shape", "phase")
        coloured: tuple[Family, ...] = ("colour",) if domain.bands > 1 else ()
        families: tuple[Family, ...] = ("texture", *placed, *coloured)
        if math.prod(domain.shape) >= DETAILED**2:
            families += ("covariance", "peaks") + (() if rotation_invariant else ("outline",))
        octaves = octaves_for(domain.shape)
        full = Extractor(
            domain.bands, octaves, white, rotation_invariant, dict.fromkeys(families, ())
        )
        return replace(full, groups={family: tuple(full.columns(family)) for family in families})

    @property
    def families(self) -> tuple[Family, ...]:
        return tuple(self.groups)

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
            found = self.layout.shape_groups(grey, self.wavelets, self.white)
        elif family == "phase":
            found = self.layout.phase_groups(grey, self.wavelets, self.white)
        elif family == "colour":
            found = self.colour.groups(batch, self.white)
        elif family == "covariance" and self.covariance:
            found = self.covariance.groups(batch, self.white)
        elif family == "outline" and self.outline:
            found = self.outline.groups(batch.pixels, self.white)
        elif family == "peaks" and self.peaks:
            found = self.peaks.groups(batch, threads)
        else:
            found = self.texture.groups(
                grey, batch.masks, self.octaves, self.wavelets, self.white, threads
            )
            pooled = (name for name in self.groups[family] if name.endswith(" over octaves"))
            found |= {name: found[name.removesuffix(" over octaves")].mean(1) for name in pooled}
            found["brightness"] = self.colour.brightness(batch, self.white)
        return {name: found[name] for name in self.groups[family] or found}


@lru_cache(64)
def _columns(extractor: Extractor, family: Family) -> dict[str, np.ndarray]:
    blank = Batch(np.zeros((1, extractor.bands, 1, 1), np.float32), None)
    groups = extractor._groups(family, blank, blank.pixels[:, 0], 1)
    stops = np.cumsum([group.size for group in groups.values()])
    return {
        name: np.arange(stop - group.size, stop).reshape(group.shape[1:])
        for (name, group), stop in zip(groups.items(), stops, strict=True)
    }
