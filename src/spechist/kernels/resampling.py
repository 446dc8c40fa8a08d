"""Weighted sums of neighbouring pixels: shrinking, pooling into cells, and warping."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..native import LANES
from .entry import helper
from .lanes import Memory, Variable, loop, maximum, minimum, splat, vectorised

ROWS_AT_ONCE = 4


def resample_planes(table: Any, planes: np.ndarray, half: np.ndarray, out: np.ndarray) -> None:
    """``out[i] = down @ maximum(planes[i], floor) @ across.T``, by a `Resampling` table."""
    _resample(table, planes, half, out)


@vectorised
def _resample(table: Any, planes: Memory, half: Memory, out: Memory) -> None:
    n_planes, height, width = planes.shape
    _, out_height, out_width = out.shape
    pitch, n_taps = half.shape[1], table.across.shape[1]
    for index in loop(0, n_planes):
        plane, own = planes + index * height * width, out + index * out_height * out_width
        for block in loop(0, pitch // LANES):
            taps, first = table.across + block * n_taps * LANES, table.lefts[block]
            for y in loop(0, height, ROWS_AT_ONCE):
                rows = [minimum(y + k, height - 1) for k in range(ROWS_AT_ONCE)]
                sums = [Variable(splat(0)) for _ in rows]
                for tap in loop(0, n_taps):
                    for row, total in zip(rows, sums, strict=True):
                        pixel = maximum(plane[row * width + first + tap], table.floor[0])
                        total.value += pixel * taps.load(tap * LANES)
                for row, total in zip(rows, sums, strict=True):
                    half.store(row * pitch + block * LANES, total.value)
        # A row's last vector spills into the next row, which is written after it.
        for y in loop(0, out_height):
            taps, top = table.down + y * table.down.shape[1], table.tops[y]
            for x in loop(0, out_width, LANES):
                total = Variable(splat(0))
                for tap in loop(0, table.down.shape[1]):
                    total.value += half.load((top + tap) * pitch + x) * taps[tap]
                own.store(y * out_width + x, total.value)


def warp_plane(plane: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """``out[y, x]`` is the plane at ``matrix @ (y, x, 1)``, by Catmull-Rom; borders repeat."""
    height, width = plane.shape
    for y in range(out.shape[0]):
        for x in range(out.shape[1]):
            row = min(max(matrix[0, 0] * y + matrix[0, 1] * x + matrix[0, 2], 0), height - 1)
            column = min(max(matrix[1, 0] * y + matrix[1, 1] * x + matrix[1, 2], 0), width - 1)
            top, left = int(row), int(column)
            down, across = _cubic(row - top), _cubic(column - left)
            total = 0.0
            for i in range(4):
                line = min(max(top + i - 1, 0), height - 1)
                for j in range(4):
                    total += down[i] * across[j] * plane[line, min(max(left + j - 1, 0), width - 1)]
            out[y, x] = total


@helper
def _cubic(t: float) -> tuple[float, float, float, float]:
    """The weights of the four pixels around a point that lies ``t`` past the second."""
    u = 1 - t
    return -t * u * u / 2, 1 + t * t * (3 * t - 5) / 2, 1 + u * u * (3 * u - 5) / 2, -u * t * t / 2
