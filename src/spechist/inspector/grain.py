"""What a coarse surface hides from single cells: a long streak, and a smooth patch.

Any cell of grass or gravel may hold a bright line, or none. A scratch stands out by running
straight through ten cells, and a smear by leaving many side by side without detail. Both are
measured against the image's own grain, and reject only well past all that good parts showed.
"""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np

from ..engine import Bank
from ..engine.matching import PeakJob, cell_peaks
from ..engine.pyramid import reduce, smooth
from ..features.dense import CELL_OCTAVES
from ..images import luminance
from .cells import Cells

#: Streaks are sought this many octaves down, by ridge filters of this reach, width and number.
OCTAVES, REACH, SIGMA, ORIENTATIONS = 2, 10, 0.6, 24
#: A surface is coarse if its median cell has a streak of this share of the mean brightness.
COARSE = 0.025
#: A streak must be this many times the good parts' strongest.
STREAK_MARGIN = 1.35
#: As logarithms: how much smoother a patch must be than their smoothest, and than its own image.
PATCH_MARGIN, LEAST_PATCH = 0.4, 0.85
#: The evidence of twice the limit.
EVIDENCE = 5.0


class Grain(NamedTuple):
    coarseness: float
    #: On the first level's grid: bright streaks, dark streaks, and smoothness.
    marks: np.ndarray

    @staticmethod
    def of(pixels: np.ndarray, cells: Cells, threads: int = 1) -> Grain:
        judged = np.s_[:] if cells.judged is None else cells.judged
        grey = reduce(luminance(pixels[None]), OCTAVES)
        grey = grey / np.float32(np.abs(grey).mean() + 1e-30)
        [[peaks]] = cell_peaks([PeakJob(_ridges(), grey, CELL_OCTAVES - OCTAVES)], threads)
        streaks, roughness = peaks.max(1), smooth(cells.roughness())
        coarseness = float(np.median(streaks[:, judged]))
        smoothness = np.median(roughness[judged]) - roughness
        marks = np.array([*streaks / max(coarseness, COARSE), smoothness])
        marks[:, [0, -1]] = marks[:, :, [0, -1]] = 0  # where the border's mirror image doubles them
        return Grain(coarseness, marks)

    def summary(self, cells: Cells) -> np.ndarray:
        """What a good part keeps: its coarseness, and the strongest of each kind of mark."""
        return np.array([self.coarseness, *map(cells.highest, self.marks)], np.float32)

    def evidence(self, limits: np.ndarray) -> np.ndarray:
        """For each kind of mark. It is 0 at the limit."""
        return EVIDENCE * (self.marks / limits[:, None, None] - 1)


def grain_limits(summaries: Sequence[np.ndarray]) -> np.ndarray | None:
    """The marks past which a part is rejected, or None unless most good parts are coarse."""
    if 2 * sum(own[0] >= COARSE for own in summaries) <= len(summaries):
        return None
    _, bright, dark, smoothest = np.max(summaries, 0)
    streaks = STREAK_MARGIN * np.maximum([bright, dark], 1)
    return np.array([*streaks, max(smoothest + PATCH_MARGIN, LEAST_PATCH)], np.float32)


@cache
def _ridges() -> Bank:
    """Even along their length, where a Gaussian's ends would count for little."""
    y, x = np.mgrid[-REACH : REACH + 1, -REACH : REACH + 1]
    disc, kernels = np.clip(REACH + 0.5 - np.hypot(x, y), 0, 1), []
    for angle in np.arange(ORIENTATIONS) * np.pi / ORIENTATIONS:
        squares = ((y * np.cos(angle) - x * np.sin(angle)) / SIGMA) ** 2
        window = disc * np.exp(-squares / 2)
        kernel = window * (np.average(squares, weights=window) - squares)
        kernels.append(kernel / np.abs(kernel).sum())
    return Bank(kernels)
