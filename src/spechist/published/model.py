"""A model trained by a published method, as plain arrays."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.arguments import check_choice
from ..base.prediction import Prediction
from ..errors import InputError
from ..features.histogram import Representation
from ..filters import Filter
from ..images import Batch, Domain
from ..learning.calibration import softmax
from ..learning.perceptron import Perceptrons
from .deciders import Components, Machines, Projected
from .options import METHODS
from .pixels import Pixels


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
