"""Image files to pixels. The format is found from the content, whatever the name says."""

import os
import stat
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from .calibration import Calibration
from .decoding import Container, Decoded, FilePath, Stack
from .pictures import picture_calibration, read_picture

#: Enough of a file's start to tell its format.
HEAD_BYTES = 1024

_TIFF = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_ZARR_MARKS = ("zarr.json", ".zgroup", ".zarray")
_NEVER_STACKS = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".webp")


@dataclass(frozen=True)
class Slice(os.PathLike[str]):
    """One image of a stack. It goes wherever a path does, and `str` gives its name.

    Examples
    --------
    >>> one = Slice("cells.tif", 13, Stack("TZ", (2, 12)))
    >>> str(one), os.fspath(one), stem(one)
    ('cells.tif[t=2,z=2]', 'cells.tif', 'cells_t2_z02')
    """

    path: str
    index: int  # from 0, in the stack's order
    stack: Stack

    def __fspath__(self) -> str:
        return self.path

    def __str__(self) -> str:
        return f"{self.path}[{','.join(f'{axis}={at}' for axis, at, _ in self.place)}]"

    @property
    def place(self) -> list[tuple[str, int, int]]:
        """Each axis's name, the position along it from 1 as Fiji counts, and its length."""
        names = [axis.lower() if axis in "TZ" else "i" for axis in self.stack.axes]
        positions = [int(at) + 1 for at in np.unravel_index(self.index, self.stack.shape)]
        return list(zip(names, positions, self.stack.shape, strict=True))


def read_image(path: FilePath) -> np.ndarray:
    """Pixels as stored, upright, at full depth: grey H x W or colour H x W x 3.

    Palettes and CMYK become RGB, alpha is left out, and a multi-band file keeps all its bands.

    Parameters
    ----------
    path : str or path
        A PNG, JPEG, TIFF, HEIC, AVIF, WebP, BMP, GIF, PNM, JPEG 2000, JPEG XL or OpenEXR file,
        among others; an OME-Zarr; or one of a stack's `slices`.

    Returns
    -------
    ndarray
        In the file's own type, such as uint8, uint16 or float32.

    Raises
    ------
    InputError
        If the file is missing, truncated, too large, not an image, or a stack.

    Examples
    --------
    >>> from spechist import photographs
    >>> read_image(min(photographs.folder().glob("*/*"))).dtype
    dtype('uint8')
    """
    return read_masked(path)[0]


def slices(path: FilePath) -> list[FilePath]:
    """The images in a file: each slice of a Z-stack or time series, or else the file itself.

    No pixel is read. Each item can be given wherever an image's path can, and `str` names it.

    Examples
    --------
    >>> from spechist import photographs
    >>> len(slices(min(photographs.folder().glob("*/*"))))
    1
    """
    if isinstance(path, Slice) or os.fspath(path).lower().endswith(_NEVER_STACKS):
        return [path]
    container = _container(path, _head(path))
    if container is None or len(container.stack) == 1:
        return [path]
    return [Slice(os.fspath(path), at, container.stack) for at in range(len(container.stack))]


def expand(paths: Iterable[FilePath]) -> list[FilePath]:
    """The `slices` of many files. One that cannot be opened stays, to be named when it is read."""
    images: list[FilePath] = []
    for path in paths:
        try:
            images += slices(path)
        except InputError:
            images.append(path)
    return images


def stem(image: FilePath) -> str:
    """The name without folder and extension, for an output. Each slice has its own."""
    name = Path(image).stem
    name = name[:-4] if name.lower().endswith(".ome") else name
    place = image.place if isinstance(image, Slice) else []
    return name + "".join(f"_{axis}{at:0{len(str(length))}}" for axis, at, length in place)


def read_masked(path: FilePath) -> tuple[np.ndarray, np.ndarray | None]:
    """`read_image`, and which pixels are there if any is transparent or holds no data."""
    decoded = decode(path)
    grey = decoded.pixels.shape[2] == 1
    return decoded.pixels[..., 0] if grey else decoded.pixels, decoded.visible


def decode(source: Any, *, stored: bool = False) -> Decoded:
    """A file, slice or Zarr group, whole.

    Masks and labels mean their ``stored`` values, whatever palette or inverting table shows them.
    """
    head = _head(source)
    if (container := _container(source, head)) is None:
        return read_picture(source, head, stored=stored)
    return container.read(_index(source, container), stored=stored)


def read_calibration(source: Any) -> Calibration:
    """The pixel size and georeference of a file, slice or Zarr group. Arrays have none."""
    if not (isinstance(source, str | os.PathLike) or is_zarr_group(source)):
        return Calibration()
    if (container := _container(source, _head(source))) is None:
        return picture_calibration(source)
    return container.calibration(source.index if isinstance(source, Slice) else 0)


def open_container(source: Any) -> tuple[Container, int] | None:
    """A TIFF or OME-Zarr with nothing read yet, and the place in it of the image that is meant."""
    container = _container(source, _head(source))
    return None if container is None else (container, _index(source, container))


def is_zarr_group(source: Any) -> bool:
    return type(source).__module__.startswith("zarr.") and hasattr(source, "members")


def is_zarr_folder(path: FilePath) -> bool:
    return any(os.path.isfile(Path(path, mark)) for mark in _ZARR_MARKS)  # noqa: PTH113 (never raises)


def _index(source: Any, container: Container) -> int:
    if isinstance(source, Slice):
        if source.stack != container.stack:
            raise InputError(f"{source}: the file has changed since its slices were listed")
        return source.index
    if len(container.stack) > 1:
        raise InputError(
            f"{source}: a stack of {len(container.stack):,} images where one is expected; "
            "spechist.slices(path) lists them"
        )
    return 0


def _container(source: Any, head: bytes) -> Container | None:
    if not head:
        from .ome_zarr import ZarrImages

        if is_zarr_group(source):
            return ZarrImages(source, str(source.store_path))
        return ZarrImages(os.fspath(source), os.fspath(source))
    if not head.startswith(_TIFF):
        return None
    from .tiff import TiffImages

    if not isinstance(source, Slice):
        return TiffImages(os.fspath(source))
    status = Path(source).stat()
    return _open_stack(source.path, status.st_ino, status.st_mtime_ns, status.st_size, os.getpid())


@lru_cache(8)
def _open_stack(path: str, *version: int) -> Container:
    """Finding a slice takes a walk through all pages, so the last few stacks are kept open."""
    from .tiff import TiffImages

    return TiffImages(path)


def _head(path: Any) -> bytes:
    """A file's first bytes, or none for Zarr. Decoders call every failure a bad format."""
    if is_zarr_group(path):
        return b""
    try:
        os.fspath(path).encode()
        mode = os.stat(path).st_mode  # noqa: PTH116 (a Path costs as much as a small file's header)
        if stat.S_ISREG(mode):  # opening a pipe would wait for ever
            with open(path, "rb", buffering=0) as file:  # noqa: PTH123
                head = file.read(HEAD_BYTES)
    except UnicodeError as error:
        raise InputError(f"{os.fspath(path)!a}: the name is not UTF-8; rename it") from error
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', error)}") from error
    if not stat.S_ISREG(mode):
        if is_zarr_folder(path):
            return b""
        kind = "a folder" if stat.S_ISDIR(mode) else "a pipe or device"
        raise InputError(f"{path}: {kind}, not an image file")
    if not head:
        raise InputError(f"{path}: the file is empty")
    return head
