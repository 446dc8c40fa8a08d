"""Greedy filter selection, by Liu and Wang's ratio or by a perceptron's error (thesis 1.3).

A criterion takes the indices of the chosen filters and of those left, and gives the error with
each of the latter added. Candidates are each one filter's histograms of every training image.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from ..base.arguments import check_choice
from ..errors import InputError
from ..filters import Filter
from ..images.threads import spread
from ..learning.neighbours import LEAST_ROWS, Distance, References
from .learners import steady, training_error
from .pruning import relative_inhomogeneity

#: For the ratio, the least relative gain worth a filter; for the perceptron, figure 1.6's epsilon.
TOLERANCES = {"ratio": 0.002, "perceptron": 0.01}
type Criterion = Callable[[list[int], list[int]], np.ndarray]
#: The mean ratio is taken over at most this many components, evenly spread.
PROBES = 2048
#: Distances in one block: four such blocks should stay in the processor's cache.
BLOCK = 1 << 16


class Step(NamedTuple):
    """A chosen filter, and the error of all those chosen so far."""

    filter: int
    error: float


def select_filters(
    candidates: Sequence[np.ndarray],
    codes: np.ndarray,
    criterion: Literal["ratio", "perceptron"],
    *,
    count: int | None = None,
    tolerance: float | None = None,
    weights: np.ndarray | None = None,
    distance: Distance = "chi2",
    seed: int = 0,
    threads: int = 1,
) -> list[Step]:
    """Choose at most ``count`` of the candidates, each one filter's histograms of every image."""
    check_choice("criterion", criterion, TOLERANCES)
    if not codes.any():
        raise InputError("selecting filters needs two or more classes, not one class")
    tolerance = TOLERANCES[criterion] if tolerance is None else tolerance
    by_ratio = criterion == "ratio"
    errors = (
        mean_ratio(candidates, codes, distance, threads)
        if by_ratio
        else perceptron_error(candidates, codes, seed, threads)
    )
    chosen: list[Step] = []
    with steady():
        for step in greedy_steps(errors, np.ones(len(candidates)) if weights is None else weights):
            if by_ratio and chosen and step.error >= (1 - tolerance) * chosen[-1].error:
                break
            chosen.append(step)
            if len(chosen) == count or (not by_ratio and step.error < tolerance):
                break
    return chosen


def greedy_steps(criterion: Criterion, weights: np.ndarray) -> Iterator[Step]:
    """Figure 1.6's loop: add the filter whose error, times its weight, is least, and repeat."""
    chosen: list[int] = []
    left = list(range(len(weights)))
    while left:
        errors = criterion(chosen, left)
        best = int(np.argmin(weights[left] * errors))
        chosen.append(left.pop(best))
        yield Step(chosen[-1], float(errors[best]))


def by_filter(rows: np.ndarray, n_bands: int, n_filters: int) -> list[np.ndarray]:
    """The columns that each filter gave, in every band."""
    unfolded = rows.reshape(len(rows), n_bands, n_filters, -1)
    return [unfolded[:, :, index].reshape(len(rows), -1) for index in range(n_filters)]


def prior_weights(
    prior: str | ArrayLike | None, filters: Sequence[Filter] | int
) -> np.ndarray | None:
    """The weights W of figure 1.6, by name or as given, for these filters or so many."""
    if prior is None:
        return None
    if isinstance(prior, str):
        check_choice("prior", prior, PRIORS)
        if isinstance(filters, int):
            raise InputError(f"the prior {prior!r} needs the filters themselves; pass filters=")
        return np.array([PRIORS[prior](one.kernel) for one in filters])
    weights, count = np.asarray(prior, float), filters if isinstance(filters, int) else len(filters)
    if weights.shape != (count,) or not (np.isfinite(weights) & (weights > 0)).all():
        raise InputError(f"a prior is a positive weight for each of the {count} filters")
    return weights


def _size_weight(kernel: np.ndarray) -> float:
    """A filter twice as wide must give an error lower by about a sixth."""
    return max(kernel.shape) ** 0.25


def _anisotropy_weight(kernel: np.ndarray) -> float:
    """A filter that is not a function of the radius alone must give a tenth of the error."""
    side = max(kernel.shape)
    square = np.pad(kernel, [((side - own) // 2,) * 2 for own in kernel.shape]).ravel()
    radii = ((np.indices((side, side)) - side // 2) ** 2).sum(0).ravel()
    _, firsts, rings = np.unique(radii, return_index=True, return_inverse=True)
    spread_in_rings = np.abs(square - square[firsts[rings]]).max()
    return 1 if spread_in_rings <= 1e-3 * np.abs(square).max() else 10


PRIORS = {"small": _size_weight, "rotation-invariant": _anisotropy_weight}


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
