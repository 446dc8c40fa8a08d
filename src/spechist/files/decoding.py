"""What every format's reader gives, and the limits and refusals that they share."""

import math
import os
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ..errors import InputError
from .calibration import Calibration

type FilePath = str | os.PathLike[str]
type Window = tuple[slice, slice]

MAX_PIXELS = 1 << 28
MAX_BANDS = 1024
MAX_VALUES = 1 << 30
MAX_SLICES = 1 << 20
WHOLE: Window = slice(None), slice(None)

#: For each EXIF orientation: whether to swap the axes, and then the steps along both.
_UPRIGHT = {
    2: (False, 1, -1),
    3: (False, -1, -1),
    4: (False, -1, 1),
    5: (True, 1, 1),
    6: (True, 1, -1),
    7: (True, -1, -1),
    8: (True, -1, 1),
}


class Decoded(NamedTuple):
    """One image, or a window of it."""

    pixels: np.ndarray  # height x width x bands
    #: Height x width, of any type. Zero where a pixel is transparent or holds no data.
    alpha: np.ndarray | None = None
    #: Entries x 3, uint8, if the pixels were asked for as stored and are indices.
    palette: np.ndarray | None = None
    lossy: bool = False

    @property
    def visible(self) -> np.ndarray | None:
        """Which pixels are there, unless all are."""
        return None if self.alpha is None or self.alpha.min() > 0 else self.alpha > 0

    def upright(self, orientation: int) -> Decoded:
        """Turned as an EXIF orientation asks."""
        if orientation not in _UPRIGHT:
            return self
        swap, down, across = _UPRIGHT[orientation]

        def turned(array: np.ndarray) -> np.ndarray:
            return np.ascontiguousarray((array.swapaxes(0, 1) if swap else array)[::down, ::across])

        alpha = None if self.alpha is None else turned(self.alpha)
        return self._replace(pixels=turned(self.pixels), alpha=alpha)


@dataclass(frozen=True)
class Stack:
    """How a file's images are arranged: ``Stack("TZ", (10, 5))``. One image has no axes."""

    axes: str = ""  # T is time and Z depth; any other letter just counts
    shape: tuple[int, ...] = ()

    def __len__(self) -> int:
        return math.prod(self.shape)


class Container(Protocol):
    """An open TIFF or OME-Zarr: any number of images, of which any window can be read."""

    stack: Stack

    def size(self, index: int) -> tuple[int, int]:
        """An image's height and width."""

    def tile(self, index: int) -> tuple[int, int] | None:
        """The sides of the parts in which it is stored, if it can be read in parts."""

    def read(self, index: int, window: Window = WHOLE, *, stored: bool = False) -> Decoded:
        """With ``stored``, no palette or inverting table is applied."""

    def calibration(self, index: int) -> Calibration:
        """Its pixel size and georeference."""


def check_size(name: object, height: int, width: int, bands: int) -> None:
    """Refuse an image past the limits."""
    if height * width > MAX_PIXELS or bands > MAX_BANDS or height * width * bands > MAX_VALUES:
        raise InputError(
            f"{name}: {height:,} x {width:,} x {bands:,} is past the limit of {MAX_PIXELS:,} "
            f"pixels, {MAX_BANDS:,} bands and {MAX_VALUES:,} values an image"
        )


def check_slices(name: object, count: int) -> None:
    """Refuse a stack past the limit."""
    if count > MAX_SLICES:
        raise InputError(f"{name}: {count:,} slices are past the limit of {MAX_SLICES:,}")


def window_size(window: Window, size: tuple[int, int]) -> tuple[int, int]:
    """The height and width of a window of an image of this size."""
    return len(range(size[0])[window[0]]), len(range(size[1])[window[1]])


def damaged(path: object, report: object) -> InputError:
    """The error for a decoder's complaint."""
    if not str(report) or "could not find a format reader" in str(report):
        return InputError(f"{path}: not an image in a format that can be read")
    return InputError(f"{path}: truncated, damaged or not an image ({str(report).splitlines()[0]})")


def opaque(dtype: np.dtype) -> int:
    """The alpha of a pixel that hides what is behind it."""
    return np.iinfo(dtype).max if dtype.kind in "iu" else 1


def divide_by_alpha(pixels: np.ndarray, alpha: np.ndarray) -> None:
    """In place, for colours that were stored multiplied by their alpha."""
    full = opaque(pixels.dtype)
    partly = (alpha > 0) & (alpha < full)
    colours = pixels[partly] * (full / alpha[partly, None])
    pixels[partly] = colours if pixels.dtype.kind == "f" else colours.round().clip(None, full)
