"""What was drawn in a mask or label image, apart from soft edges and noise."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..files.reading import decode

#: Values up to this are class numbers. Nobody paints with a grey so dark.
LARGEST_NUMBER = 32


class Tally(NamedTuple):
    """For each value or colour of a drawing, its number of pixels of three kinds."""

    keys: np.ndarray
    pixels: np.ndarray
    inner: np.ndarray  # amid eight of their own
    fringe: np.ndarray  # beside a stronger key, or an equally strong and commoner one

    @staticmethod
    def of(keys: np.ndarray, numbers: np.ndarray, strengths: np.ndarray) -> Tally:
        """``numbers`` holds each pixel's place among the keys from 1, or 0 where none is drawn."""

        def count(where: Any) -> np.ndarray:
            return np.bincount(numbers[where].ravel(), minlength=len(keys) + 1)[1:]

        pixels = count(...)
        ranks = np.zeros(len(keys) + 1, np.min_scalar_type(len(keys)))
        ranks[1 + np.lexsort((pixels, strengths))] = np.arange(1, len(keys) + 1)
        own = ranks[numbers]
        highest, lowest = around(own, np.maximum), around(own, np.minimum)
        return Tally(keys, pixels, count(highest == lowest), count(highest > own))

    @staticmethod
    def total(parts: Sequence[Tally]) -> Tally:
        keys, *counts = map(np.concatenate, zip(*parts, strict=True))
        distinct, places = np.unique(keys, return_inverse=True)
        return Tally(distinct, *(np.bincount(places, own).astype(int) for own in counts))

    @property
    def broad(self) -> np.ndarray:
        """Which keys fill areas."""
        return 10 * self.inner >= self.pixels

    @property
    def blends(self) -> np.ndarray:
        """Which keys lie mostly along the edge of another."""
        return ~self.broad & (2 * self.fringe >= self.pixels)

    def is_soft(self, area: int) -> bool:
        """Whether the blends came from a brush. A full mask may have a thin class or two."""
        blends = np.count_nonzero(self.blends)
        sparse = 2 * self.pixels.sum() < area
        return bool(blends >= max(1 if sparse else 3, np.count_nonzero(self.broad) / 2))


def around(values: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    """The largest or smallest value in each pixel's 3 x 3 neighbourhood."""
    padded = np.pad(values, 1, "edge")
    rows = extreme(extreme(padded[:-2], padded[1:-1]), padded[2:])
    return extreme(extreme(rows[:, :-2], rows[:, 1:-1]), rows[:, 2:])


def numbered(values: np.ndarray, where: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct values at these pixels, and each pixel's place among them from 1, or 0."""
    keys, places = np.unique(values[where], return_inverse=True)
    numbers = np.zeros(values.shape, np.min_scalar_type(len(keys)))
    numbers[where] = places + 1
    return keys, numbers


def read_mask(source: Any) -> np.ndarray:
    """Where a mask file's stored value is above zero, and it is not transparent.

    A soft or compressed edge is cut half way up, where the hard edge would have been.
    """
    decoded = decode(source, stored=True)
    values = decoded.pixels.max(2)
    numbers = decoded.palette is not None and not _is_ramp(decoded.palette)
    inside = values > 0 if numbers else covered(values, lossy=decoded.lossy)
    return inside if decoded.alpha is None else inside & covered(decoded.alpha)


def covered(values: np.ndarray, *, lossy: bool = False) -> np.ndarray:
    """The pixels above zero, less the fainter half of soft edges."""
    inside, peak = values > 0, values.max()
    painted = values.dtype.kind == "u" and values.itemsize <= 2 and peak > LARGEST_NUMBER
    if not (lossy or painted) or np.array_equal(inside, values == peak):
        return inside
    keys, numbers = numbered(values, inside)
    tally = Tally.of(keys, numbers, keys)
    if not (lossy or tally.is_soft(values.size)):
        return inside
    return values > keys[tally.broad & (keys > peak / 5)].min(initial=peak) / 2


def _is_ramp(palette: np.ndarray) -> bool:
    """A lookup table for showing greys, as against the colours of classes."""
    return bool(np.abs(np.diff(palette.astype(int), axis=0)).max(initial=0) <= 8)
