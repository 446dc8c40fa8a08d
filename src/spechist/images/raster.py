"""An image of any size, in memory or not, and the fixed grid of blocks in which it is read."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.decoding import check_size
from ..files.reading import is_zarr_group
from ..files.tiled import masked, open_tiled
from .collection import Collection, Picture, check_array
from .domain import Domain
from .pixels import Batch, Stored, convert, gather

#: The side of a block. The last one along an axis takes up a remainder of less than half of it.
BLOCK = 512
#: How many blocks may be too dark for a model before the image is taken to be on another scale.
DARK_BLOCKS = 64


class Block(NamedTuple):
    """A rectangle of pixels."""

    top: int
    bottom: int
    left: int
    right: int

    @property
    def shape(self) -> tuple[int, int]:
        return self.bottom - self.top, self.right - self.left

    def grown(self, margin: int, shape: tuple[int, int]) -> Block:
        """With a margin, as far as an image of this shape has one."""
        top, left = max(self.top - margin, 0), max(self.left - margin, 0)
        bottom, right = min(self.bottom + margin, shape[0]), min(self.right + margin, shape[1])
        return Block(top, bottom, left, right)

    def common(self, other: Block) -> Block:
        top, left = max(self.top, other.top), max(self.left, other.left)
        return Block(top, min(self.bottom, other.bottom), left, min(self.right, other.right))

    def within(self, outer: Block | None = None, unit: int = 1) -> tuple[slice, slice]:
        """Where it lies in an array that covers ``outer``, or the image, in squares of ``unit``."""
        y, x = (outer.top, outer.left) if outer else (0, 0)
        spans = (self.top - y, self.bottom - y), (self.left - x, self.right - x)
        rows, columns = (slice(start // unit, -(-stop // unit)) for start, stop in spans)
        return rows, columns


@dataclass(frozen=True)
class Raster:
    """Height x width (x bands) of anything that can be sliced. Masked values are transparent."""

    pixels: Any
    name: str
    side: int = BLOCK  # of a block

    @staticmethod
    def of(image: Any, name: str = "the image") -> Raster:
        """A path, slice or Zarr group, or a NumPy, Dask or Zarr array.

        Arrays and tiled files are not read yet.
        """
        if isinstance(image, Raster):
            return image
        if isinstance(image, str | os.PathLike) or is_zarr_group(image):
            name = str(image.store_path if is_zarr_group(image) else image)
            if tiled := open_tiled(image):
                return Raster(tiled, name)
        elif isinstance(image, np.ndarray) or _is_chunked(image):
            check_array(image.shape, image.dtype, name)
            check_size(name, 1, 1, math.prod(image.shape[2:]))
            return Raster(image, name)
        pixels, mask, _ = Collection([image], [None], [name]).picture(0)
        return Raster(masked(pixels, mask), name)

    @property
    def shape(self) -> tuple[int, int]:
        return self.pixels.shape[:2]

    @property
    def bands(self) -> int:
        return self.pixels.shape[2] if len(self.pixels.shape) == 3 else 1

    @property
    def is_lazy(self) -> bool:
        return _is_chunked(self.pixels)

    @cached_property
    def grid(self) -> list[list[Block]]:
        """The blocks, row by row. They depend on the shape alone, and so does every result."""
        rows, columns = (
            list(pairwise([0, *range(self.side, side - self.side // 2 + 1, self.side), side]))
            for side in self.shape
        )
        return [[Block(*row, *column) for column in columns] for row in rows]

    @property
    def blocks(self) -> list[Block]:
        return [block for row in self.grid for block in row]

    def read(self, block: Block) -> np.ndarray:
        """Height x width x bands, as stored."""
        piece = self.pixels[block.within()]
        return np.atleast_3d(piece.compute() if hasattr(piece, "compute") else piece)

    def check(self, domain: Domain) -> None:
        """Refuse an image of which no part is bright enough to be on a model's scale."""
        domain.check_bands(self.bands, self.name)
        refusals = []
        for index in np.random.default_rng(0).permutation(len(blocks := self.blocks)):
            stored = _stored(self.read(blocks[index]), self.name)
            if stored is None or not stored.peaks[0]:
                continue
            try:
                return domain.check(stored)
            except InputError as error:
                refusals.append(error)
            if len(refusals) == DARK_BLOCKS:
                break
        if refusals:
            raise refusals[0]
        return None


def even_slices(size: int, most: int) -> list[slice]:
    """The fewest equal parts of an axis that are no longer than ``most``."""
    count = -(-size // most)
    return [slice(size * part // count, size * (part + 1) // count) for part in range(count)]


def to_batch(piece: np.ndarray, name: str, domain: Domain | None = None) -> Batch | None:
    """A piece of a raster as a batch of one, or None if all of it is transparent."""
    stored = _stored(piece, name)
    if stored is None:
        return None
    if domain and stored.peaks[0] > domain.peak:  # darkness is judged once, by `Raster.check`
        domain.check(stored)
    return convert(stored, domain.bands if domain else stored.values.shape[3])


def _stored(piece: np.ndarray, name: str) -> Stored | None:
    visible: Any = ~np.atleast_3d(np.ma.getmask(piece)).any(2) if np.ma.is_masked(piece) else None
    if visible is not None and not visible.any():
        return None
    return gather([Picture(np.atleast_3d(np.ma.getdata(piece)), visible, name)])


def _is_chunked(image: Any) -> bool:
    return type(image).__module__.partition(".")[0] in ("dask", "zarr")
