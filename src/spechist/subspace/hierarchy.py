"""Hierarchical learning (section 2.3.2): search, expand the basis, search again."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any, NamedTuple

import numpy as np

from .grassmann import distance
from .performance import Objective
from .solvers import Position, Solver


class Level(NamedTuple):
    """The data at one size."""

    rows: np.ndarray
    #: A, with A A^T = I, which made the rows from those of the level above; None at level 0.
    #: An array, a sparse array or a linear operator.
    shrinkage: Any = None
    #: Whether A kept the rows' whole span, so that the level above has nothing to add.
    lossless: bool = False


@dataclass(frozen=True)
class History:
    """The search at one level. Each array has an entry for the start and for each iteration."""

    level: int
    size: int
    performance: np.ndarray
    recognition_rate: np.ndarray
    distance: np.ndarray  # from the level's starting subspace
    stop: str  # "target", "max_iter", "converged" or "skipped"

    @property
    def n_iter(self) -> int:
        return len(self.performance) - 1


def learn(
    objective: Objective,
    levels: Sequence[Level],
    start: np.ndarray,
    solver: Solver,
    max_iter: int,
    target: float = np.inf,
) -> tuple[np.ndarray, list[History]]:
    """Maximise an objective, from the lowest level up.

    Parameters
    ----------
    objective : callable
        From the projected rows to a `Score`.
    levels : sequence of Level
        Level 0 first.
    start : ndarray
        An orthonormal basis at the last level, one vector a column.
    solver : callable
        `quasi_newton` or an `Annealing`.
    max_iter : int
        Iterations at each level.
    target : float
        The value that is good enough: the levels above the one that reaches it are skipped.

    Returns
    -------
    basis : ndarray
        At level 0.
    histories : list of History
        The lowest level first.

    Examples
    --------
    The direction of most variance:

    >>> from spechist.subspace.performance import Score
    >>> from spechist.subspace.solvers import quasi_newton
    >>> def variance(points):
    ...     return Score((points**2).sum(), 2 * points)
    >>> rows = np.diag([3.0, 2.0, 1.0])
    >>> basis, _ = learn(variance, [Level(rows)], np.full((3, 1), 3**-0.5), quasi_newton, 50)
    >>> abs(basis).ravel().round(3)
    array([1., 0., 0.])
    """
    basis, histories, settled = start, [], False
    for number, level in reversed(list(enumerate(levels))):
        start_here = Position(objective, level.rows, basis)
        basis, trace = _search(start_here, solver, 0 if settled else max_iter, target)
        reached = trace[0, -1] >= target
        ended = "target" if reached else "max_iter" if len(trace[0]) > max_iter else "converged"
        stop = "skipped" if settled else ended
        histories.append(History(number, len(basis), trace[0], trace[1], trace[2], stop))
        settled = reached or level.lossless
        if level.shrinkage is not None:
            basis = (level.shrinkage.T @ basis).astype(level.rows.dtype)
    return basis, histories


def _search(
    start: Position, solver: Solver, max_iter: int, target: float
) -> tuple[np.ndarray, np.ndarray]:
    """The last basis, and the value, rate and distance (3 x steps) on the way to it."""
    trace = []
    for here in chain([start], islice(solver(start), max_iter)):
        trace.append((here.score.value, here.score.rate, distance(start.basis, here.basis)))
        if here.score.value >= target:
            break
    return here.basis, np.transpose(trace)
