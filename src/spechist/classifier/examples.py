"""What a classifier keeps of its training images, so that it can learn again without them."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..errors import InputError
from ..features.views import Kinds
from ..images.copies import FINGERPRINT_WIDTH, copy_groups
from ..learning.calibration import ranks_in_class


@dataclass(frozen=True, eq=False)
class Examples:
    """The training images, in an order that depends only on their content and labels.

    The order takes one image from each class in turn, so every prefix is a balanced sample.
    """

    TAG = "examples"

    names: np.ndarray
    digests: np.ndarray
    codes: np.ndarray
    #: Images x side x side x bands, uint8. The side is 0 unless the user asked for them.
    thumbnails: np.ndarray
    #: For finding copies. Zeros, or None for all, where a model of format 1 kept none.
    fingerprints: np.ndarray | None
    #: A hash of each image's group, or its own digest if it is in none.
    samples: np.ndarray | None

    def __post_init__(self) -> None:
        sizes = {self.names.shape, self.digests.shape, self.codes.shape, self.thumbnails.shape[:-3]}
        if len(sizes) != 1 or self.codes.ndim != 1 or self.codes.dtype.kind != "i":
            raise InputError(f"the examples' names, digests, codes and pictures differ: {sizes}")
        prints, samples = self.kinship
        if (prints.shape, samples.shape) != ((len(self), FINGERPRINT_WIDTH), self.codes.shape):
            raise InputError("the examples' fingerprints or groups do not fit them")

    def __len__(self) -> int:
        return len(self.codes)

    @property
    def kinship(self) -> tuple[np.ndarray, np.ndarray]:
        """The fingerprints and samples, whatever the format that they came from."""
        if self.fingerprints is None or self.samples is None:
            return np.zeros((len(self), FINGERPRINT_WIDTH), np.float16), self.digests
        return self.fingerprints, self.samples

    def groups(self) -> np.ndarray:
        """A number for each image, shared by those that must be held out together.

        A class that is all one sample could never be held out, so only its copies stay together.
        """
        prints, samples = self.kinship
        firsts = np.unique(self.codes, return_index=True)[1]
        several = np.bincount(self.codes, samples != samples[firsts][self.codes]) > 0
        return copy_groups(
            prints, self.digests, np.where(several[self.codes], samples, self.digests)
        )


@dataclass(frozen=True, eq=False)
class Shelved:
    """Features that no cue uses now, and that only `add` will read: a byte each."""

    TAG = "shelved"

    levels: np.ndarray  # examples x features
    lows: np.ndarray
    highs: np.ndarray

    def __post_init__(self) -> None:
        if self.levels.ndim != 2 or {self.lows.shape, self.highs.shape} != {self.shape[1:]}:
            raise InputError(f"features {self.shape} do not fit their ranges")

    @staticmethod
    def of(features: np.ndarray) -> Shelved:
        lows, highs = features.min(0), features.max(0)
        shares = (features.astype("f4") - lows) / (highs.astype("f4") - lows + 1e-30)
        return Shelved(np.rint(255 * shares).astype(np.uint8), lows, highs)

    @property
    def shape(self) -> tuple[int, ...]:
        return self.levels.shape

    def __len__(self) -> int:
        return len(self.levels)

    def __getitem__(self, rows: Any) -> np.ndarray:
        steps = (self.highs.astype("f4") - self.lows) / 255
        return (self.lows + self.levels[rows] * steps).astype(np.float16)


@dataclass(frozen=True, eq=False)
class MemoryBank:
    """Every family's features, whole. Kept while there are few enough images."""

    TAG = "memory"

    features: tuple[np.ndarray | Shelved, ...]  # for each family, float16: examples x features
    #: For each family, sources x views x features: bytes of `packed`, or float16 from format 1.
    movements: tuple[np.ndarray, ...]
    sources: np.ndarray  # the examples that views were made of
    views: Kinds

    def __post_init__(self) -> None:
        for features, movements in zip(self.features, self.movements, strict=True):
            expected = self.sources.shape + features.shape[1:]
            if len(features.shape) != 2 or movements.ndim != 3 or movements.shape[::2] != expected:
                raise InputError(f"features {features.shape} do not fit views {movements.shape}")


def packed(movements: np.ndarray) -> np.ndarray:
    """Float16 rounded to its high byte. Only their covariance is used, which hardly moves."""
    return ((movements.view(np.uint16) + np.uint16(0x80)) >> 8).astype(np.uint8)


def unpacked(movements: np.ndarray) -> np.ndarray:
    """As float32, however they are stored."""
    return _BYTES[movements] if movements.dtype == np.uint8 else movements.astype(np.float32)


_BYTES = np.nan_to_num((np.arange(256, dtype=np.uint16) << 8).view(np.float16)).astype(np.float32)


def arrange(names: np.ndarray, digests: np.ndarray, labels: np.ndarray, n_old: int) -> np.ndarray:
    """The order of `Examples`, with each distinct image once: one of the first ``n_old`` if any."""
    order = np.lexsort((names, np.arange(len(names)) >= n_old, digests))
    repeats = digests[order[1:]] == digests[order[:-1]]
    clashes = [
        f"{names[a]} ({labels[a]}) and {names[b]} ({labels[b]})"
        for a, b in zip(order[:-1][repeats], order[1:][repeats], strict=True)
        if labels[a] != labels[b]
    ]
    if clashes:
        raise InputError(f"identical images have different labels: {'; '.join(clashes)}")
    order = order[np.append(True, ~repeats)]
    codes = np.unique(labels[order], return_inverse=True)[1]
    return order[np.argsort(ranks_in_class(codes), kind="stable")]
