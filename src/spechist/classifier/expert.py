"""One cue, learned: its space, its examples there, and how it votes."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..features.extractor import Family
from ..learning.ridge import Centres, Ridge
from ..learning.whitening import Metric


@dataclass(frozen=True, eq=False)
class Expert:
    name: str
    family: Family
    weight: float
    metric: Metric
    voter: Ridge | Centres
    #: Under a `Projection`, every example in its space, as float16. Otherwise empty, because the
    #: model's memory gives them.
    embedded: np.ndarray

    def __post_init__(self) -> None:
        if not 0 < self.weight < 1e6 or self.embedded.shape[1:] != (self.metric.n_dimensions,):
            raise InputError(f"{self.name}: the weight or the examples do not fit the metric")

    def check(self, n_features: int, examples: np.ndarray, n_classes: int) -> None:
        """Refuse to stand in a model with other features, examples or classes than its own."""
        columns, n_dimensions = self.metric.columns, self.metric.n_dimensions
        width = n_dimensions if examples is self.embedded else n_features
        if not (columns.size and 0 <= columns.min() <= columns.max() < n_features):
            raise InputError(f"{self.name}: reads features that do not exist")
        if examples.shape[1] != width or not self.voter.fits(
            len(examples), n_dimensions, n_classes
        ):
            raise InputError(f"{self.name}: its coefficients do not fit the examples and classes")


def families_of(experts: tuple[Expert, ...]) -> tuple[Family, ...]:
    """Those that an expert uses; no other is computed to predict."""
    return tuple(dict.fromkeys(expert.family for expert in experts))
