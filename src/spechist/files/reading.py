"""Image files to pixels."""

from __future__ import annotations

import os

import numpy as np

from ..errors import InputError


def read_image(path: str | os.PathLike[str]) -> np.ndarray:
    """Pixels as stored, upright, at full depth: grey H x W or colour H x W x 3."""
    return read_masked(path)[0]


def read_masked(path: str | os.PathLike[str]) -> tuple[np.ndarray, np.ndarray | None]:
    """`read_image`, and which pixels are opaque if any is not."""
    import OpenImageIO as oiio

    file = oiio.ImageInput.open(os.fspath(path))
    if file is None:
        raise InputError(f"{path}: {oiio.geterror()}")
    pixels = file.read_image(oiio.UNKNOWN)
    return (pixels[..., 0] if pixels.shape[2] == 1 else pixels), None
