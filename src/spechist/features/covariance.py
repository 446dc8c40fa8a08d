"""What goes with what: the covariance of an image's orientation-free channels, across scales.

Blobs that are blue, or rough ground that is pale, differ from the same blobs and colours apart.
A histogram of each channel cannot tell, and their covariance can.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..engine import pyramid, resample_masks, shrink_to
from ..engine.invariants import points
from ..errors import InputError
from ..images import Batch
from .dense import Invariants, Stack, n_tints, opponents, resampled
from .texture import Groups, stacked


@dataclass(frozen=True)
class Covariance:
    TAG = "covariance"

    invariants: Invariants = Invariants(((2,), (2,), (), (), (), ()))  # noqa: RUF009
    #: The scales at which the tints count.
    tinted: tuple[int, ...] = (1, 3)
    #: A larger image is shrunk to this side.
    side: int = 384
    #: Channels are taken on the coarsest level that still has this many pixels.
    samples: int = 750
    #: Contrast below this share of white is noise.
    floor: float = 0.01
    #: Tints vary less than brightness, and are multiplied by this.
    tint: float = 3.0
    ridge: float = 3e-3

    def __post_init__(self) -> None:
        if min(self.side, self.samples, self.floor, self.tint, self.ridge) <= 0:
            raise InputError(f"impossible settings: {self}")

    def groups(self, batch: Batch, white: float) -> Groups:
        """Groups of features, each images x anything."""
        large = max(batch.pixels.shape[2:]) > self.side
        pixels = shrink_to(batch.pixels, self.side) if large else batch.pixels
        masks = [None] * len(pixels) if batch.masks is None else batch.masks
        return stacked(
            self._describe(one / np.float32(white), mask)
            for one, mask in zip(pixels, masks, strict=True)
        )

    def kinds(self, bands: int) -> list[str]:
        """Each channel's name in `Invariants`, or "tint"."""
        names = ["tint" if one.band else one.name for one in self.invariants.channels(bands)]
        return np.delete(names, _passed_over(self, bands)).tolist() + ["tint"] * 3 * n_tints(bands)

    def _describe(self, pixels: np.ndarray, mask: np.ndarray | None) -> Groups:
        planes = opponents(pixels.transpose(1, 2, 0))
        tones = planes.mean((1, 2))
        planes -= tones[:, None, None]
        shown = 1 if mask is None else mask.mean()  # the rest is flat, at the mean
        contrast = np.sqrt(np.square(planes[0]).mean() / shown) + self.floor
        planes *= np.float32(1 / contrast)
        planes[1:] *= self.tint
        channels = self._channels(planes)
        kept = ... if mask is None else resample_masks(mask[None], channels.shape[1:]).ravel()
        mean, covariance = moments_of(channels.reshape(len(channels), -1)[:, kept])
        grey = abs(tones[0]) + 3 * self.floor
        return {
            "means": mean,
            "spreads": np.log(covariance.diagonal() + self.ridge) / 2,
            "tones": np.hstack([np.log([contrast, grey]), 4 * tones[1:] / grey]),
            "covariances": log_euclidean(covariance, self.ridge),
        }

    def _channels(self, planes: np.ndarray) -> np.ndarray:
        """Channels x rows x columns, on one level."""
        stacks = self.invariants.describe(planes)
        stacks += [Stack(0, points(tint)[1:]) for tint in map(pyramid.smooth, planes[1:])]
        level = max(one for one in range(3) if not one or planes[0].size >= self.samples << 2 * one)
        shape = [-(-side >> level) for side in planes.shape[1:]]
        count = sum(len(stack.planes) for stack in stacks)
        channels = resampled(stacks, level, 0, np.empty((count, *shape), np.float32))
        return np.delete(channels, _passed_over(self, len(planes)), 0)


@lru_cache(16)
def _passed_over(settings: Covariance, bands: int) -> list[int]:
    return [
        index
        for index, one in enumerate(settings.invariants.channels(bands))
        if one.oriented or (one.band and one.scale not in settings.tinted)
    ]


def moments_of(
    samples: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The mean and covariance of channels x samples."""
    mean = np.average(samples, 1, weights)
    offsets = samples - mean[:, None]
    weighted = offsets / offsets.shape[1] if weights is None else offsets * weights / weights.sum()
    return mean, weighted @ offsets.T


def log_euclidean(covariance: np.ndarray, ridge: float) -> np.ndarray:
    """The matrix logarithm's triangle, scaled so that distances are those of whole matrices."""
    powers, axes = np.linalg.eigh(covariance)
    logarithm = axes * np.log(np.maximum(powers, 0) + ridge) @ axes.T
    side = len(covariance)
    return (logarithm * np.sqrt(2 - np.eye(side)))[np.tri(side, dtype=bool)]
