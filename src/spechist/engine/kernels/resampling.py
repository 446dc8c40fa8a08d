"""Weighted sums of neighbouring pixels: shrinking, pooling into cells, and warping."""

from typing import Any

import numpy as np

from ..target import LANES
from .entry import helper
from .lanes import Pointer, Value, Variable, loop, maximum, minimum, splat, vectorised

AT_ONCE = 4  # independent sums, which hide the latency of each


def resample_planes(table: Any, planes: np.ndarray, half: np.ndarray, out: np.ndarray) -> None:
    """``out[i] = down @ maximum(planes[i], floor) @ across.T``, by a `Resampling` table."""
    for index in range(len(planes)):
        for top in range(0, out.shape[1], len(half)):
            count = min(len(half), out.shape[1] - top)
            _down(table, planes[index], top, count, half)
            _across(table, half, top, count, out[index])


@vectorised
def _down(table: Any, plane: Pointer, top: Value, count: Value, half: Pointer) -> None:
    """The last vectors of a row step back, so as not to pass its end."""
    width, n_taps = plane.shape[1], table.down.shape[1]
    for y in loop(0, count):
        taps, first = table.down + (top + y) * n_taps, plane + table.tops[top + y] * width
        for x in loop(0, width, AT_ONCE * LANES):
            places = [minimum(x + k * LANES, width - LANES) for k in range(AT_ONCE)]
            sums = [Variable(splat(0)) for _ in places]
            for tap in loop(0, n_taps):
                for at, total in zip(places, sums, strict=True):
                    total.value += maximum(first.load(tap * width + at), table.floor[0]) * taps[tap]
            for at, total in zip(places, sums, strict=True):
                half.store(y * width + at, total.value)


@vectorised
def _across(table: Any, half: Pointer, top: Value, count: Value, out: Pointer) -> None:
    """A row's last vector spills into the next row, so it goes first, and rows go in order."""
    width, (n_blocks, n_taps, _) = half.shape[1], table.across.shape
    for step in loop(0, n_blocks):
        block = n_blocks - 1 - step
        taps, first = table.across + block * n_taps * LANES, half + table.lefts[block]
        for y in loop(0, count, AT_ONCE):
            rows = [minimum(y + k, count - 1) for k in range(AT_ONCE)]
            sums = [Variable(splat(0)) for _ in rows]
            for tap in loop(0, n_taps):
                for row, total in zip(rows, sums, strict=True):
                    total.value += first[row * width + tap] * taps.load(tap * LANES)
            for row, total in zip(rows, sums, strict=True):
                out.store((top + row) * out.shape[1] + block * LANES, total.value)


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


def warp_linearly(plane: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`warp_plane` by bilinear interpolation, which is several times faster."""
    zero, one = np.float32(0), np.uint32(1)
    bottom, right = np.uint32(plane.shape[0] - 1), np.uint32(plane.shape[1] - 1)
    fall, run = np.float32(matrix[0, 1]), np.float32(matrix[1, 1])
    for y in range(out.shape[0]):
        first_row = np.float32(matrix[0, 0] * y + matrix[0, 2])
        first_column = np.float32(matrix[1, 0] * y + matrix[1, 2])
        for x in range(out.shape[1]):
            row = min(max(first_row + fall * np.float32(x), zero), np.float32(bottom))
            column = min(max(first_column + run * np.float32(x), zero), np.float32(right))
            i, j = min(np.uint32(row), bottom), min(np.uint32(column), right)
            below, beside = min(i + one, bottom), min(j + one, right)
            down, across = row - np.float32(i), column - np.float32(j)
            upper = plane[i, j] + across * (plane[i, beside] - plane[i, j])
            lower = plane[below, j] + across * (plane[below, beside] - plane[below, j])
            out[y, x] = upper + down * (lower - upper)
