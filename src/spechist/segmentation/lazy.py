"""The two stages of a sweep as a Dask graph, with a chunk for each block."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from ..errors import InputError
from .canvas import HALO, Canvas, touching

if TYPE_CHECKING:
    from .sweep import Stages


def lazy_result(canvas: Canvas, stages: Stages) -> Any:
    """A Dask array, any chunk of which reads only the pixels around it."""
    try:
        import dask.array as da
        from dask import delayed
    except ImportError as error:
        raise InputError("a Zarr array needs Dask: install spechist[cluster]") from error

    shared = delayed(stages, traverse=False)  # sent once, not with every task
    evidence = [
        [delayed(type(stages).examine)(shared, *pair) for pair in zip(row, pieces, strict=True)]
        for row, pieces in zip(canvas.grid, _pieces(canvas), strict=True)
    ]

    def chunk(row: int, column: int) -> Any:
        block = canvas.grid[row][column]
        around = touching(evidence[max(row - 1, 0) : row + 2], column)
        result = delayed(type(stages).conclude)(shared, block, around)
        return da.from_delayed(result, block.shape, stages.rule.dtype)

    columns = range(len(canvas.grid[0]))
    return da.block([[chunk(row, column) for column in columns] for row in range(len(evidence))])


def _pieces(canvas: Canvas) -> Any:
    """Each block with its halo, delayed, in rows."""
    import dask.array as da

    pixels = canvas.pixels if isinstance(canvas.pixels, da.Array) else da.from_zarr(canvas.pixels)
    heights = tuple(row[0].shape[0] for row in canvas.grid)
    widths = tuple(block.shape[1] for block in canvas.grid[0])
    chunked = da.atleast_3d(pixels).rechunk((heights, widths, -1))
    depth = {axis: HALO * (count > 1) for axis, count in enumerate(chunked.numblocks)}
    return da.overlap.overlap(chunked, depth, "none").to_delayed()[..., 0]
