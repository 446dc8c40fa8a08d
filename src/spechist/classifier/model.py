"""The fitted default classifier: kernel ridge regression on square roots of histograms."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..filters import Filter
from ..histograms.representation import Representation
from ..images import Batch, Domain
from ..prediction import Prediction


@dataclass(frozen=True, eq=False)
class Recogniser:
    classes: np.ndarray
    representation: Representation
    examples: np.ndarray
    codes: np.ndarray
    width: float
    coefficients: np.ndarray
    strangeness: np.ndarray

    @property
    def domain(self) -> Domain:
        return self.representation.domain

    @property
    def filters(self) -> tuple[Filter, ...]:
        return self.representation.filters

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        return np.sqrt(self.representation.rows(batch, threads))

    def decide(self, rows: np.ndarray) -> Prediction:
        distances = squared_distances(rows, self.examples)
        odds = np.exp(10 * np.exp(-distances / self.width) @ self.coefficients)
        novelty = np.searchsorted(self.strangeness, distances.min(1)) / len(self.strangeness)
        return Prediction(odds / odds.sum(1, keepdims=True), novelty)

    def describe(self) -> list[str]:
        return [f"{len(self.classes)} classes, learned from {len(self.codes)} images."]


def squared_distances(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.maximum((a * a).sum(1)[:, None] + (b * b).sum(1) - 2 * a @ b.T, 0)
