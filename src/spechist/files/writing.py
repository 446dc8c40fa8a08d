"""Pixels to image files, which appear whole or not at all."""

import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .atomic import replacing
from .calibration import METRES, Calibration
from .decoding import FilePath, Stack, opaque
from .pictures import opened, openimageio

TIFF = (".tif", ".tiff")
JPEG = (".jpg", ".jpeg", ".jpe", ".jfif", ".jif", ".jfi")
#: A TIFF's rows are compressed in strips of about this many bytes.
STRIP_BYTES = 1 << 18
#: From this many bytes before compression, the 32-bit offsets of a plain TIFF may not reach.
BIGTIFF_BYTES = (1 << 32) - (1 << 26)
FIGURES = (".png", ".svg", ".pdf")


def is_tiff(path: FilePath) -> bool:
    return os.fspath(path).lower().endswith(TIFF)


def check_format(path: FilePath) -> None:
    """Refuse a name whose extension is no image format, before the work that it would hold."""
    if not is_tiff(path) and openimageio().ImageOutput.create(os.fspath(path)) is None:
        openimageio().geterror()
        raise InputError(f"{path}: the extension names no image format; try .png or .tif")


def check_figure(path: FilePath) -> None:
    if Path(path).suffix.lower() not in FIGURES:
        raise InputError(f"{path}: an explanation is saved as {', '.join(FIGURES)}")


def write_figure(path: FilePath, figure: Any) -> None:
    """A Matplotlib figure, atomically."""
    with replacing(path) as draft:
        figure.savefig(draft, dpi=100)


def write_image(path: FilePath, pixels: np.ndarray, calibration: Calibration | None = None) -> None:
    """Write H x W or H x W x channels atomically, in the format that the extension names.

    A format that cannot hold the array's type gets the nearest that it can, with white at 1.
    """
    write_strips(path, len(pixels), [pixels], calibration)


def write_strips(
    path: FilePath,
    height: int,
    strips: Iterable[np.ndarray],
    calibration: Calibration | None = None,
    *,
    stack: Stack | None = None,
    channels: Sequence[str] = (),
    white: float | None = None,
) -> None:
    """`write_image` for an image that comes a few rows at a time, from the top.

    The strips of a ``stack`` run on from one slice to the next; a whole slice is a strip too. With
    names for its ``channels``, the bands are those of a hyperstack and not colours. Both need a
    TIFF, and so does a georeference, which other formats leave out. Fiji shows a TIFF from 0
    to ``white``, so that small label numbers do not open as black.
    """
    check_format(path)
    stack, calibration = stack or Stack(), calibration or Calibration()
    if not is_tiff(path) and (len(stack) > 1 or channels):
        raise InputError(f"{path}: only .tif or .tiff can hold a stack or named channels")
    rest = _checked(path, strips, height * len(stack))
    first = next(rest)
    with replacing(path) as draft:
        if is_tiff(path):
            _write_tiff(draft, height, first, rest, calibration, stack, channels, white)
        elif draft.suffix.lower() in JPEG:
            draft.write_bytes(_jpeg(np.concatenate([first, *rest])))
        else:
            _write_picture(draft, height, first, rest, calibration)


def _checked(path: FilePath, strips: Iterable[np.ndarray], rows: int) -> Iterator[np.ndarray]:
    """Rows x width x bands, all in the first one's type."""
    first = None
    for strip in map(np.atleast_3d, strips):
        first = strip[:0].copy() if first is None else first
        rows -= len(strip)
        if strip.shape[1:] != first.shape[1:] or rows < 0:
            break
        kind = {"f": np.float32, "b": np.uint8}.get(first.dtype.kind, first.dtype.name)
        yield np.ascontiguousarray(strip, kind)
    else:
        if not rows:
            return
    raise InputError(f"{path}: images of different sizes cannot be written as one stack")


def _jpeg(pixels: np.ndarray) -> bytes | bytearray:
    """In memory: OpenImageIO's writer ends the whole process if the disk is full."""
    from imagecodecs import jpeg8_encode

    colours = pixels[..., : 3 if pixels.shape[2] > 2 else 1] * np.float32(
        255 / opaque(pixels.dtype)
    )
    return jpeg8_encode(colours.round().clip(0, 255).astype(np.uint8), level=98)


def _write_picture(
    draft: Path, height: int, first: np.ndarray, rest: Iterator[np.ndarray], scale: Calibration
) -> None:
    oiio, top = openimageio(), 0
    kind = "float" if first.dtype.kind == "f" else first.dtype.name
    spec = oiio.ImageSpec(first.shape[1], height, first.shape[2], kind)
    spec.attribute("oiio:UnassociatedAlpha", 1)
    # Light compression of each pixel less its left neighbour: a fifth of the default's time.
    spec.attribute("png:compressionLevel", 1)
    spec.attribute("png:filter", 16)
    if scale.known and draft.suffix.lower() == ".png":
        per_metre = [1 / (side * METRES[scale.unit]) for side in (scale.width, scale.height)]
        if all(1000 <= dots < 1 << 31 for dots in per_metre):  # PNG holds them as whole numbers
            spec.attribute("ResolutionUnit", "meter")
            spec.attribute("XResolution", per_metre[0] + 0.5)
            spec.attribute("YResolution", per_metre[1] + 0.5)
    file: Any = oiio.ImageOutput.create(os.fspath(draft))

    def check(succeeded: bool) -> None:
        if not succeeded:
            raise OSError(" ".join(file.geterror().split()))

    check(file.open(os.fspath(draft), spec))
    try:
        for strip in chain([first], rest):
            check(file.write_scanlines(top, top + len(strip), 0, strip))
            top += len(strip)
    finally:
        closed = file.close()
    check(closed)
    _check_whole(draft, height)


def _check_whole(draft: Path, height: int) -> None:
    """OpenImageIO does not notice that its last bytes found no room."""
    with draft.open("ab") as file:
        size = file.tell()
        file.write(bytes(4096))  # fails, with the cause, if the disk is still full
        file.truncate(size)
    try:
        with opened(draft) as written:
            whole = written.read_scanline(height - 1, 0) is not None and not written.has_error
    except InputError:
        whole = False
    if not whole:
        raise OSError("it came out incomplete; is the disk full?")


def _write_tiff(
    draft: Path,
    height: int,
    first: np.ndarray,
    rest: Iterator[np.ndarray],
    calibration: Calibration,
    stack: Stack,
    channels: Sequence[str],
    white: float | None,
) -> None:
    """As an ImageJ hyperstack where that can hold it, which Fiji and napari both open rightly."""
    import tifffile

    _, width, bands = first.shape
    colour = bands in (3, 4) and not channels
    plane = (height, width, bands) if colour else (bands, height, width)
    times = stack.shape[0] if stack.axes in ("T", "TZ") else 1
    outer = (times, len(stack) // times)
    big = first[:1].nbytes * height * len(stack) >= BIGTIFF_BYTES
    imagej = (
        not big and first.dtype.char in ("B" if colour else "BHf") and not (colour and bands == 4)
    )
    sizes = [*zip("TZ" + ("YXS" if colour else "CYX"), outer + plane, strict=True)]
    sizes = [(axis, size) for axis, size in sizes if size > 1 or axis in "YX"]
    options = _calibrated(calibration, imagej)
    options["metadata"]["axes"] = "".join(axis for axis, _ in sizes)
    if white:
        options["metadata"] |= {"min": 0, "max": white}
    if channels:
        options["metadata"] |= {"Labels": list(channels) * len(stack), "mode": "grayscale"}
    rows = min(height, max(1, STRIP_BYTES // first[:1].nbytes))
    even = _evenly(chain([first], rest), rows, height)
    with tifffile.TiffWriter(draft, bigtiff=big, imagej=imagej, ome=False) as file:
        file.write(
            _compressed(even, -(-height // rows), 1 if colour else bands, draft.parent),
            shape=[size for _, size in sizes],
            dtype=first.dtype,
            photometric="rgb" if colour else "minisblack",
            rowsperstrip=rows,
            compression="zlib",
            **options,
        )
    next(rest, None)  # lets the source finish, and say if it has more


def _calibrated(calibration: Calibration, imagej: bool) -> dict[str, Any]:
    tags = [(*tag, True) for tag in calibration.georeference]
    options: dict[str, Any] = {"metadata": {}, "extratags": tags}
    if calibration.known:
        own = calibration if imagej else calibration.to("cm")
        options["resolution"] = 1 / own.width, 1 / own.height
        if imagej:
            options["metadata"]["unit"] = {"µm": "um", "Å": "angstrom"}.get(own.unit, own.unit)
            options["metadata"] |= {"spacing": own.spacing} if own.spacing else {}
        else:
            options["resolutionunit"] = "centimeter"
    return options


def _evenly(strips: Iterable[np.ndarray], rows: int, height: int) -> Iterator[np.ndarray]:
    """The same pixels in strips of so many rows, and fewer at the foot of each slice."""
    parts, done = [], 0
    for strip in strips:
        while len(strip):
            wanted = min(rows - done % rows, height - done)
            parts.append(strip[:wanted])
            strip, done = strip[wanted:], (done + len(parts[-1])) % height
            if done % rows == 0:
                yield np.concatenate(parts)
                parts = []


def _compressed(
    strips: Iterator[np.ndarray], per_slice: int, pages: int, folder: Path
) -> Iterator[bytes]:
    """Each slice's strips, page by page. Several pages wait on the disk for their turn."""
    if pages == 1:
        yield from (zlib.compress(strip.data, 1) for strip in strips)
        return
    spans: list[list[tuple[int, int]]] = []
    with tempfile.TemporaryFile(dir=folder) as waiting:
        for strip in strips:
            packed = (zlib.compress(strip[..., band].tobytes(), 1) for band in range(pages))
            spans.append([(waiting.tell(), waiting.write(data)) for data in packed])
            if len(spans) == per_slice:
                for start, length in chain.from_iterable(zip(*spans, strict=True)):
                    waiting.seek(start)
                    yield waiting.read(length)
                waiting.seek(0)
                spans = []
