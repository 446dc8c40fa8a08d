"""Reads any window of a tiled image file, without the rest."""

from __future__ import annotations

import os
from functools import lru_cache
from typing import Any

import numpy as np

from ..errors import InputError
from .reading import check_single, check_size, damaged, interpret, opened

MAX_TILED_PIXELS = 1 << 34
#: Smaller files are read whole.
LEAST_PIXELS = 1 << 22
#: Tiles are decoded in sheets of at least this side, and up to this many bytes are kept.
SHEET_SIDE, KEPT_BYTES = 512, 160 << 20


def open_tiled(path: str | os.PathLike[str]) -> TiledFile | None:
    """The file, if it is large, tiled and upright."""
    with opened(path) as file:
        spec = file.spec()
        large = spec.height * spec.width >= LEAST_PIXELS
        if not (large and spec.tile_width and spec.get_int_attribute("Orientation", 1) == 1):
            return None
        tiled = TiledFile(path, spec)
        check_single(path, file)
        return tiled


class TiledFile:
    """Sliced by rows and columns, it gives height x width x bands, masked where transparent."""

    def __init__(self, path: str | os.PathLike[str], spec: Any) -> None:
        if spec.height * spec.width > MAX_TILED_PIXELS:
            raise InputError(
                f"{path}: {spec.height:,} x {spec.width:,} is past the limit of "
                f"{MAX_TILED_PIXELS:,} pixels in a tiled file"
            )
        sides = spec.tile_height, spec.tile_width
        self.path, self.sheet = path, [side * -(-SHEET_SIDE // side) for side in sides]
        check_size(f"a tile of {path}", self.sheet[0], self.sheet[1], spec.nchannels)
        sheet_bytes = self.sheet[0] * self.sheet[1] * spec.pixel_bytes()
        three_rows = 3 * (spec.width // self.sheet[1] + 2)  # as many as a sweep comes back to
        self._sheet = lru_cache(min(three_rows, KEPT_BYTES // sheet_bytes + 1))(self._decode)
        self.shape = spec.height, spec.width, self._sheet(0, 0).shape[2]

    def __getitem__(self, window: tuple[slice, slice]) -> np.ndarray:
        rows, columns = (_parts(*axis) for axis in zip(window, self.sheet, strict=True))
        pieces = [[self._sheet(top, left)[y, x] for left, x in columns] for top, y in rows]
        see_through = any(np.ma.isMaskedArray(piece) for row in pieces for piece in row)
        join = np.ma.concatenate if see_through else np.concatenate
        return join([join(row, 1) for row in pieces])

    def _decode(self, top: int, left: int) -> np.ndarray:
        """Each call opens the file for itself, so that threads decode side by side."""
        with opened(self.path) as file:
            spec = file.spec()
            across = spec.x + left, spec.x + min(left + self.sheet[1], spec.width)
            down = spec.y + top, spec.y + min(top + self.sheet[0], spec.height)
            stored = file.read_tiles(0, 0, *across, *down, 0, 1, 0, spec.nchannels, spec.format)
            if file.has_error or stored is None:
                raise damaged(self.path, file.geterror())
            pixels, visible = interpret(np.atleast_3d(stored), spec, file.format_name())
        return masked(np.atleast_3d(pixels), visible)


def masked(pixels: np.ndarray, visible: np.ndarray | None) -> np.ndarray:
    """Height x width x bands, as a masked array unless all of it is visible."""
    if visible is None:
        return pixels
    return np.ma.masked_array(pixels, np.broadcast_to(~visible[..., None], pixels.shape))


def _parts(span: slice, side: int) -> list[tuple[int, slice]]:
    """The start of each sheet that a span crosses, and the part of it that lies in the span."""
    starts = range(span.start // side * side, span.stop, side)
    return [(start, slice(max(span.start - start, 0), span.stop - start)) for start in starts]
