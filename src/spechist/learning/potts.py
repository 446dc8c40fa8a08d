"""From each cell's costs to regions with smooth borders, at the resolution of the pixels.

Labels follow a Potts model, solved by a few mean-field steps under shrinking windows: the wide
ones remove specks, and the narrow ones let borders settle on the evidence.
"""

from typing import NamedTuple

import numpy as np

from ..engine.windows import pool
from .calibration import softmax
from .discriminant import UNLIKELY

#: What unanimous neighbours weigh against an unlikely class's cost.
COHESION = 1.5
#: Inverse temperatures of the first guess and of the steps.
FIRST_SHARPNESS, SHARPNESS = 20, 8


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
            scores = SHARPNESS * (nearby + COHESION * pool(softmax(scores, 0, np.float32), reach))
        return scores


#: For regions of about 100 pixels across and more, and for those of 40.
BROAD, MEDIUM = Smoothing(9, (8, 6, 4, 3), 2), Smoothing(4, (4, 3, 2), 1)
