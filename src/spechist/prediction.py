"""What every kind of fitted model offers to the command line, evaluation and the model file."""

from __future__ import annotations

from typing import NamedTuple, Protocol

import numpy as np

from .filters import Filter
from .images import Batch, Collection, Domain, Workers, map_batches

#: Images past this novelty are unknown. About one known image in twenty is.
NOVELTY_THRESHOLD = 0.95
#: Images whose features are held at once while predicting.
PREDICTION_BLOCK = 2048


class Prediction(NamedTuple):
    probabilities: np.ndarray  # images x classes
    novelty: np.ndarray  # one for each image; NaN from a method that has none


class Model(Protocol):
    """A frozen dataclass of plain arrays. Using it needs NumPy and the engine alone."""

    @property
    def classes(self) -> np.ndarray: ...

    @property
    def domain(self) -> Domain: ...

    @property
    def filters(self) -> tuple[Filter, ...]:
        """The filters in use."""

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        """The features that `decide` takes, one row an image."""

    def decide(self, rows: np.ndarray) -> Prediction: ...

    def describe(self) -> list[str]:
        """A few sentences on what the model is and relies on."""


def predict(model: Model, images: Collection, workers: Workers) -> Prediction:
    """Classify any number of images in bounded memory."""
    parts = [Prediction(np.empty((0, len(model.classes))), np.empty(0))]
    for start in range(0, len(images), PREDICTION_BLOCK):
        block = images.subset(range(start, min(start + PREDICTION_BLOCK, len(images))))
        parts.append(model.decide(np.array(map_batches(model.rows, block, model.domain, workers))))
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))
