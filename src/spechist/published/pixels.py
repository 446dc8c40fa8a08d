"""Images as rows of pixels, for the methods that compare them place by place."""

import math
from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..images import Batch, Collection, Domain, Workers, luminance, map_batches

#: Larger images are reduced to about this many pixels.
USUAL_PIXELS = 128 * 128
MAX_PIXELS = 1 << 21


@dataclass(frozen=True)
class Pixels:
    """The brightness at each place of one grid, to which any image is stretched."""

    TAG = "pixels"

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
        height, width = self.shape
        grey = _stretch(_stretch(luminance(batch.pixels), width).mT, height).mT
        return grey.reshape(len(grey), -1)


def _stretch(values: np.ndarray, length: int) -> np.ndarray:
    """The last axis at another length: each new pixel is the mean of the span that it covers."""
    old = values.shape[-1]
    if old == length:
        return values
    starts, fractions = np.divmod(np.arange(length + 1) * old, length)
    whole = np.add.reduceat(values, starts[:-1], axis=-1) * (np.diff(starts) > 0)
    cut = values[..., np.minimum(starts, old - 1)] * (fractions / length)
    return ((whole + np.diff(cut)) * (length / old)).astype(np.float32)
