"""A model trained by a published method, as plain arrays.

Its decider gives a score for every class, and the highest wins.
"""

from dataclasses import dataclass
from functools import cached_property
from math import isqrt

import numpy as np

from ..base.arguments import check_choice
from ..base.prediction import Prediction
from ..base.records import check_arrays
from ..errors import InputError
from ..features.histogram import Representation
from ..filters import Filter
from ..images import Batch, Domain
from ..learning.calibration import softmax
from ..learning.neighbours import Distance, References
from ..learning.perceptron import Perceptrons
from .options import METHODS
from .pixels import Pixels

#: A class twice as far away as another is 2 to this power times less probable.
FALL_OFF = 8


@dataclass(frozen=True, eq=False)
class PublishedModel:
    """Features, and what decides on them. Its probabilities rank the classes, uncalibrated."""

    TAG = "published"

    method: str
    classes: np.ndarray
    features: Representation | Pixels
    decider: Components | Perceptrons | Machines | Projected

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        expected = self.features.n_features, *self.classes.shape
        if self.decider.shape != expected:
            raise InputError(f"a classifier for {self.decider.shape} does not fit {expected}")

    @property
    def domain(self) -> Domain:
        return self.features.domain

    @property
    def filters(self) -> tuple[Filter, ...]:
        return self.features.filters if isinstance(self.features, Representation) else ()

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        return self.features.rows(batch, threads)

    def decide(self, rows: np.ndarray, threads: int = 1) -> Prediction:
        return Prediction(softmax(self.decider.scores(rows)), np.full(len(rows), np.nan))

    def describe(self) -> list[str]:
        if isinstance(self.features, Pixels):
            features = "It compares brightness on a grid of {} x {}.".format(*self.features.shape)
        else:
            names = ", ".join(one.name for one in self.filters)
            features = f"It counts {self.features.layout[3]} bins for each of: {names}."
        return [f"Method {self.method}: {METHODS[self.method]}.", features, self.decider.describe()]


@dataclass(frozen=True, eq=False)
class Components:
    """The nearest neighbour among perceptual components, which stand in order of class."""

    TAG = "components"

    rows: np.ndarray  # components x features
    counts: np.ndarray  # components of each class
    distance: Distance

    def __post_init__(self) -> None:
        check_arrays(self, rows="nf", counts="k")
        counts = self.counts.tolist()
        if self.counts.dtype.kind != "i" or min(counts) < 1 or sum(counts) != len(self.rows):
            raise InputError(f"the classes' counts do not add up to {len(self.rows)} components")

    @staticmethod
    def of(rows: np.ndarray, codes: np.ndarray, distance: Distance) -> Components:
        """From rows in any order, whose classes are numbered from 0."""
        order = np.argsort(codes, kind="stable")
        return Components(rows[order].astype(np.float32), np.bincount(codes), distance)

    @property
    def shape(self) -> tuple[int, int]:
        """Features and classes."""
        return self.rows.shape[1], len(self.counts)

    @cached_property
    def references(self) -> References:
        return References(self.rows, self.distance)

    def class_distances(self, rows: np.ndarray, threads: int = 1) -> np.ndarray:
        """From each row to each class's nearest component."""
        starts = np.cumsum(self.counts) - self.counts
        return self.references.reduce(
            rows, lambda distances, _: np.minimum.reduceat(distances, starts, axis=1), threads
        )

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return closeness(self.class_distances(rows))

    def describe(self) -> str:
        return (
            f"The nearest of {len(self.rows)} components by {self.distance} distance decides; "
            f"a class has from {self.counts.min()} to {self.counts.max()}."
        )


@dataclass(frozen=True, eq=False)
class Projected:
    """The nearest neighbour in a subspace."""

    TAG = "projected"

    basis: np.ndarray  # dimensions x features
    components: Components

    def __post_init__(self) -> None:
        check_arrays(self, basis="df")
        if len(self.basis) != self.components.shape[0]:
            raise InputError(f"the components do not have the basis's {len(self.basis)} dimensions")

    @property
    def shape(self) -> tuple[int, int]:
        return self.basis.shape[1], self.components.shape[1]

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self.components.scores(rows @ self.basis.T)

    def describe(self) -> str:
        return f"It projects onto {len(self.basis)} dimensions. {self.components.describe()}"


@dataclass(frozen=True, eq=False)
class Machines:
    """Linear support vector machines: one for each class, or for each pair i < j in order."""

    TAG = "machines"

    weights: np.ndarray  # machines x features; positive for the class, or for i
    biases: np.ndarray
    pairwise: bool

    def __post_init__(self) -> None:
        check_arrays(self, weights="mf", biases="m")
        n_classes = self.shape[1]
        if self.pairwise and n_classes * (n_classes - 1) != 2 * len(self.biases):
            raise InputError(f"{len(self.biases)} machines are not one for each pair of classes")

    @property
    def shape(self) -> tuple[int, int]:
        n_machines, n_features = self.weights.shape
        return n_features, isqrt(2 * n_machines) + 1 if self.pairwise else n_machines

    def scores(self, rows: np.ndarray) -> np.ndarray:
        return self._votes(rows) if self.pairwise else rows @ self.weights.T + self.biases

    def _votes(self, rows: np.ndarray) -> np.ndarray:
        """Contests won. The summed margins, squeezed to under half a vote, break ties."""
        n_classes, start = self.shape[1], 0
        tallies = np.zeros((2, len(rows), n_classes))
        for first in range(n_classes - 1):
            own = slice(start, start := start + n_classes - 1 - first)
            margins = rows @ self.weights[own].T + self.biases[own]
            tallies[:, :, first] += (margins >= 0).sum(1), margins.sum(1)
            tallies[:, :, first + 1 :] += margins < 0, -margins
        votes, margins = tallies
        return votes + margins / (3 * (np.abs(margins) + 1))

    def describe(self) -> str:
        against = "another" if self.pairwise else "the rest"
        return f"{len(self.biases)} linear support vector machines decide, one against {against}."


def closeness(distances: np.ndarray) -> np.ndarray:
    """Distances as scores, whose probabilities do not depend on the unit of distance."""
    return -FALL_OFF * np.log(distances.astype(float) + 1e-30)
