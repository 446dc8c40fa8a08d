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


def warp_bicubic(planes: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """``out[:, y, x]`` is the planes at ``matrix @ (y, x, 1)``, by Catmull-Rom; borders repeat."""
    height, width = planes.shape[1:]
    for y in range(out.shape[1]):
        for x in range(out.shape[2]):
            row = min(max(matrix[0, 0] * y + matrix[0, 1] * x + matrix[0, 2], 0), height - 1)
            column = min(max(matrix[1, 0] * y + matrix[1, 1] * x + matrix[1, 2], 0), width - 1)
            top, left = int(row), int(column)
            down, (p, q, r, s) = _cubic(row - top), _cubic(column - left)
            lines, (a, b, c, d) = _around(top, height), _around(left, width)
            for index in range(len(planes)):
                total = 0.0
                for i in range(4):
                    line = planes[index, lines[i]]
                    total += down[i] * (p * line[a] + q * line[b] + r * line[c] + s * line[d])
                out[index, y, x] = total


@helper
def _around(second: int, size: int) -> tuple[Any, Any, Any, Any]:
    """Four places in a row. Unsigned indices spare Numba's test for negative ones."""
    first, third, last = max(second - 1, 0), min(second + 1, size - 1), min(second + 2, size - 1)
    return np.uint64(first), np.uint64(second), np.uint64(third), np.uint64(last)


@helper
def _cubic(t: float) -> tuple[float, float, float, float]:
    """The weights of the four pixels around a point that lies ``t`` past the second."""
    u = 1 - t
    return -t * u * u / 2, 1 + t * t * (3 * t - 5) / 2, 1 + u * u * (3 * u - 5) / 2, -u * t * t / 2


def warp_bilinear(planes: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """`warp_bicubic` from four pixels in place of sixteen."""
    for index in range(len(planes)):
        _warp_plane(planes[index], matrix, out[index])


@helper
def _warp_plane(plane: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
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
