"""Soft counts in square cells, their means over sliding windows, and cells back to pixels."""

import math
from functools import lru_cache
from typing import Literal

import numpy as np

from .loader import Kernel
from .target import LANES, as_stack, padded

#: The side of a cell, in pixels.
CELL = 4
_count_cells, _slide = Kernel("windows.count_cells"), Kernel("windows.slide")
_pick_best = Kernel("windows.pick_best")


def pool(cells: np.ndarray, reach: int) -> np.ndarray:
    """Means over the last two axes, under a triangular window that is mirrored at the border.

    The cost does not depend on ``reach``, the number of cells to each side.

    Examples
    --------
    >>> pool(np.array([[0, 0, 8, 0, 0]]), 1)
    array([[0., 2., 4., 2., 0.]], dtype=float32)
    """
    planes = as_stack(cells)
    rows, columns = (_mirrored(side, reach) for side in planes.shape[1:])
    means = np.empty_like(planes)
    _slide(planes, rows, columns, np.zeros((len(rows) + 3, len(columns) + 2)), means)
    return means.reshape(cells.shape)


def coverage(masks: np.ndarray) -> np.ndarray:
    """The share of each cell's pixels that are true, over the last two axes."""
    whole = whole_cells(masks, "edge").astype(np.uint8)
    lines = np.add.reduce([whole[..., y::CELL, :] for y in range(CELL)], dtype=np.uint8)
    counts = np.add.reduce([lines[..., x::CELL] for x in range(CELL)], dtype=np.uint8)
    return counts / np.float32(CELL * CELL)


def count_cells(planes: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """Images x channels x ramps x cells down x across: the mean climb between each two knots."""
    width, planes = planes.shape[3], padded(planes)
    shape = *planes.shape[:2], knots.shape[1] - 1, planes.shape[2] // CELL, planes.shape[3] // CELL
    counts = np.empty(math.prod(shape) + LANES, np.float32)[:-LANES].reshape(shape)
    _count_cells(planes, np.ascontiguousarray(knots), counts)
    return counts[..., : width // CELL]


def whole_cells(array: np.ndarray, mode: Literal["edge", "symmetric"]) -> np.ndarray:
    missing = [(0, 0)] * (array.ndim - 2) + [(0, -side % CELL) for side in array.shape[-2:]]
    return np.pad(array, missing, mode) if np.any(missing) else array


@lru_cache(256)
def _mirrored(size: int, reach: int) -> np.ndarray:
    return np.pad(np.arange(size, dtype=np.uint32), reach, "symmetric")


def best_classes(scores: np.ndarray) -> np.ndarray:
    """Each pixel's class number, from the scores of its cells and a rim of one more cell."""
    best = scores.argmax(0)
    pixels = np.empty([CELL * (side - 1) for side in best.shape], np.int32)
    _pick_best(np.ascontiguousarray(scores), best, pixels)
    return pixels[CELL // 2 : -CELL // 2, CELL // 2 : -CELL // 2]


def enlarge(values: np.ndarray) -> np.ndarray:
    """Each pixel's value, bilinear between the centres of its cells and a rim of one more cell."""
    shares = ((np.arange(CELL, dtype=np.float32) + 0.5) / CELL)[:, None]
    for _ in range(2):
        values = np.ascontiguousarray(values.T)
        between = values[:-1, None] + shares * np.diff(values, axis=0)[:, None]
        values = between.reshape(-1, values.shape[1])[CELL // 2 : -CELL // 2]
    return values
