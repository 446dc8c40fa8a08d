"""Reads any window of a tiled image file, without the rest."""

from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import InputError
from .decoding import Container, Window
from .reading import open_container

MAX_TILED_PIXELS = 1 << 34
#: Smaller files are read whole.
LEAST_PIXELS = 1 << 22
#: Tiles are decoded in sheets of at least this side, and up to this many bytes are kept.
SHEET_SIDE, KEPT_BYTES = 512, 160 << 20


def open_tiled(source: Any, *, stored: bool = False) -> TiledFile | None:
    """A file, slice or Zarr group, if it is large, tiled and upright."""
    if (found := open_container(source)) is None:
        return None
    container, index = found
    (height, width), tile = container.size(index), container.tile(index)
    if tile is None or height * width < LEAST_PIXELS:
        return None
    if height * width > MAX_TILED_PIXELS:
        raise InputError(
            f"{source}: {height:,} x {width:,} is past the limit of "
            f"{MAX_TILED_PIXELS:,} pixels in a tiled file"
        )
    return TiledFile(container, index, tile, stored)


class TiledFile:
    """Sliced by rows and columns, it gives height x width x bands, masked where transparent."""

    def __init__(
        self, container: Container, index: int, tile: tuple[int, int], stored: bool
    ) -> None:
        tall, wide = self.sheet = [side * -(-SHEET_SIDE // side) for side in tile]

        def decode(top: int, left: int) -> np.ndarray:
            window = slice(top, top + tall), slice(left, left + wide)
            decoded = container.read(index, window, stored=stored)
            return masked(decoded.pixels, decoded.visible)

        corner = container.read(index, np.s_[:1, :1], stored=stored)
        (height, width) = container.size(index)
        three_rows = 3 * (width // wide + 2)  # as many as a sweep comes back to
        fitting = KEPT_BYTES // (tall * wide * corner.pixels.nbytes) + 1
        self._sheet = lru_cache(min(three_rows, fitting))(decode)
        self.shape, self.dtype = (height, width, corner.pixels.shape[2]), corner.pixels.dtype
        self.palette, self.lossy = corner.palette, corner.lossy

    def __getitem__(self, window: Window) -> np.ndarray:
        rows, columns = (_parts(*axis) for axis in zip(window, self.sheet, strict=True))
        pieces = [[self._sheet(top, left)[y, x] for left, x in columns] for top, y in rows]
        see_through = any(np.ma.isMaskedArray(piece) for row in pieces for piece in row)
        join = np.ma.concatenate if see_through else np.concatenate
        return join([join(row, 1) for row in pieces])


def masked(pixels: np.ndarray, visible: np.ndarray | None) -> np.ndarray:
    """Height x width x bands, as a masked array unless all of it is visible."""
    if visible is None:
        return pixels
    return np.ma.masked_array(pixels, np.broadcast_to(~visible[..., None], pixels.shape))


def _parts(span: slice, side: int) -> list[tuple[int, slice]]:
    """The start of each sheet that a span crosses, and the part of it that lies in the span."""
    starts = range(span.start // side * side, span.stop, side)
    return [(start, slice(max(span.start - start, 0), span.stop - start)) for start in starts]
