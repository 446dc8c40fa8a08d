"""Stored values to the float32 planes that the engine filters."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from .collection import Picture

#: Sums of squares of larger values would overflow float32. No-data markers lie beyond it.
MAX_VALUE = 1e15
#: Colour is turned to grey this many pixels at a time, so that it is never whole as floats.
STRIP_PIXELS = 1 << 16
#: The shares of red and blue in luminance (Rec. 601).
RED, BLUE = np.float32(0.299), np.float32(0.114)


class Batch(NamedTuple):
    """Images of one size, with white at 1. Masked pixels hold the mean of the others."""

    pixels: np.ndarray  # float32: images x bands x height x width
    masks: np.ndarray | None  # bool: images x height x width
    names: Sequence[str] = ()  # for messages


class Stored(NamedTuple):
    """Images of one size and type, as stored but for zeros under their masks. All are finite."""

    values: np.ndarray  # images x height x width x bands
    masks: np.ndarray | None
    peaks: list[float]  # each image's largest absolute value, with white at 1
    names: list[str]


def stack(pictures: Sequence[Picture], bands: int) -> Batch:
    """Pictures of one shape and type as a batch with the given number of bands."""
    return convert(gather(pictures), bands)


def gather(pictures: Sequence[Picture]) -> Stored:
    """Pictures of one shape and type side by side. A lone one without a mask is not copied."""
    arrays, own_masks, names = map(list, zip(*pictures, strict=True))
    values, masks = arrays[0][None] if len(arrays) == 1 else np.array(arrays), None
    if any(mask is not None for mask in own_masks):
        everywhere = np.broadcast_to(True, values.shape[1:3])
        masks = np.array([everywhere if mask is None else mask for mask in own_masks])
        if values.dtype.kind == "f":  # a product would keep NaN
            values = np.where(masks[..., None], values, values.dtype.type(0))
        else:
            values = values * masks[..., None].astype(values.dtype)
    return Stored(values, masks, _peaks(values, names), names)


def convert(stored: Stored, bands: int) -> Batch:
    """Colour becomes its luminance for one band, and grey is repeated for several."""
    planes = stored.values.transpose(0, 3, 1, 2)
    count, own_bands, height, width = planes.shape
    pixels = np.empty((count, bands, height, width), np.float32)
    if own_bands in (1, bands):
        _to_unit(planes, pixels)
    else:
        step = max(1, STRIP_PIXELS // (count * width))
        for top in range(0, height, step):
            strip = planes[:, :, top : top + step]
            grey = luminance(_to_unit(strip, np.empty(strip.shape, np.float32)))
            pixels[:, :, top : top + step] = grey[:, None]
    if stored.masks is not None:
        for image, mask in zip(pixels, stored.masks, strict=True):
            means = np.einsum("byx->by", image).sum(1, np.float64) / np.count_nonzero(mask)
            np.copyto(image, means.astype(np.float32)[:, None, None], where=~mask)
    return Batch(pixels, stored.masks, stored.names)


def luminance(pixels: np.ndarray) -> np.ndarray:
    """Images x bands x height x width to one grey band; other than three bands weigh alike."""
    if pixels.shape[1] != 3:
        return pixels[:, 0] if pixels.shape[1] == 1 else pixels.mean(1)
    grey = np.empty_like(pixels[:, 0])
    step = max(1, STRIP_PIXELS // (len(pixels) * pixels.shape[3]))
    for top in range(0, pixels.shape[2], step):
        red, green, blue = pixels[:, :, top : top + step].swapaxes(0, 1)
        # As differences, so that equal bands give their own value to the last bit.
        grey[:, top : top + step] = green + RED * (red - green) + BLUE * (blue - green)
    return grey


def white(dtype: np.dtype) -> int:
    """The stored value that becomes 1."""
    return (1 << 8 * dtype.itemsize) - 1 if dtype.kind == "u" else 1


def _to_unit(values: np.ndarray, out: np.ndarray) -> np.ndarray:
    """A true division: it rounds v / 255 and 257 v / 65535 to the same float."""
    if values.dtype.kind != "u":
        out[...] = values
        return out
    exact = np.float32 if values.itemsize <= 2 else np.float64
    return np.divide(values, exact(white(values.dtype)), out=out, dtype=exact)


def _peaks(values: np.ndarray, names: list[str]) -> list[float]:
    peaks = values.max((1, 2, 3)) / np.float64(white(values.dtype))
    if values.dtype.kind in "if":
        peaks = np.maximum(peaks, -values.min((1, 2, 3)).astype(np.float64))
        if not (usable := peaks <= MAX_VALUE).all():
            index = usable.argmin()
            what = f"values past {MAX_VALUE:g}" if np.isfinite(peaks[index]) else "NaN or infinity"
            raise InputError(f"{names[index]}: holds {what}; replace those pixels or mask them")
    return peaks.astype(np.float32).tolist()
