"""From each cell's costs to regions with smooth borders, at the resolution of the pixels.

Labels follow a Potts model, solved by a few mean-field steps under shrinking windows: the wide
ones remove specks, and the narrow ones let borders settle on the evidence.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..native import Kernel
from .discriminant import UNLIKELY
from .windows import CELL, pool

#: What unanimous neighbours weigh against an unlikely class's cost.
COHESION = 1.5
#: Inverse temperatures of the first guess and of the steps.
FIRST_SHARPNESS, SHARPNESS = 20, 8

_pick_best = Kernel("windows.pick_best")


class Smoothing(NamedTuple):
    """How far windows reach, in cells. Regions narrower than the first one tend to vanish."""

    first: int  # of the first guess
    steps: tuple[int, ...]  # of the neighbours' vote at each step
    evidence: int  # of the costs that the vote is weighed against

    @property
    def reach(self) -> int:
        """No cost further than this many cells away changes a pixel."""
        return self.first + sum(self.steps) + 1

    @property
    def doubled(self) -> Smoothing:
        return Smoothing(2 * self.first, tuple(2 * step for step in self.steps), self.evidence)

    def settle(self, costs: np.ndarray) -> np.ndarray:
        """Scores, classes x rows x columns, whose largest is each cell's class."""
        evidence = costs * np.float32(-1 / UNLIKELY)
        scores, nearby = FIRST_SHARPNESS * pool(evidence, self.first), pool(evidence, self.evidence)
        for reach in self.steps:
            scores = SHARPNESS * (nearby + COHESION * pool(_softmax(scores), reach))
        return scores


#: For regions of about 100 pixels across and more, for those of 40, and for smaller ones.
BROAD, MEDIUM = Smoothing(9, (8, 6, 4, 3), 2), Smoothing(4, (4, 3, 2), 1)
FINE = Smoothing(0, (1,), 0)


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
