"""Image files to pixels, by OpenImageIO, which finds the format from the content."""

from __future__ import annotations

import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import numpy as np

from ..errors import InputError

MAX_PIXELS = 1 << 28
MAX_BANDS = 1024
MAX_VALUES = 1 << 30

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


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Pixels as stored, upright, at full depth: grey H x W or colour H x W x 3.

    Palettes and CMYK become RGB, alpha is left out, and a multi-band file keeps all its bands.

    Parameters
    ----------
    path : str or path
        A PNG, JPEG, TIFF, WebP, BMP, GIF, PNM, JPEG 2000, JPEG XL or OpenEXR file, among others.

    Returns
    -------
    ndarray
        In the file's own type, such as uint8, uint16 or float32.

    Raises
    ------
    InputError
        If the file is missing, truncated, too large, not an image, or several images.

    Examples
    --------
    >>> from spechist import photographs
    >>> read_image(min(photographs.folder().glob("*/*"))).dtype
    dtype('uint8')
    """
    return read_masked(path)[0]


def read_masked(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """`read_image`, and which pixels are not fully transparent if any is."""
    with opened(path) as file:
        spec = file.spec()
        check_size(path, spec.height, spec.width, spec.nchannels)
        pixels = file.read_image(_library().UNKNOWN)
        if file.has_error or pixels is None:  # a truncated JPEG gives pixels as well as an error
            raise damaged(path, file.geterror())
        check_single(path, file)
        return interpret(_upright(pixels, spec), spec, file.format_name())


@contextmanager
def opened(path: str | os.PathLike[str]) -> Iterator[Any]:
    """An ``ImageInput`` that has read the header alone, and leaves colours apart from alpha."""
    _check_file(path)
    oiio = _library()
    file = oiio.ImageInput.open(os.fspath(path), _straight_alpha())
    if file is None:
        raise damaged(path, oiio.geterror())
    try:
        if file.format_name() == "null":  # makes up black pixels for any file with that suffix
            raise damaged(path, "")
        yield file
    finally:
        file.close()


def interpret(pixels: np.ndarray, spec: Any, kind: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Decoded height x width x channels of a file of this format, as `read_masked` gives them."""
    alpha = None
    if pixels.shape[2] > 1 and "A" in spec.channelnames:
        index = spec.channelnames.index("A")
        alpha, pixels = pixels[..., index], np.delete(pixels, index, axis=2)
        if kind in ("tiff", "openexr") and not spec.get_int_attribute("oiio:UnassociatedAlpha"):
            _divide_by_alpha(pixels, alpha)
        if kind == "bmp" and not alpha.any():  # the fourth byte is padding
            alpha = None
    if kind == "tiff" and _white_is_zero(pixels, spec):
        pixels = ~pixels
    visible = None if alpha is None or alpha.min() > 0 else alpha > 0
    return (pixels[..., 0] if pixels.shape[2] == 1 else pixels), visible


def check_size(name: object, height: int, width: int, bands: int) -> None:
    """Refuse an image past the limits."""
    if height * width > MAX_PIXELS or bands > MAX_BANDS or height * width * bands > MAX_VALUES:
        raise InputError(
            f"{name}: {height:,} x {width:,} x {bands:,} is past the limit of {MAX_PIXELS:,} "
            f"pixels, {MAX_BANDS:,} bands and {MAX_VALUES:,} values an image"
        )


@cache
def _library() -> Any:
    import OpenImageIO as oiio

    # Files are spread over threads already, and the library's own would not survive a fork.
    oiio.attribute("threads", 1)
    oiio.attribute("exr_threads", -1)
    return oiio


@cache
def _straight_alpha() -> Any:
    config = _library().ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    return config


def _check_file(path: str | os.PathLike[str]) -> None:
    """Opening a pipe would wait for ever, and the library calls every other cause a bad format."""
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path costs as much as a small file's header)
        os.fspath(path).encode()
    except UnicodeError as error:
        raise InputError(f"{os.fspath(path)!a}: the name is not UTF-8; rename it") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if not stat.S_ISREG(status.st_mode):
        kind = "a folder" if stat.S_ISDIR(status.st_mode) else "a pipe or device"
        raise InputError(f"{path}: {kind}, not an image file")
    if not status.st_size:
        raise InputError(f"{path}: the file is empty")
    if not os.access(path, os.R_OK):
        raise InputError(f"{path}: Permission denied")


def damaged(path: str | os.PathLike[str], report: str) -> InputError:
    if not report or "could not find a format reader" in report:
        return InputError(f"{path}: not an image in a format that can be read")
    return InputError(f"{path}: truncated, damaged or not an image ({report.splitlines()[0]})")


def check_single(path: str | os.PathLike[str], file: Any) -> None:
    """Previews and pyramid levels repeat the picture, and a layered file starts with the whole."""
    several, page = file.spec().depth > 1, 1
    while not several and file.format_name() != "psd" and file.seek_subimage(page, 0):
        several, page = not file.spec().get_int_attribute("tiff:subfiletype") & 1, page + 1
    file.geterror()  # looking past the last page is no fault
    if several:
        raise InputError(f"{path}: holds several pages or frames; save each as a file of its own")


def _upright(pixels: np.ndarray, spec: Any) -> np.ndarray:
    turn = _UPRIGHT.get(spec.get_int_attribute("Orientation"))
    if turn is None:
        return pixels
    swap, down, across = turn
    return np.ascontiguousarray((pixels.swapaxes(0, 1) if swap else pixels)[::down, ::across])


def _divide_by_alpha(pixels: np.ndarray, alpha: np.ndarray) -> None:
    """In place, for colours that were stored multiplied by their alpha."""
    whole = pixels.dtype.kind != "f"
    opaque = np.iinfo(pixels.dtype).max if whole else 1
    partly = (alpha > 0) & (alpha < opaque)
    colours = pixels[partly] * (opaque / alpha[partly, None])
    pixels[partly] = colours.round().clip(None, opaque) if whole else colours


def _white_is_zero(pixels: np.ndarray, spec: Any) -> bool:
    """The library turns such a TIFF round only up to 8 bits."""
    deep = pixels.dtype.kind == "u" and pixels.itemsize > 1
    return deep and spec.get_int_attribute("tiff:PhotometricInterpretation", 1) == 0
