"""The errors by which filters are selected.

A criterion takes the indices of the chosen filters and of those left, and gives the error with
each of the latter added. Candidates are each one filter's histograms of every training image.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np

from ..errors import InputError
from ..images.threads import spread
from ..learning.neighbours import LEAST_ROWS, Distance, References
from .learners import training_error
from .pruning import relative_inhomogeneity

Criterion: TypeAlias = Callable[[list[int], list[int]], np.ndarray]

#: The mean ratio is taken over at most this many components, evenly spread.
PROBES = 2048
#: Distances in one block: four such blocks should stay in the processor's cache.
BLOCK = 1 << 16


def perceptron_error(
    candidates: Sequence[np.ndarray], codes: np.ndarray, seed: int, threads: int = 1
) -> Criterion:
    """The training error of a perceptron (thesis figure 1.6)."""

    def errors(chosen: list[int], left: list[int]) -> np.ndarray:
        def error(index: int) -> float:
            return training_error(np.hstack([candidates[i] for i in (*chosen, index)]), codes, seed)

        return np.array(spread(error, left, threads))

    return errors


def mean_ratio(
    candidates: Sequence[np.ndarray], codes: np.ndarray, distance: Distance, threads: int = 1
) -> Criterion:
    """Liu and Wang's average within-class to between-class ratio.

    Distances add over filters, so those of the chosen ones are computed once a round.
    """
    accompanied = np.flatnonzero(np.bincount(codes)[codes] > 1)
    if not len(accompanied):
        raise InputError("selecting filters by their ratio needs a class with two or more samples")
    probes = accompanied[:: -(-len(accompanied) // PROBES)]
    size = max(LEAST_ROWS, BLOCK // len(codes))
    blocks = np.split(probes, range(size, len(probes), size))
    references = [References(rows, distance) for rows in candidates]

    def summed_ratios(block: np.ndarray, chosen: list[int], left: list[int]) -> np.ndarray:
        def distances(index: int) -> np.ndarray:
            return references[index].distances(candidates[index][block])

        so_far = sum(map(distances, chosen), np.zeros((len(block), len(codes)), np.float32))
        so_far[np.arange(len(block)), block] = np.inf
        same = codes[block, None] == codes
        sides = np.where(same, so_far, np.inf), np.where(same, np.inf, so_far)
        least = np.array([[(own + side).min(1) for side in sides] for own in map(distances, left)])
        return relative_inhomogeneity(least[:, 0], least[:, 1]).sum(1, float)

    def errors(chosen: list[int], left: list[int]) -> np.ndarray:
        sums = spread(lambda block: summed_ratios(block, chosen, left), blocks, threads)
        return np.sum(sums, 0) / len(probes)

    return errors
