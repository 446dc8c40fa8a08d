"""Finds the images of a TIFF among its pages, and reads windows of them, through tifffile."""

import logging
import math
import os
import re
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import imagecodecs
import numpy as np
import tifffile

from ..errors import InputError
from .calibration import Calibration
from .decoding import WHOLE, Decoded, Stack, Window, check_size, check_slices, damaged, window_size
from .pictures import read_picture
from .tiff_tags import (
    calibration_of,
    declares_alpha,
    interpret,
    is_alpha,
    is_plain_lzw,
    needs_libtiff,
)

#: tifffile's axes that hold bands: channels, wavelengths and a pixel's samples.
BANDS = "CES"
#: Whether a band is alpha is judged on up to 3 x 3 windows of this side.
SAMPLE_SIDE = 256

_ACCESSORY = re.compile(r"\b(label|macro|thumbnail|overview|preview|map)\b", re.I)
_LOST_PAGES = re.compile(r"invalid page offset|corrupted (tag list|file)|to first page")
_listening = threading.local()


class TiffImages:
    """A `Container`. Threads may read from it side by side."""

    def __init__(self, path: str) -> None:
        self.path = path
        with _reading(path):
            file = self._open()
            if file.is_ome and any(page is None for own in file.series for page in own):
                file = self._open(is_ome=False, is_mmstack=False)  # one file of a set
            masks = [page for own in file.series if _is_mask(own.keyframe) for page in own]
            series = [_Series(path, own, masks) for own in _pictures(file.series)]
        check_slices(path, count := sum(len(own.stack) for own in series))
        self.images = [(own, index) for own in series for index in range(len(own.stack))]
        self.stack = series[0].stack if len(series) == 1 else _joined(series, count)
        if len(series) > 1 and file.series[0].kind == "generic":  # grouped by size and coding
            self.images.sort(key=lambda image: image[0].series[image[1]].treeindex)

    def _open(self, **flags: Any) -> Any:
        file = tifffile.TiffFile(self.path, _multifile=False, **flags)
        weakref.finalize(self, file.close)
        file.filehandle.set_lock(True)
        return file

    def size(self, index: int) -> tuple[int, int]:
        return self.images[index][0].size

    def tile(self, index: int) -> tuple[int, int] | None:
        series = self.images[index][0]
        page = series.page
        plain = (
            series.paged and page.tags.valueof("Orientation", 1) == 1 and not needs_libtiff(page)
        )
        return (page.tilelength, page.tilewidth) if page.is_tiled and plain else None

    def read(self, index: int, window: Window = WHOLE, *, stored: bool = False) -> Decoded:
        series, place = self.images[index]
        check_size(self.path, *window_size(window, series.size), series.bands)
        if needs_libtiff(series.page) and len(self.images) == 1:
            return read_picture(self.path, b"")
        with _reading(self.path):
            return series.read(place, window, stored)

    def calibration(self, index: int) -> Calibration:
        with _reading(self.path):
            return calibration_of(self.images[index][0].page)


class _Series:
    """Images of one size and type. Channels kept as pages join each image's own samples."""

    def __init__(self, path: str, series: Any, masks: list[Any]) -> None:
        self.series, self.page = series, series.keyframe
        if series.dtype is None or series.dtype.kind not in "uifb" or not series.size:
            raise InputError(f"{path}: holds {series.dtype} of shape {series.shape}, not pixels")
        self.axes = _axes(series)
        #: Whether each page is a plane. tifffile lets users name the axes otherwise.
        self.paged = _planar(self.axes, series.shape).endswith(
            _planar(self.page.axes, self.page.shape)
        )
        if not self.paged:
            check_size(path, series.size // series.shape[-1], series.shape[-1], 1)
        sizes = list(zip(self.axes, series.shape, strict=True))
        outer = [(axis, size) for axis, size in sizes if axis not in "YX" + BANDS and size > 1]
        self.stack = Stack("".join(axis for axis, _ in outer), tuple(size for _, size in outer))
        self.size = dict(sizes)["Y"], dict(sizes)["X"]
        self.bands = math.prod(size for axis, size in sizes if axis in BANDS)
        self.masks = [own for own in masks if own.keyframe.shaped[2:4] == self.size]
        self._has_alpha: bool | None = None

    def read(self, index: int, window: Window, stored: bool) -> Decoded:
        if needs_libtiff(self.page):
            raise NotImplementedError(f"a stack in {self.page.photometric.name} colour")
        values = self._values(index, window)
        decoded = interpret(values, self.page, has_alpha=self._is_alpha(values), stored=stored)
        if self.masks:  # one for each image, or one for all
            there = _window(self.masks[index % len(self.masks)], window)[0, 0, ..., 0] > 0
            alpha = there if decoded.alpha is None else decoded.alpha * there
            decoded = decoded._replace(alpha=alpha)
        return decoded.upright(self.page.tags.valueof("Orientation", 1))

    def _is_alpha(self, values: np.ndarray) -> bool:
        """Judged once, on the same sample whichever window or slice is read first."""
        if self.bands != self.page.samplesperpixel or not declares_alpha(self.page):
            return False
        if self._has_alpha is None:
            if len(self.stack) == 1 and values.shape[:2] == self.size:
                samples = [values]
            elif not self.page.is_tiled:
                samples = [self._values(0, WHOLE)]
            else:
                rows, columns = (_sample_spans(side) for side in self.size)
                samples = [self._values(0, (row, column)) for row in rows for column in columns]
            self._has_alpha = is_alpha(np.array(samples, copy=None), self.page)
        return self._has_alpha

    def _values(self, index: int, window: Window) -> np.ndarray:
        """Height x width x bands."""
        if not self.paged:
            with self.series.parent.filehandle.lock:
                whole = self.series.asarray(maxworkers=1)
            last = [self.axes.index(axis) for axis in "YX" + BANDS if axis in self.axes]
            arranged = np.moveaxis(whole, last, range(-len(last), 0))
            return arranged.reshape(-1, *self.size, self.bands)[index][window]
        depth = self.page.imagedepth
        planes = [self._plane(own // depth, own % depth, window) for own in self._planes_of(index)]
        bands = [samples for plane in planes for samples in plane]
        return bands[0] if len(bands) == 1 else np.concatenate(bands, axis=2)

    def _planes_of(self, index: int) -> list[int]:
        """The numbers, in the series, of the planes that hold an image's channels."""
        sizes = zip(self.axes, self.series.shape, strict=True)
        outer = [(axis, size) for axis, size in sizes if axis not in "YXS" and size > 1]
        if self.page.samplesperpixel > 1 and "S" not in self.axes:  # samples declared as channels
            outer = [(axis, size) for axis, size in outer if axis not in BANDS]
        if not outer:
            return [0]
        place = iter(np.unravel_index(index, self.stack.shape))
        picks = [range(size) if axis in BANDS else [next(place)] for axis, size in outer]
        return np.ravel_multi_index(np.ix_(*picks), [size for _, size in outer]).ravel().tolist()

    def _plane(self, number: int, level: int, window: Window) -> np.ndarray:
        """Separate samples x height x width x interleaved samples."""
        series, handle = self.series, self.series.parent.filehandle
        with handle.lock:
            if series.is_truncated:  # ImageJ describes only the first page of a large stack
                kind = series.dtype.newbyteorder(series.parent.byteorder)
                handle.seek(series.dataoffset + number * self.page.nbytes)
                values = handle.read_array(kind, self.page.size).reshape(self.page.shaped)
                return values[:, level, *window]
            page = series[number]
        if page is None:
            raise ValueError(f"page {number + 1} is missing")
        return _window(page, window)[:, level]


def _window(page: Any, window: Window) -> np.ndarray:
    """Part of a page, with the five axes of its ``shaped``. Only the tiles needed are decoded."""
    key, handle = page.keyframe, page.parent.filehandle
    if window == WHOLE or not key.is_tiled or key.imagedepth > 1:
        _check_within(handle, page.dataoffsets, page.databytecounts, key)
        return _whole(page).reshape(key.shaped)[:, :, *window]
    planes, _, height, width, samples = key.shaped
    rows, columns = range(height)[window[0]], range(width)[window[1]]
    tall, wide = key.tilelength, key.tilewidth
    down = range(rows.start // tall, -(-rows.stop // tall))
    across = range(columns.start // wide, -(-columns.stop // wide))
    grid = planes, -(-height // tall), -(-width // wide)
    covered = np.full(
        (planes, 1, len(down) * tall, len(across) * wide, samples), key.nodata, key.dtype
    )
    for number in np.ravel_multi_index(np.ix_(range(planes), down, across), grid).ravel().tolist():
        offset, count = page.dataoffsets[number], page.databytecounts[number]
        _check_within(handle, [offset], [count], key)
        if offset and count:  # or the tile was left empty
            with handle.lock:
                handle.seek(offset)
                data = handle.read(count)
            coding = {"jpegtables": page.jpegtables, "jpegheader": key.jpegheader}
            tile, (plane, _, top, left, _), _ = key.decode(data, number, **coding)
            part = covered[plane, :, top - down[0] * tall :, left - across[0] * wide :]
            part[:, : tile.shape[1], : tile.shape[2]] = tile
    top, left = rows.start % tall, columns.start % wide
    return covered[:, :, top : top + len(rows), left : left + len(columns)]


def _whole(page: Any) -> np.ndarray:
    """libtiff undoes LZW twice as fast, but refuses some headers that tifffile reads."""
    pages, handle = page.parent.pages, page.parent.filehandle
    if is_plain_lzw(page.keyframe) and page.offset == pages.first.offset and not pages.is_multipage:
        with handle.lock:
            handle.seek(0)
            content = handle.read(handle.size)
        with suppress(imagecodecs.TiffError, IndexError):
            return imagecodecs.tiff_decode(content)
    return page.asarray(squeeze=False, maxworkers=1)


def _check_within(handle: Any, offsets: Any, counts: Any, key: Any) -> None:
    """Some codecs make up what is missing."""
    if key.compression != 1 and max(map(sum, zip(offsets, counts, strict=False))) > handle.size:
        raise ValueError("its pixels run past the end of the file")


def _sample_spans(side: int) -> list[slice]:
    starts = {max(side - SAMPLE_SIDE, 0) * sixths // 6 for sixths in (1, 3, 5)}
    return [slice(start, start + SAMPLE_SIDE) for start in sorted(starts)]


def _pictures(series: list[Any]) -> list[Any]:
    """The series that are pictures of their own: no masks, pyramid levels, thumbnails or labels."""
    shown = [own for own in series if not _is_mask(own.keyframe)] or series
    if not shown:
        raise ValueError("no image in it")
    if len(shown) == 1:
        return shown
    full = [own for own in shown if not own.keyframe.is_reduced] or shown
    main = max(full, key=lambda own: math.prod(own.keyframe.shaped[2:4]))
    return [own for own in full if own is main or not _is_accessory(own, main)]


def _is_accessory(series: Any, main: Any) -> bool:
    """Many writers leave these unflagged. Pages of like size are images of their own."""
    (height, width), (tall, wide) = series.keyframe.shaped[2:4], main.keyframe.shaped[2:4]
    times_smaller = tall * wide / max(height * width, 1)
    if times_smaller > 1 and _ACCESSORY.search(series.name or ""):
        return True
    same_proportions = abs(height * wide - width * tall) <= tall + wide
    like_a_label = series.kind != "ome" and (main.keyframe.is_tiled or times_smaller >= 16)
    return times_smaller > 3.5 and (same_proportions or like_a_label)


def _is_mask(page: Any) -> bool:
    return page.is_mask or page.photometric == tifffile.PHOTOMETRIC.MASK


def _axes(series: Any) -> str:
    """Unless told otherwise, tifffile writes height x width x 5 as pages five pixels wide."""
    axes, shape, page = series.axes.upper(), series.shape, series.keyframe
    if axes == "QYX" and shape[2] <= 16 and 2 * shape[2] <= min(shape[:2]):
        return "YXC"
    return axes if {"Y", "X"} <= set(axes) else page.axes.rjust(len(shape), "Q")


def _planar(axes: str, shape: tuple[int, ...]) -> str:
    """The axes longer than 1, with one letter for channels and samples, and one for the rest."""
    kept = (axis for axis, size in zip(axes, shape, strict=True) if size > 1 or axis in "YX")
    return "".join("C" if axis in BANDS else axis if axis in "YX" else "I" for axis in kept)


def _joined(series: list[_Series], count: int) -> Stack:
    """Several stacks of one shape, such as a stage's positions, keep their axes."""
    first = series[0].stack
    if series[0].series.kind != "generic" and all(own.stack == first for own in series):
        return Stack("I" + first.axes, (len(series), *first.shape))
    return Stack("I", (count,))


@contextmanager
def _reading(path: str | os.PathLike[str]) -> Iterator[None]:
    """tifffile only logs that a file ends early, and each codec has an error of its own."""
    complaints = _listening.complaints = []
    try:
        yield
    except InputError, MemoryError:
        raise
    except Exception as error:
        if isinstance(error, NotImplementedError) or "not supported" in str(error):
            raise InputError(f"{path}: a kind of TIFF that cannot be read ({error})") from error
        raise damaged(path, str(error) or type(error).__name__) from error
    finally:
        _listening.complaints = None
    if lost := next(filter(None, map(_LOST_PAGES.search, complaints)), None):
        raise damaged(path, lost[0])


def _overhear(record: logging.LogRecord) -> bool:
    """Keeps what tifffile says of our files, and lets what it says of others pass."""
    complaints = getattr(_listening, "complaints", None)
    if complaints is not None:
        complaints.append(record.getMessage())
    return complaints is None


logging.getLogger("tifffile").addFilter(_overhear)
