"""Counting the values above each bin edge, cell by cell."""

from __future__ import annotations

from typing import Any

from ..native import LANES
from .lanes import Memory, Value, Variable, loop, maximum, minimum, splat, vectorised, when, where

EDGES_AT_ONCE = 10


@vectorised
def count_strip(values: Memory, place: list[Value], cells: Any, edges: Memory, out: Memory) -> None:
    """Add a column of vectors to ``out`` (cells x edges).

    ``place`` is the first vector's index in ``values``, the distance to the next one, and the
    column's image, top, bottom and left in the terms of ``cells``.
    """
    first, pitch, image, top, bottom, left = place
    n_edges, n_across = edges.shape[0], cells.across.shape[0]
    # Without a mask, one row of ones stands for every row of every image.
    n_masks, mask_height, width = cells.masks.shape
    mask = cells.masks + (minimum(image, n_masks - 1) * mask_height * width + left)
    mask_pitch = where(mask_height > 1, width, 0)
    values += first - top * pitch
    for band in loop(0, cells.down.shape[0]):
        start, stop = maximum(top, cells.rows[2 * band]), minimum(bottom, cells.rows[2 * band + 1])
        down = cells.down + band * cells.down.shape[1]
        for chunk in loop(0, where(start < stop, n_edges, 0), EDGES_AT_ONCE):
            limits = [edges[minimum(chunk + k, n_edges - 1)] for k in range(EDGES_AT_ONCE)]
            tallies = [Variable(splat(0)) for _ in limits]
            for y in loop(start, stop):
                value, weight = values.load(y * pitch), mask.load(y * mask_pitch) * down[y]
                for limit, tally in zip(limits, tallies, strict=True):
                    tally.value = where(value > limit, tally.value + weight, tally.value)
            for cell in loop(0, n_across):
                begins, ends = cells.columns[2 * cell], cells.columns[2 * cell + 1]
                with when(maximum(left, begins) < minimum(left + LANES, ends)):
                    across = cells.across.load(cell * width + left)
                    own = out + ((band * n_across + cell) * n_edges + chunk)
                    for k, tally in enumerate(tallies):
                        with when(chunk + k < n_edges):
                            own.add_sum(k, tally.value * across)
