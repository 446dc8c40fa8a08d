"""Two searches for the subspace that maximises an objective."""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from .grassmann import geodesic, retraction, tangent
from .performance import Objective, Score

#: The length of a step, in radians, while nothing is known of the curvature.
FIRST_STEP = 0.1
#: A gradient shorter than this is rounding error.
FLAT = 1e-9
MEMORY = 8
BACKTRACKS = 6


@dataclass(frozen=True)
class Position:
    """A basis, and how well the rows that it projects score."""

    objective: Objective
    rows: np.ndarray
    basis: np.ndarray

    @cached_property
    def score(self) -> Score:
        return self.objective(self.rows @ self.basis)

    @cached_property
    def gradient(self) -> np.ndarray:
        """Equation 2.5 as a tangent vector, by the chain rule in O(N n d)."""
        return tangent(self.basis, (self.score.slope.T @ self.rows).T)

    def at(self, basis: np.ndarray) -> Position:
        return Position(self.objective, self.rows, basis)


#: Yields the position after each iteration, for as long as it is asked and can go on.
type Solver = Callable[[Position], Iterator[Position]]


class Secant(NamedTuple):
    step: np.ndarray
    change: np.ndarray  # by how much the gradient fell
    curvature: float  # their inner product


def quasi_newton(here: Position, stiff: float = np.inf) -> Iterator[Position]:
    """Limited-memory BFGS on the manifold. It ends where no step along the gradient gains.

    Steps are damped along features whose variance passes ``stiff``, such as the lighting of a
    face. F bends so sharply there that it would otherwise keep every step short.
    """
    variances = np.einsum("ij,ij->j", here.rows, here.rows) / len(here.rows)
    damping = 1 / (1 + variances[:, None] / stiff)
    secants: deque[Secant] = deque(maxlen=MEMORY)
    while np.linalg.norm(here.gradient) > FLAT:
        direction = _newton_step(here.gradient, secants, damping)
        there = _backtrack(here, tangent(here.basis, direction))
        if there is None:
            if not secants:
                return
            secants.clear()  # F has a crease wherever a neighbour changes
            continue
        step, change = there.basis - here.basis, here.gradient - there.gradient
        if (curvature := float(np.vdot(step, change))) > FLAT**2:
            secants.append(Secant(step, change, curvature))
        yield (here := there)


def _newton_step(gradient: np.ndarray, secants: deque[Secant], damping: np.ndarray) -> np.ndarray:
    """The gradient times the inverse Hessian that the secants imply (the two-loop recursion)."""
    if not secants:
        damped = damping * gradient
        return FIRST_STEP / float(np.linalg.norm(damped)) * damped
    result, weights = gradient.copy(), []
    for step, change, curvature in reversed(secants):
        weights.append(np.vdot(step, result) / curvature)
        result -= weights[-1] * change
    _, change, curvature = secants[-1]
    result *= damping * (curvature / float(np.vdot(change, damping * change)))
    for step, change, curvature in secants:
        result += (weights.pop() - np.vdot(change, result) / curvature) * step
    return result


def _backtrack(here: Position, step: np.ndarray) -> Position | None:
    step = step / max(1, float(np.linalg.norm(step)))
    for attempt in range(BACKTRACKS):
        there = here.at(retraction(here.basis, 0.3**attempt * step))
        if there.score.value > here.score.value:
            return there
    return None


@dataclass(frozen=True)
class Annealing:
    """The published search: noisy gradient steps, Metropolis acceptance and a falling temperature.

    A proposal is ``step * gradient + sqrt(2 * step * temperature) * noise``. The step grows after
    an acceptance and shrinks after a refusal.

    Parameters
    ----------
    random : numpy.random.Generator
    heat : float
        The first temperature times the manifold's dimension, which is about twice what the
        noise costs in F at equilibrium.
    cooling : float
        The temperature's factor at each iteration.
    """

    random: np.random.Generator
    heat: float
    cooling: float

    def __call__(self, here: Position) -> Iterator[Position]:
        n, d = here.basis.shape
        temperature, step = self.heat / max(1, d * (n - d)), 1.0
        while n > d:
            noise = tangent(here.basis, self.random.standard_normal((n, d), here.basis.dtype))
            move = step * here.gradient + (2 * step * temperature) ** 0.5 * noise
            there = here.at(geodesic(here.basis, move))
            # A loss is accepted with probability exp(-loss / temperature).
            if here.score.value - there.score.value < temperature * self.random.exponential():
                here, step = there, min(1.1 * step, 100)
            else:
                step = max(0.7 * step, 1e-4)
            temperature *= self.cooling
            yield here
