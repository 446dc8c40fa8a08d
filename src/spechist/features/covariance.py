"""What goes with what: the covariance of an image's orientation-free channels, across scales.

Blobs that are blue, or rough ground that is pale, differ from the same blobs and colours apart.
A histogram of each channel cannot tell, and their covariance can.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..engine import resample_masks, shrink_to
from ..engine.invariants import points
from ..engine.pyramid import smooth
from ..errors import InputError
from ..images import Batch
from .dense import FeatureStack, Invariants, n_tints, opponents_of, resampled
from .texture import Groups, in_chunks

#: About this many pixels are described at once.
CHUNK_PIXELS = 1 << 18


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

        def describe(some: slice) -> Groups:
            masks = None if batch.masks is None else batch.masks[some]
            return self._describe(pixels[some] / np.float32(white), masks)

        return in_chunks(describe, len(pixels), 1 + CHUNK_PIXELS // pixels[0, 0].size)

    def kinds(self, bands: int) -> list[str]:
        """Each channel's name in `Invariants`, or "tint"."""
        names = ["tint" if one.band else one.name for one in self.invariants.channels(bands)]
        return np.delete(names, _passed_over(self, bands)).tolist() + ["tint"] * 3 * n_tints(bands)

    def _describe(self, pixels: np.ndarray, masks: np.ndarray | None) -> Groups:
        planes = opponents_of(pixels)
        tones = planes.mean((2, 3))
        planes -= tones[..., None, None]
        shown = 1 if masks is None else masks.mean((1, 2))  # the rest is flat, at the mean
        contrasts = np.sqrt(np.square(planes[0]).mean((1, 2)) / shown) + self.floor
        planes *= (1 / contrasts[:, None, None]).astype(np.float32)
        planes[1:] *= self.tint
        channels = self._channels(planes)
        kept = None if masks is None else resample_masks(masks, channels.shape[2:])
        means, covariances = moments_of(channels, kept)
        greys = abs(tones[0]) + 3 * self.floor
        return {
            "means": means,
            "spreads": np.log(covariances.diagonal(0, 1, 2) + self.ridge) / 2,
            "tones": np.vstack([np.log([contrasts, greys]), 4 * tones[1:] / greys]).T,
            "covariances": log_euclidean(covariances, self.ridge),
        }

    def _channels(self, planes: np.ndarray) -> np.ndarray:
        """Channels x images x rows x columns, on one level."""
        area = planes[0, 0].size
        level = max(one for one in range(3) if not one or area >= self.samples << 2 * one)
        stacks = self.invariants.describe(planes, level)
        stacks += [
            FeatureStack(level, points(own, 1 << level)[1:]) for own in map(smooth, planes[1:])
        ]
        count, shape = sum(len(own.planes) for own in stacks), stacks[0].planes.shape[1:]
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
    channels: np.ndarray, weights: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Each image's mean and covariance, from channels x images x any axes of samples."""
    samples = channels.reshape(*channels.shape[:2], -1).swapaxes(0, 1)
    if weights is None:
        means = samples.mean(2, keepdims=True)
        offsets = samples - means
        return means[..., 0], offsets @ offsets.mT / offsets.shape[2]
    shares = weights.reshape(len(samples), 1, -1).astype(np.float32)
    shares /= shares.sum(2, keepdims=True)
    means = (samples * shares).sum(2, keepdims=True)
    offsets = samples - means
    return means[..., 0], offsets * shares @ offsets.mT


def log_euclidean(covariances: np.ndarray, ridge: float) -> np.ndarray:
    """The matrix logarithms' triangles, scaled so that distances are those of whole matrices."""
    powers, axes = np.linalg.eigh(covariances)
    logarithms = axes * np.log(np.maximum(powers, 0) + ridge)[..., None, :] @ axes.mT
    side = covariances.shape[-1]
    return (logarithms * np.sqrt(2 - np.eye(side)))[..., np.tri(side, dtype=bool)]
