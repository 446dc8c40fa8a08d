"""The rule that gives each pixel a class."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np

from ...engine.windows import best_classes, coverage
from ...images.raster import Block
from ...learning.discriminant import EXCLUDED, Discriminant
from ...learning.potts import Smoothing


@dataclass(frozen=True)
class Labeller:
    """A `stages.Rule`. Scribbled pixels keep their class, and pull their surroundings along."""

    discriminant: Discriminant
    smoothing: Smoothing
    values: np.ndarray  # what the result holds for each class
    #: Whether transparent pixels are 0 in the result, or take the class of their surroundings.
    blanks: bool
    marks: Mapping[Block, np.ndarray] = field(default_factory=dict)  # class numbers from 1, or 0

    @property
    def reach(self) -> int:
        return self.smoothing.reach

    @property
    def nothing(self) -> np.ndarray:
        return np.zeros(len(self.values), np.uint8)

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def measure(self, cells: np.ndarray) -> np.ndarray:
        return self.discriminant.costs(cells)

    def amend(self, block: Block, evidence: np.ndarray) -> np.ndarray:
        if block not in self.marks:
            return evidence
        return pinned(evidence, seeds_in(self.marks[block]))

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        return self.smoothing.settle(evidence)

    def pixels(self, block: Block, scores: np.ndarray, opaque: np.ndarray | None) -> np.ndarray:
        codes = best_classes(scores)[: block.shape[0], : block.shape[1]]
        if block in self.marks:
            np.subtract(self.marks[block], 1, out=codes, where=self.marks[block] > 0)
        labels = self.values.take(codes)
        if self.blanks and opaque is not None:
            labels[~opaque] = 0
        return labels


def seeds_in(marks: np.ndarray) -> dict[int, np.ndarray]:
    """For each scribbled class's code, which cells hold any of its pixels."""
    numbers = np.flatnonzero(np.bincount(marks[marks > 0]))
    return {int(number) - 1: coverage(marks == number) > 0 for number in numbers}


def pinned(costs: np.ndarray, seeds: Mapping[int, np.ndarray]) -> np.ndarray:
    """The costs, but that a scribbled cell allows only the classes scribbled in it."""
    costs = costs.copy()
    for cells in seeds.values():
        costs[:, cells] = EXCLUDED
    for code, cells in seeds.items():
        costs[code, cells] = 0
    return costs
