"""Steps up and down a Gaussian pyramid, on the last two axes of float32 planes.

Pixel ``i`` of a level lies on pixel ``2 * i`` of the one below, so a side of ``n`` halves to
``ceil(n / 2)``. The filter is the binomial 1 4 6 4 1, mirrored about the edge pixels.
"""

from collections.abc import Sequence

import numpy as np

from .loader import Kernel
from .target import as_stack

_smooth, _expand = Kernel("pyramid.smooth"), Kernel("pyramid.expand")
_sample = Kernel("pyramid.sample")


def smooth(planes: np.ndarray) -> np.ndarray:
    """Blurred by a standard deviation of one pixel."""
    return _smoothed(planes, 1)


def reduce(planes: np.ndarray, octaves: int = 1) -> np.ndarray:
    """Smoothed and halved, once for each octave.

    Examples
    --------
    >>> reduce(np.array([[0, 0, 0, 0, 16, 0, 0, 0, 0]]))
    array([[0., 1., 6., 1., 0.]], dtype=float32)
    """
    for _ in range(octaves):
        planes = _smoothed(planes, 2)
    return planes


def expand(
    planes: np.ndarray,
    octaves: int,
    shape: tuple[int, int],
    top: int = 0,
    out: np.ndarray | None = None,
) -> np.ndarray:
    """Bilinear values some octaves further down: ``shape`` of them, from the row ``top`` on.

    Examples
    --------
    >>> expand(np.array([[0, 4]]), 2, (1, 6))
    array([[0., 1., 2., 3., 4., 4.]], dtype=float32)
    """
    stack = as_stack(planes)
    if top + shape[0] > stack.shape[1] << octaves or -(-shape[1] >> octaves) != stack.shape[2]:
        raise ValueError(f"{planes.shape} does not enlarge to {shape} in {octaves} octaves")
    if out is None:
        out = np.empty((*planes.shape[:-2], *shape), np.float32)
    lines = np.empty((2, (stack.shape[2] << octaves) + 1), np.float32)
    _expand(stack, octaves, top, lines, out.reshape(len(stack), *shape))
    return out


def sample(stacks: Sequence[tuple[int, np.ndarray]], places: np.ndarray) -> np.ndarray:
    """Places x planes: what `expand` gives at places (row, column), for (octaves, planes) pairs."""
    stacks = [(octaves, as_stack(planes)) for octaves, planes in stacks]
    places, first = np.ascontiguousarray(places, np.int64), 0
    least, most = places.min(initial=0), np.array([axis.max(initial=0) for axis in places.T])
    out = np.empty((len(places), sum(len(planes) for _, planes in stacks)), np.float32)
    for octaves, planes in stacks:
        if least < 0 or (most >> octaves >= planes.shape[1:]).any():
            raise ValueError(f"places outside planes of {planes.shape}")
        _sample(planes, octaves, places, first, out)
        first += len(planes)
    return out


def _smoothed(planes: np.ndarray, step: int) -> np.ndarray:
    stack = as_stack(planes)
    height, width = (-(-side // step) for side in stack.shape[1:])
    out = np.empty((len(stack), height, width), np.float32)
    _smooth(stack, step, np.empty(stack.shape[2] + 4, np.float32), out)
    return out.reshape(*planes.shape[:-2], height, width)
