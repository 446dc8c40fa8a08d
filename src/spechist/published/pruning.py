"""Relative inhomogeneity, and the pruning of components by it (Liu and Wang, section 3)."""

from collections.abc import Iterator
from itertools import islice, takewhile

import numpy as np

from ..learning.neighbours import Distance, References


def relative_inhomogeneity(within: np.ndarray, between: np.ndarray) -> np.ndarray:
    """The least distance within a component's class over the least to another class.

    It is infinite for a class's only component, and otherwise 0 where there is only one class.
    """
    with np.errstate(invalid="ignore"):  # what matches both sides exactly has a ratio of 1
        return np.where(np.isinf(within), np.inf, (within + 1e-12) / (between + 1e-12))


class Neighbours:
    """Finds a component's nearest other components, of its own class and of the others."""

    def __init__(self, rows: np.ndarray, codes: np.ndarray, distance: Distance) -> None:
        self.rows, self.codes = rows, codes
        self.references = References(rows, distance)
        self.pruned = np.zeros(len(rows), bool)

    def of(self, indices: np.ndarray, threads: int = 1) -> tuple[np.ndarray, np.ndarray]:
        """Their indices (components x 2), and each component's `relative_inhomogeneity`."""

        def nearest(distances: np.ndarray, block: slice) -> np.ndarray:
            own, lines = indices[block], np.arange(len(distances))
            distances[lines, own] = np.inf
            np.copyto(distances, np.inf, where=self.pruned)
            same = self.codes[own, None] == self.codes
            sides = np.where(same, distances, np.inf), np.where(same, np.inf, distances)
            picks = [side.argmin(1) for side in sides]
            least = [side[lines, pick] for side, pick in zip(sides, picks, strict=True)]
            return np.column_stack([*picks, *least])

        found = self.references.reduce(self.rows[indices], nearest, threads)
        return found[:, :2].astype(int), relative_inhomogeneity(found[:, 2], found[:, 3])


def pruning_order(
    rows: np.ndarray, codes: np.ndarray, distance: Distance, threads: int = 1
) -> Iterator[tuple[int, float]]:
    """The most redundant component and its ratio, again and again, until each class has one."""
    neighbours = Neighbours(rows, codes, distance)
    nearest, ratios = neighbours.of(np.arange(len(rows)), threads)
    while np.isfinite(ratios[index := int(ratios.argmin())]):
        yield index, float(ratios[index])
        neighbours.pruned[index], ratios[index], nearest[index] = True, np.inf, -1
        bereft = np.flatnonzero((nearest[:, 0] == index) | (nearest[:, 1] == index))
        if len(bereft):
            nearest[bereft], ratios[bereft] = neighbours.of(bereft, threads)


def prune(
    rows: np.ndarray,
    codes: np.ndarray,
    distance: Distance,
    count: int | None,
    threshold: float | None,
    threads: int = 1,
) -> np.ndarray:
    """The components left when ``count`` remain or the least ratio is above ``threshold``."""
    if count is None and threshold is None:
        return np.arange(len(rows))
    order = pruning_order(rows, codes, distance, threads)
    steps = takewhile(lambda step: threshold is None or step[1] <= threshold, order)
    pruned = [index for index, _ in islice(steps, max(0, len(rows) - (count or 0)))]
    return np.delete(np.arange(len(rows)), pruned)
