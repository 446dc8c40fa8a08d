"""Orientation-free derivatives of float32 planes, at their pixels or ready to be pooled.

Both functions use the gradient and the Hessian's eigenvalues, high and low, from 3 x 3 filters over
the last two axes, and put their channels first.
"""

from typing import NamedTuple

import numpy as np

from .loader import Kernel
from .target import LANES, aligned, as_stack, padded_width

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


def points(planes: np.ndarray, step: int = 1) -> np.ndarray:
    """`POINT_CHANNELS` at every ``step``-th pixel. The derivatives are signed square roots."""
    stack, count = as_stack(planes), len(POINT_CHANNELS)
    out = np.empty((count, *stack[:, ::step, ::step].shape), np.float32)
    _points(stack, step, (_lines(stack), aligned((count, padded_width(stack.shape[2])))), out)
    return out.reshape(count, *planes.shape[:-2], *out.shape[2:])


def moments(planes: np.ndarray) -> np.ndarray:
    """The planes of `Moments`, one step of `pyramid.reduce` further up."""
    stack, count = as_stack(planes), len(Moments._fields)
    out = np.empty((count, *stack[:, ::2, ::2].shape), np.float32)
    ring = aligned((5, count, padded_width(stack.shape[2]) + LANES))
    _moments(stack, (_lines(stack), ring, np.empty(stack.shape[2] + 4, np.float32)), out)
    return out.reshape(count, *planes.shape[:-2], *out.shape[2:])


def _lines(stack: np.ndarray) -> np.ndarray:
    return np.zeros((4, padded_width(stack.shape[2]) + LANES), np.float32)
