"""Orientation-free derivatives of one float32 plane, at its pixels or ready to be pooled.

Both functions use the gradient and the Hessian's eigenvalues, high and low, from 3 x 3 filters.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .loader import Kernel
from .target import LANES, aligned, padded_width

POINT_CHANNELS = "value", "gradient", "high", "low"
_points, _moments = Kernel("invariants.points"), Kernel("invariants.moments")


class Moments(NamedTuple):
    """The planes of `moments`, in order."""

    value: np.ndarray
    square: np.ndarray
    gradient: np.ndarray
    gradient_value: np.ndarray  # their product
    valley: np.ndarray  # the high eigenvalue, where it is positive
    ridge: np.ndarray  # minus the low one, where that is positive
    pit: np.ndarray  # the low one, where it is positive
    peak: np.ndarray  # minus the high one, where that is positive
    edge_cosine: np.ndarray  # the gradient's length, times the cosine of twice its angle
    edge_sine: np.ndarray
    line_cosine: np.ndarray  # the same of the Hessian
    line_sine: np.ndarray


def points(plane: np.ndarray, step: int = 1) -> np.ndarray:
    """`POINT_CHANNELS` at every ``step``-th pixel. The derivatives are signed square roots."""
    plane = np.ascontiguousarray(plane, np.float32)
    out = np.empty((len(POINT_CHANNELS), *plane[::step, ::step].shape), np.float32)
    _points(plane, step, _lines(plane), aligned((len(out), padded_width(plane.shape[1]))), out)
    return out


def moments(plane: np.ndarray) -> np.ndarray:
    """The planes of `Moments`, one step of `pyramid.reduce` further up."""
    plane, count = np.ascontiguousarray(plane, np.float32), len(Moments._fields)
    out = np.empty((count, *plane[::2, ::2].shape), np.float32)
    ring = aligned((5, count, padded_width(plane.shape[1]) + LANES))
    _moments(plane, _lines(plane), ring, np.empty(plane.shape[1] + 4, np.float32), out)
    return out


def _lines(plane: np.ndarray) -> np.ndarray:
    return np.zeros((4, padded_width(plane.shape[1]) + LANES), np.float32)
