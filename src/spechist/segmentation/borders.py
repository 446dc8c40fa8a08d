"""From each cell's costs to regions with smooth borders, at the resolution of the pixels.

Labels follow a Potts model, solved by a few mean-field steps under shrinking windows: the wide
ones remove specks, and the narrow ones let borders settle on the evidence.
"""

from __future__ import annotations

import numpy as np

from ..native import Kernel
from .discriminant import WORST
from .windows import CELL, pool

#: The reach in cells of the first guess, and then of the neighbours' vote at each step.
FIRST_REACH, STEPS = 9, (8, 6, 4, 3)
EVIDENCE_REACH = 2
#: What unanimous neighbours weigh against the worst cost.
COHESION = 1.5
#: Inverse temperatures of the first guess and of the steps.
FIRST_SHARPNESS, SHARPNESS = 20, 8
#: No cost further than this many cells away changes a pixel.
REACH = FIRST_REACH + sum(STEPS) + 1

_pick_best = Kernel("windows.pick_best")


def settle(costs: np.ndarray) -> np.ndarray:
    """Scores, classes x rows x columns, whose largest is each cell's class."""
    evidence = costs * np.float32(-1 / WORST)
    beliefs = _softmax(FIRST_SHARPNESS * pool(evidence, FIRST_REACH))
    nearby = pool(evidence, EVIDENCE_REACH)
    for reach in STEPS[:-1]:
        beliefs = _softmax(SHARPNESS * (nearby + COHESION * pool(beliefs, reach)))
    return nearby + COHESION * pool(beliefs, STEPS[-1])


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


def _softmax(scores: np.ndarray) -> np.ndarray:
    powers = np.exp(scores - scores.max(0))
    return powers / powers.sum(0)
