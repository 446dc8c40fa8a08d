"""The performance function F (equations 2.1 to 2.4) and its derivative."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..engine.neighbours import Roles, nearest

#: Each query is scored in this many panels at most.
PANELS_ASKED = 4


class Score(NamedTuple):
    """What an objective says of some projected points."""

    value: float
    slope: np.ndarray  # the value's derivative by each coordinate of each point
    rate: float = np.nan  # the recognition rate, where there is one


#: Takes ``rows @ basis``. Expanding a basis leaves those points as they were, so every such
#: function is in the family of section 2.5 and can be learned hierarchically.
type Objective = Callable[[np.ndarray], Score]


@dataclass(frozen=True)
class Performance:
    """F: the mean over the queries of h(rho - 1), a smoothed nearest-neighbour recognition rate.

    rho is the distance to the nearest other class over the distance to the own class plus
    ``epsilon``, and h(x) = 1 / (1 + exp(-2 beta x)).
    """

    roles: Roles
    beta: float
    epsilon: float
    threads: int = 1

    def __call__(self, points: np.ndarray) -> Score:
        queries = self.roles.queries
        neighbours = nearest(points, self.roles, self.threads)
        offsets = points[queries] - points[neighbours]  # (same, other) x queries x d
        same, other = lengths = np.sqrt(np.einsum("nqd,nqd->nq", offsets, offsets, dtype=float))
        rho = other / (same + self.epsilon)
        h = 0.5 + 0.5 * np.tanh(self.beta * (rho - 1))

        by_other = 2 * self.beta / len(queries) * h * (1 - h) / (same + self.epsilon)
        by_length = np.array([-rho * by_other, by_other])
        by_offset = offsets * (by_length / np.where(lengths > 0, lengths, np.inf))[..., None]
        slope = _scatter(-by_offset, neighbours, len(points))
        slope[queries] += by_offset[0] + by_offset[1]
        rate = np.count_nonzero(same < other) / len(queries)
        return Score(float(h.mean()), slope.astype(points.dtype), rate)


@dataclass(frozen=True)
class Panels:
    """The mean of F over panels, among which the references are dealt.

    A query's one nearest neighbour can be won by a direction that fits only that pair. Its
    nearest in each of several panels cannot, so the subspace holds better on unseen rows.
    """

    parts: tuple[tuple[np.ndarray, Performance], ...]  # each with its points, references first

    @staticmethod
    def of(whole: Performance, count: int) -> Objective:
        if count == 1:
            return whole
        classes, queries, n_references = whole.roles
        panels = np.arange(len(classes)) % count  # rows are in order of class
        parts = []
        for panel in range(count):
            members = np.flatnonzero(panels[:n_references] == panel)
            asked = queries[(np.arange(len(queries)) - panel) % count < PANELS_ASKED]
            points = np.append(members, np.setdiff1d(asked, members))
            roles = Roles(classes[points], np.flatnonzero(np.isin(points, asked)), len(members))
            parts.append((points, replace(whole, roles=roles)))
        return Panels(tuple(parts))

    def __call__(self, points: np.ndarray) -> Score:
        scores, slope = [], np.zeros_like(points)
        for own, performance in self.parts:
            score = performance(points[own])
            slope[own] += score.slope
            scores.append((score.value, score.rate))
        value, rate = np.mean(scores, 0).tolist()
        return Score(value, slope / len(self.parts), rate)


def _scatter(vectors: np.ndarray, places: np.ndarray, n_places: int) -> np.ndarray:
    """The sum of the vectors that fall on each place."""
    d = vectors.shape[-1]
    cells = places[..., None] * d + np.arange(d)
    return np.bincount(cells.ravel(), vectors.ravel(), n_places * d).reshape(n_places, d)
