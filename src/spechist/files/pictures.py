"""Files of one picture, such as PNG and JPEG.

OpenImageIO decodes them at full depth. Pillow does what it cannot: HEIC and AVIF, a palette's
indices, and JPEGs with a gain map or an odd header.
"""

import io
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .calibration import Calibration
from .decoding import Decoded, FilePath, check_size, damaged, divide_by_alpha, opaque

#: libjpeg's complaints that mean pixels are missing. Its others are about headers and padding.
LOST_DATA = re.compile(r"premature end of data|bad Huffman|bad arithmetic|instead of RST", re.I)
#: Formats whose second or fourth channel is a measurement, unless it is named as alpha.
MULTIBAND = ("openexr", "fits", "tiff")

_JPEG, _END, _PNG = b"\xff\xd8\xff", b"\xff\xd9", b"\x89PNG"
_ORIENTATION, _EXIF, _EXPOSURE_TIME = 0x0112, 0x8769, 0x829A


def read_picture(path: FilePath, head: bytes, *, stored: bool = False) -> Decoded:
    """The picture in a file that starts with ``head``. With ``stored``, its own numbers."""
    if head[4:8] == b"ftyp":
        return _by_pillow(path)
    if head.startswith(_JPEG):
        return _read_jpeg(path)
    if head.startswith(_PNG) and re.search(rb"\0\0\0\x08acTL(?!\0\0\0\x01)", head):
        raise _animated(path)
    try:
        decoded = _by_openimageio(path)
    except InputError as error:
        if "one, three or four components" not in str(error):
            raise
        return _by_pillow(path)._replace(lossy=False)  # JPEG 2000 of grey and alpha
    if stored and head.startswith(_PNG) and head[24:26] in (b"\2\0", b"\4\0"):  # grey of few bits
        return decoded._replace(pixels=decoded.pixels >> 8 - head[24])
    if stored and head.startswith((_PNG, b"GIF8", b"BM")):
        return _indices(path) or decoded
    if stored and head.startswith((b"P2", b"P5")):
        return decoded._replace(pixels=_unscaled(path, decoded.pixels))
    return decoded._replace(lossy=True) if head[8:12] == b"WEBP" and b"VP8 " in head else decoded


def picture_calibration(path: FilePath) -> Calibration:
    """A scanner's dots per inch. A camera's say nothing of its subject."""
    try:
        with _pillow(path) as image:
            dpi = image.info.get("dpi", (0, 0))
            exif = image.getexif() if "exif" in image.info else None
            if exif and _EXPOSURE_TIME in exif.get_ifd(_EXIF):
                return Calibration()
            return Calibration.of_dpi(dpi[1], dpi[0]).upright((exif or {}).get(_ORIENTATION, 1))
    except InputError:
        return Calibration()


def openimageio() -> Any:
    """The library, imported on first use. None of it is kept, or it reports a leak at exit."""
    _hold_threads()
    return import_module("OpenImageIO")


@cache
def _hold_threads() -> None:
    """Files are spread over threads already, and the library's own would not survive a fork."""
    import OpenImageIO as oiio

    oiio.attribute("threads", 1)
    oiio.attribute("exr_threads", -1)


@contextmanager
def opened(path: FilePath) -> Iterator[Any]:
    """An ``ImageInput`` that has read the header alone, and leaves colours apart from alpha."""
    oiio = openimageio()
    config = oiio.ImageSpec()
    config.attribute("oiio:UnassociatedAlpha", 1)
    file = oiio.ImageInput.open(os.fspath(path), config)
    if file is None:
        raise damaged(path, oiio.geterror())
    try:
        if file.format_name() == "null":  # makes up black pixels for any file with that suffix
            raise damaged(path, "")
        yield file
    finally:
        file.geterror()
        file.close()


def _by_openimageio(path: FilePath) -> Decoded:
    with opened(path) as file:
        spec, kind = file.spec(), file.format_name()
        check_size(path, spec.height, spec.width, spec.nchannels)
        pixels = file.read_image(openimageio().UNKNOWN)
        if file.has_error or pixels is None:  # a truncated JPEG gives pixels as well as an error
            raise damaged(path, file.geterror())
        layered = kind in ("psd", "tiff")  # these start with the whole picture
        if spec.depth > 1 or (not layered and file.seek_subimage(1, 0)):
            raise _animated(path)
    return _without_alpha(pixels, spec, kind).upright(spec.get_int_attribute("Orientation"))


def _without_alpha(pixels: np.ndarray, spec: Any, kind: str) -> Decoded:
    bands = pixels.shape[2]
    if bands > 1 and "A" in spec.channelnames:
        index = spec.channelnames.index("A")
    elif bands in (2, 4) and kind not in MULTIBAND:
        index = bands - 1
    else:
        return Decoded(pixels)
    alpha, pixels = pixels[..., index], np.delete(pixels, index, axis=2)
    if kind in ("tiff", "openexr") and not spec.get_int_attribute("oiio:UnassociatedAlpha"):
        divide_by_alpha(pixels, alpha)
    is_padding = kind == "bmp" and not alpha.any()
    return Decoded(pixels, None if is_padding else alpha)


def _read_jpeg(path: FilePath) -> Decoded:
    """OpenImageIO takes every warning for damage, and applies a gain map, which gives floats."""
    try:
        pixels, *_ = _by_openimageio(path)
    except InputError as error:
        if LOST_DATA.search(str(error)):
            raise
        return _read_odd_jpeg(path)
    return Decoded(pixels, lossy=True) if pixels.dtype == np.uint8 else _read_odd_jpeg(path)


def _read_odd_jpeg(path: FilePath) -> Decoded:
    """One that lacks its end marker is whole if what follows makes no difference."""
    content = Path(path).read_bytes()
    with _pillow(path) as image:
        ended, progressive = _END in content[image.fp.tell() :], image.info.get("progressive")
    if ended:
        return _by_pillow(path)
    first, second = (_by_pillow(path, content + fill * 8 + _END) for fill in (b"\0", b"\xaa"))
    if progressive or not np.array_equal(first.pixels, second.pixels):
        raise damaged(path, "its end is missing")
    return first


@contextmanager
def _pillow(path: FilePath, content: bytes = b"") -> Iterator[Any]:
    image_module = _pillow_with_heic()
    try:
        with image_module.open(io.BytesIO(content) if content else os.fspath(path)) as image:
            check_size(path, image.height, image.width, 3)
            yield image
    except InputError:
        raise
    except image_module.UnidentifiedImageError as error:
        raise damaged(path, "") from error
    except image_module.DecompressionBombError as error:
        raise InputError(f"{path}: past the limit for this kind of file ({error})") from error
    except (OSError, ValueError, SyntaxError, RuntimeError, EOFError) as error:
        raise damaged(path, error) from error


@cache
def _pillow_with_heic() -> Any:
    import pi_heif
    from PIL import Image

    pi_heif.register_heif_opener()
    return Image


def _by_pillow(path: FilePath, content: bytes = b"") -> Decoded:
    with _pillow(path, content) as image:
        if image.format != "MPO" and getattr(image, "n_frames", 1) > 1:
            raise _animated(path)
        plain = image.convert("RGB") if image.mode == "CMYK" else image
        pixels = np.atleast_3d(np.array(plain))
        orientation = image.getexif().get(_ORIENTATION, 1)
    colours, alpha = (pixels, None) if pixels.shape[2] % 2 else (pixels[..., :-1], pixels[..., -1])
    return Decoded(colours, alpha, lossy=True).upright(orientation)


def _indices(path: FilePath) -> Decoded | None:
    with _pillow(path) as image:
        if image.mode != "P":
            return None
        indices = np.array(image)
        image.apply_transparency()
        entries = np.zeros((256, 4), np.uint8)
        listed = np.reshape(image.getpalette("RGBA"), (-1, 4))
        entries[: len(listed)] = listed
        orientation = image.getexif().get(_ORIENTATION, 1)
    return Decoded(indices[..., None], entries[indices, 3], entries[:, :3]).upright(orientation)


def _unscaled(path: FilePath, pixels: np.ndarray) -> np.ndarray:
    """A PGM's numbers. OpenImageIO stretches its maxval to white, and rounds down."""
    with _pillow(path) as image:
        codec, _, _, arguments = image.tile[0]
    if codec == "raw":  # maxval is white already
        return pixels
    white = opaque(pixels.dtype)
    return ((pixels * np.uint32(arguments[-1]) + (white - 1)) // white).astype(pixels.dtype)


def _animated(path: FilePath) -> InputError:
    return InputError(f"{path}: holds several frames; save them as a TIFF stack, or as a file each")
