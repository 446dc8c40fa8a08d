"""The arithmetic of a perceptron with one layer of rectified units."""

from typing import NamedTuple

import numpy as np

from .loader import Kernel
from .target import LANES, aligned

#: The number of hidden units is a multiple of this, which fills whole vectors on any processor.
UNIT_STEP = 32
#: Places that are scored at a time, so that their features stay in the first cache.
CHUNK = 64
_score, _train = Kernel("network.score"), Kernel("network.train")


class Layers(NamedTuple):
    """A perceptron's parameters, in float32."""

    hidden: np.ndarray  # (features + 1) x units; the last row is the biases
    output: np.ndarray  # classes x units
    biases: np.ndarray  # classes


class Course(NamedTuple):
    """All that is drawn or scheduled for a training."""

    rows: np.ndarray  # float32: examples x features
    codes: np.ndarray  # int64: each example's class
    picks: np.ndarray  # int64: steps x the examples of each
    noise: np.ndarray  # float32: rows to add to examples
    offsets: np.ndarray  # int64: the first of those rows at each step
    rates: np.ndarray  # float32: Adam's step size at each step, corrected for its moments' bias
    shrinks: np.ndarray  # float32: the share by which the weights decay at each step


class _Work(NamedTuple):
    inputs: np.ndarray
    hidden: np.ndarray
    scores: np.ndarray


def score(layers: Layers, planes: np.ndarray) -> np.ndarray:
    """Features x any axes to the classes' logits x those axes."""
    (n_inputs, n_units), n_classes = layers.hidden.shape, len(layers.biases)
    if len(planes) != n_inputs - 1 or n_units % UNIT_STEP:
        raise ValueError(f"{len(planes)} features do not fit a layer of {layers.hidden.shape}")
    work = _Work(*(aligned((size, CHUNK)) for size in (n_inputs, n_units, n_classes)))
    work.inputs[:] = 1
    flat = np.ascontiguousarray(planes, np.float32).reshape(len(planes), -1)
    out = np.empty((n_classes, flat.shape[1]), np.float32)
    _score(layers, flat, work, out)
    return out.reshape(n_classes, *planes.shape[1:])


def train(start: Layers, course: Course) -> Layers:
    """The layers after every step of the course."""
    (n_inputs, n_units), batch = start.hidden.shape, course.picks.shape[1]
    n_classes, size = len(start.biases), sum(part.size for part in start)
    state = aligned((5, size + -size % LANES))
    state[:] = 0
    layers, slopes, _, _, decays = (_views(row, start) for row in state)
    for view, values in zip(layers, start, strict=True):
        view[:] = values
    decays.hidden[:-1] = decays.output[:] = 1
    scores = aligned((batch + LANES, n_classes))[:batch]
    work = _Work(aligned((batch, n_inputs)), aligned((batch, n_units)), scores)
    work.inputs[:] = 1
    _train(course, layers, slopes, work, state)
    return Layers(*(view.copy() for view in layers))


def _views(flat: np.ndarray, like: Layers) -> Layers:
    parts = np.split(flat, np.cumsum([part.size for part in like]))
    return Layers(*(part.reshape(own.shape) for part, own in zip(parts, like, strict=False)))
