"""Pixels to image files."""

from __future__ import annotations

import os
from collections.abc import Iterable
from itertools import chain
from typing import Any

import numpy as np

from ..errors import InputError
from .atomic import replacing


def check_format(path: str | os.PathLike[str]) -> None:
    """Refuse a name whose extension is no image format, before the work that it would hold."""
    import OpenImageIO as oiio

    if oiio.ImageOutput.create(os.fspath(path)) is None:
        oiio.geterror()
        raise InputError(f"{path}: the extension names no image format; try .png or .tif")


def write_image(path: str | os.PathLike[str], pixels: np.ndarray) -> None:
    """Write H x W or H x W x channels atomically, in the format that the extension names.

    A format that cannot hold the array's type gets the nearest that it can, with white at 1.
    """
    write_strips(path, len(pixels), [pixels])


def write_strips(path: str | os.PathLike[str], height: int, strips: Iterable[np.ndarray]) -> None:
    """`write_image` for an image that comes a few rows at a time, from the top."""
    import OpenImageIO as oiio

    check_format(path)
    rest = (np.ascontiguousarray(np.atleast_3d(strip)) for strip in strips)
    first, top = next(rest), 0
    kind = "float" if first.dtype.kind == "f" else first.dtype.name
    spec = oiio.ImageSpec(first.shape[1], height, first.shape[2], kind)
    spec.attribute("oiio:UnassociatedAlpha", 1)

    def check(succeeded: bool) -> None:
        if not succeeded:
            raise InputError(f"{path}: cannot be written: {' '.join(file.geterror().split())}")

    with replacing(path) as temporary:
        file: Any = oiio.ImageOutput.create(os.fspath(temporary))
        check(file.open(os.fspath(temporary), spec))
        try:
            for strip in chain([first], rest):
                check(file.write_scanlines(top, top + len(strip), 0, strip))
                top += len(strip)
        finally:
            closed = file.close()
        check(closed)
