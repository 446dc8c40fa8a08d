"""Images as rows of pixels, for the methods that compare them place by place."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..errors import InputError
from ..images import Batch, Collection, Domain, Workers, luminance, map_batches

#: Larger images are reduced to about this many pixels.
USUAL_PIXELS = 128 * 128
MAX_PIXELS = 1 << 21


@dataclass(frozen=True)
class Pixels:
    """The brightness at each place of one grid, to which any image is stretched."""

    shape: tuple[int, int]
    domain: Domain

    def __post_init__(self) -> None:
        if min(self.shape) < 1 or self.n_features > MAX_PIXELS:
            raise InputError(f"a grid has from 1 to {MAX_PIXELS:,} pixels, not {self.shape}")

    @staticmethod
    def fitting(domain: Domain) -> Pixels:
        """The training images' own grid, or a coarser one if they are large."""
        factor = max(1, math.sqrt(math.prod(domain.shape) / USUAL_PIXELS))
        height, width = (math.ceil(side / factor) for side in domain.shape)
        return Pixels((height, width), domain)

    @property
    def n_features(self) -> int:
        return math.prod(self.shape)

    def transform(self, images: Collection, workers: Workers) -> np.ndarray:
        return np.array(map_batches(self.rows, images, self.domain, workers))

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        grey = luminance(batch.pixels)
        if grey.shape[1:] != self.shape:
            down, across = map(_overlaps, self.shape, grey.shape[1:])
            grey = down @ grey @ across.T
        return grey.reshape(len(grey), -1)


@lru_cache(8)
def _overlaps(new: int, old: int) -> np.ndarray:
    """New x old: the share of each new pixel that each old pixel covers."""
    edges = np.linspace(0, old, new + 1)[:, None]
    covered = np.clip(edges - np.arange(old), 0, 1)
    return (np.diff(covered, axis=0) * new / old).astype(np.float32)
