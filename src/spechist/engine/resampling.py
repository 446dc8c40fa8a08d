"""Shrinking, pooling and warping of stacks of planes."""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .loader import Kernel
from .target import LANES, as_stack

type Shape = tuple[int, int]
#: Rows that are held between the two passes.
ROWS = 16
_bicubic, _bilinear = Kernel("resampling.warp_bicubic"), Kernel("resampling.warp_bilinear")


class Resampling(NamedTuple):
    """The non-zero bands of the two matrices of weights."""

    down: np.ndarray  # output rows x taps
    tops: np.ndarray  # the row that each one's first tap reads
    across: np.ndarray  # blocks of output columns x taps x LANES
    lefts: np.ndarray
    floor: np.ndarray  # values below it count as it


def resample(planes: np.ndarray, shape: Shape, *, floor: float = -np.inf) -> np.ndarray:
    """Average planes under overlapping tents, to a new size in the last two axes, as float32.

    Values below ``floor`` count as it.
    """
    *stack, height, width = planes.shape
    planes = as_stack(planes)
    if width < LANES:
        planes = np.pad(planes, [(0, 0), (0, 0), (0, LANES - width)])
    size = len(planes) * shape[0] * shape[1]
    out = np.empty(size + LANES, np.float32)[:size].reshape(-1, *shape)  # room for a last vector
    half = np.empty((ROWS, planes.shape[2]), np.float32)
    _kernel((height, width), shape, floor)(planes, half, out)
    return out.reshape(*stack, *shape)


def shrink_to(planes: np.ndarray, side: int) -> np.ndarray:
    """`resample` by the least whole factor that leaves no side longer than this."""
    step = -(-max(planes.shape[-2:]) // side)
    return resample(planes, (-(-planes.shape[-2] // step), -(-planes.shape[-1] // step)))


def resample_masks(masks: np.ndarray, shape: Shape) -> np.ndarray:
    """True where a mask is at least half as full as at its fullest, so none ends up empty."""
    shares = masks if masks.shape[1:] == shape else resample(masks, shape)
    return shares >= shares.max((1, 2), keepdims=True) / 2


def warp(planes: np.ndarray, matrix: np.ndarray, shape: Shape, *, cubic: bool = True) -> np.ndarray:
    """The planes at ``matrix @ (y, x, 1)`` for each pixel of new ones, bicubic or bilinear."""
    stack = as_stack(planes)
    out = np.empty((len(stack), *shape), np.float32)
    (_bicubic if cubic else _bilinear)(stack, np.ascontiguousarray(matrix, float), out)
    return out.reshape(*planes.shape[:-2], *shape)


@lru_cache(256)
def _kernel(source: Shape, target: Shape, floor: float) -> Kernel:
    down, tops = _tents(source[0], target[0], 1)
    across, lefts = _tents(source[1], target[1], LANES)
    table = Resampling(down[..., 0].copy(), tops, across, lefts, np.array([floor], np.float32))
    return Kernel("resampling.resample_planes", table)


def _tents(size: int, count: int, together: int) -> tuple[np.ndarray, np.ndarray]:
    """Weights (groups x taps x together) and first taps, for outputs that are summed together."""
    step, reach = size / count, max(size / count, 1)
    outputs = np.minimum(np.arange(-(-count // together) * together), count - 1)
    centres = ((outputs + 0.5) * step - 0.5).reshape(-1, 1, together)
    n_taps = min(size, math.ceil(2 * reach + (min(together, count) - 1) * step))
    firsts = np.clip(np.floor(centres[:, 0, 0] - reach) + 1, 0, size - n_taps)
    taps = firsts[:, None, None] + np.arange(n_taps)[:, None]
    weights = np.maximum(1 - np.abs(taps - centres) / reach, 0)
    return (weights / weights.sum(1, keepdims=True)).astype(np.float32), firsts.astype(np.int32)
