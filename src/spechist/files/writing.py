"""Pixels to image files."""

from __future__ import annotations

import os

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
    import OpenImageIO as oiio

    check_format(path)
    pixels = np.ascontiguousarray(np.atleast_3d(pixels))
    height, width, channels = pixels.shape
    kind = "float" if pixels.dtype.kind == "f" else pixels.dtype.name
    spec = oiio.ImageSpec(width, height, channels, kind)
    spec.attribute("oiio:UnassociatedAlpha", 1)
    with replacing(path) as temporary:
        file = oiio.ImageOutput.create(os.fspath(temporary))
        written = file.open(os.fspath(temporary), spec) and file.write_image(pixels)
        if not (file.close() and written):
            raise InputError(f"{path}: cannot be written: {' '.join(file.geterror().split())}")
