"""Runs a function of pixels over a raster block by block, on threads or as a Dask graph.

Each of two stages sees everything that can reach a block, so there are no seams, and each is the
same call in this process and on a cluster.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Protocol

import numpy as np

from ..errors import InputError
from .batches import Workers
from .raster import Block, Raster
from .threads import serial_blas, spread

#: Each thread holds about 100 MB of responses and counts.
MAX_THREADS = 8


class Stages(Protocol):
    """What is done to each block. It holds no pixels, as a cluster's workers get a copy."""

    @property
    def halo(self) -> int:
        """Pixels read around a block; at most half a block's side."""

    @property
    def dtype(self) -> np.dtype:
        """Of a pixel's result. It has a shape of its own if that is several numbers."""

    def examine(self, block: Block, piece: np.ndarray, threads: int = 1) -> Any:
        """Evidence of any kind, from the stored pixels of a block and its halo."""

    def conclude(self, block: Block, around: list[Any]) -> np.ndarray:
        """A block's result, from its evidence and that of the blocks that touch it."""


@dataclass(frozen=True)
class Sweep:
    """Stages, ready to run over an image."""

    raster: Raster
    stages: Stages
    known: Mapping[Block, Any] = field(default_factory=dict)  # need not be examined again

    @serial_blas()
    def result(self, workers: Workers) -> Any:
        """Height x width: a lazy Dask array if the image is chunked, else a NumPy array."""
        if self.raster.is_lazy:
            return _lazy_result(self.raster, self.stages)
        result = np.empty(self.raster.shape, self.stages.dtype)
        for row, strip in zip(self.raster.grid, self.strips(workers), strict=True):
            result[row[0].top : row[0].bottom] = strip
        return result

    def strips(self, workers: Workers) -> Iterator[np.ndarray]:
        """The result a row of blocks at a time, holding the evidence of three rows at most."""
        grid, threads = self.raster.grid, min(workers.threads, MAX_THREADS)
        examine = partial(self._examine, threads=max(1, threads // len(grid[0])))
        held = [[], [], spread(examine, grid[0], threads)]
        for row, below in zip(grid, [*grid[1:], []], strict=True):
            held = [*held[1:], spread(examine, below, threads)]
            jobs = [(block, touching(held, column)) for column, block in enumerate(row)]
            yield np.hstack(spread(lambda job: self.stages.conclude(*job), jobs, threads))
            if workers.progress:
                workers.progress(len(row))

    def _examine(self, block: Block, threads: int) -> Any:
        if block in self.known:
            return self.known[block]
        piece = self.raster.read(block.grown(self.stages.halo, self.raster.shape))
        return self.stages.examine(block, piece, threads)


def _lazy_result(raster: Raster, stages: Stages) -> Any:
    """A Dask array, any chunk of which reads only the pixels around it."""
    try:
        import dask.array as da
        from dask import delayed
    except ImportError as error:
        raise InputError("a Zarr array needs Dask: install spechist[cluster]") from error

    shared = delayed(stages, traverse=False)  # sent once, not with every task
    evidence = [
        [delayed(type(stages).examine)(shared, *pair) for pair in zip(row, pieces, strict=True)]
        for row, pieces in zip(raster.grid, _pieces(raster, stages.halo), strict=True)
    ]

    def chunk(row: int, column: int) -> Any:
        block = raster.grid[row][column]
        around = touching(evidence[max(row - 1, 0) : row + 2], column)
        result = delayed(type(stages).conclude)(shared, block, around)
        return da.from_delayed(result, block.shape + stages.dtype.shape, stages.dtype.base)

    columns = range(len(raster.grid[0]))
    rows = [da.concatenate([chunk(row, x) for x in columns], 1) for row in range(len(evidence))]
    return da.concatenate(rows)


def _pieces(raster: Raster, halo: int) -> Any:
    """Each block with its halo, delayed, in rows."""
    import dask.array as da

    pixels = raster.pixels if isinstance(raster.pixels, da.Array) else da.from_zarr(raster.pixels)
    heights = tuple(row[0].shape[0] for row in raster.grid)
    widths = tuple(block.shape[1] for block in raster.grid[0])
    chunked = da.atleast_3d(pixels).rechunk((heights, widths, -1))
    depth = {axis: halo * (count > 1) for axis, count in enumerate(chunked.numblocks)}
    return da.overlap.overlap(chunked, depth, "none").to_delayed()[..., 0]


def touching(rows: list[list[Any]], column: int) -> list[Any]:
    """What lies in one column of these rows, and to either side."""
    return [item for row in rows for item in row[max(column - 1, 0) : column + 2]]
