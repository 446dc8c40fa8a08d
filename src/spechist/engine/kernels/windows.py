"""Soft counts in small cells, their means over sliding windows, and cells back to pixels."""

import numpy as np

from ..target import LANES
from .entry import helper
from .lanes import Pointer, Value, loop, maximum, minimum, shuffle, vectorised

CELL = 4  # the shuffles of `_climb` add up this many neighbours


def count_cells(planes: np.ndarray, knots: np.ndarray, out: np.ndarray) -> None:
    """How far each cell's values climb each ramp between two knots, on average, from 0 to 1.

    ``planes`` is images x channels x rows x columns, and ``out`` images x channels x ramps x
    cell rows x cell columns. Whole vectors are stored, so `LANES` spare values must follow it.
    """
    for image in range(len(planes)):
        for channel in range(len(knots)):
            for ramp in range(out.shape[2]):
                _climb(planes[image, channel], knots[channel], ramp, out[image, channel, ramp])


@vectorised
def _climb(plane: Pointer, knots: Pointer, ramp: Value, out: Pointer) -> None:
    low, high, width = knots[ramp], knots[ramp + 1], plane.shape[1]
    gain = 1 / (CELL * CELL * (high - low))
    for row in loop(0, out.shape[0]):
        for column in loop(0, out.shape[1], LANES // CELL):
            corner = plane + CELL * (row * width + column)
            lines = [minimum(maximum(corner.load(y * width), low), high) - low for y in range(CELL)]
            total = sum(lines[1:], lines[0])
            for partner in (1, 2):
                total += shuffle(total, total, [lane ^ partner for lane in range(LANES)])
            packed = shuffle(total, total, [lane * CELL % LANES for lane in range(LANES)])
            out.store(row * out.shape[1] + column, gain * packed)


def slide(
    planes: np.ndarray, rows: np.ndarray, columns: np.ndarray, sums: np.ndarray, out: np.ndarray
) -> None:
    """Means under a triangular window: second differences of sums of sums, along each axis.

    ``rows`` and ``columns`` list the places along each axis, with the window's reach added at
    both ends. ``sums`` is float64 scratch, zero at first, with three more rows than ``rows`` and
    two more columns than ``columns``.
    """
    height, width = out.shape[1:]
    half = (len(rows) - height) // 2 + 1
    line, gain = sums[-1], 1 / half**4
    for index in range(len(planes)):
        for y in range(len(rows)):
            _sum_twice(planes[index, rows[y]], columns, line)
            older, old, new = sums[y], sums[y + 1], sums[y + 2]
            middle, last = line[half:], line[2 * half :]
            for x in range(width):
                new[x] = line[x] - 2 * middle[x] + last[x] + 2 * old[x] - older[x]
        for y in range(height):
            first, middle, last, means = sums[y], sums[y + half], sums[y + 2 * half], out[index, y]
            for x in range(width):
                means[x] = gain * (first[x] - 2 * middle[x] + last[x])


@helper
def _sum_twice(values: np.ndarray, places: np.ndarray, out: np.ndarray) -> None:
    once = twice = 0.0
    for x in range(len(places)):
        once += values[places[x]]
        twice += once
        out[x + 2] = twice


def pick_best(scores: np.ndarray, best: np.ndarray, out: np.ndarray) -> None:
    """Each pixel's class, where the classes' scores are bilinear between the cells' centres.

    ``scores`` is classes x rows x columns of cells, and ``best`` their largest class. The pixels
    of ``out`` lie between the first centre and the last.
    """
    for row in range(best.shape[0] - 1):
        for column in range(best.shape[1] - 1):
            a, b = best[row, column], best[row, column + 1]
            c, d = best[row + 1, column], best[row + 1, column + 1]
            agreed = a == b and b == c and c == d
            for y in range(CELL):
                for x in range(CELL):
                    winner, most = a, -np.inf
                    for rival in (a, b, c, d):
                        if agreed:
                            break
                        score = _between(scores[rival], row, column, y + 0.5, x + 0.5)
                        if score > most:
                            winner, most = rival, score
                    out[CELL * row + y, CELL * column + x] = winner


@helper
def _between(plane: np.ndarray, row: int, column: int, y: float, x: float) -> float:
    upper = (CELL - x) * plane[row, column] + x * plane[row, column + 1]
    lower = (CELL - x) * plane[row + 1, column] + x * plane[row + 1, column + 1]
    return (CELL - y) * upper + y * lower
