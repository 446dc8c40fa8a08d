"""What every kind of fitted model offers to the command line, evaluation and the model file."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import ArrayLike

from ..errors import InputError
from ..filters import Filter
from ..images import Batch, Collection, Domain, Workers, map_batches
from ..images.threads import chunks, serial_blas, spread

#: Images past this novelty are unknown. About one known image in twenty is.
NOVELTY_THRESHOLD = 0.95
#: Images whose features are held at once while predicting.
PREDICTION_BLOCK = 2048
#: Rows that a thread decides at once: few enough that its work stays in the last cache.
DECIDED = 128


class Prediction(NamedTuple):
    probabilities: np.ndarray  # images x classes
    novelty: np.ndarray  # one for each image; NaN from a method that has none


class Model(Protocol):
    """A frozen dataclass of plain arrays. Using it needs NumPy and the engine alone.

    It may have a ``first_stage``: a cheaper model, and the log odds at which that one's answer
    stands.
    """

    @property
    def classes(self) -> np.ndarray: ...

    @property
    def domain(self) -> Domain: ...

    @property
    def filters(self) -> tuple[Filter, ...]:
        """The filters in use."""

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        """The features that `decide` takes, one row an image."""

    def decide(self, rows: np.ndarray, threads: int = 1) -> Prediction: ...

    def describe(self) -> list[str]:
        """A few sentences on what the model is and relies on."""


@serial_blas()
def predict(model: Model, images: Collection, workers: Workers) -> Prediction:
    """Classify any number of images in bounded memory.

    The rows of images that `workers.on_error` has heard of are NaN.
    """
    if (stage := getattr(model, "first_stage", None)) is None:
        return _predict(model, images, workers)
    found = _predict(stage[0], images, workers)
    if len(again := np.flatnonzero(unsure(found, stage[1]))):
        quiet = _reporting_as(again.tolist(), replace(workers, progress=None))
        found.probabilities[again], found.novelty[again] = _predict(
            model, images.subset(again), quiet
        )
    return found


def unsure(found: Prediction, lead: float) -> np.ndarray:
    """Where a first stage leaves the answer to the whole model. Unread images stay as they are."""
    second, first = np.sort(found.probabilities, axis=1)[:, -2:].T
    return (second > first * np.exp(-lead)) | (found.novelty > NOVELTY_THRESHOLD)


def _predict(model: Model, images: Collection, workers: Workers) -> Prediction:
    probabilities = np.full((len(images), len(model.classes)), np.nan)
    novelty = np.full(len(images), np.nan)
    for indices in chunks(range(len(images)), PREDICTION_BLOCK):
        start, block = indices[0], images.subset(indices)
        rows = map_batches(model.rows, block, model.domain, _reporting_as(indices, workers))
        if good := [start + index for index, row in enumerate(rows) if row is not None]:
            features = [row for row in rows if row is not None]
            probabilities[good], novelty[good] = _decide(model, features, workers.threads)
    return Prediction(probabilities, novelty)


def _decide(model: Model, rows: Sequence[np.ndarray], threads: int) -> Prediction:
    """`Model.decide`, a few rows at a time."""
    first, *rest = chunks(rows, DECIDED)
    parts = [model.decide(np.asarray(first), threads)]  # alone, as it fills the model's caches
    parts += spread(lambda block: model.decide(np.asarray(block)), rest, threads)
    return Prediction(*map(np.concatenate, zip(*parts, strict=True)))


def _reporting_as(places: Sequence[int], workers: Workers) -> Workers:
    """Workers for a subset, which report bad images by their place in the whole."""
    if (report := workers.on_error) is None:
        return workers
    return replace(workers, on_error=lambda index, error: report(places[index], error))


def checked_labels(labels: ArrayLike, n_images: int) -> np.ndarray:
    """One label an image, all text or all numbers."""
    given = np.asarray(labels, object)
    if given.shape != (n_images,):
        raise InputError(f"labels of shape {given.shape} for {n_images} images")
    check_classes(labels)
    plain = np.array(given.tolist())
    if plain.dtype.hasobject or plain.tolist() != given.tolist():
        raise InputError("labels must be all text or all numbers")
    return plain


def check_classes(labels: Any) -> None:
    """Refuse labels that are missing, or that are measurements."""
    if labels is None:
        return
    given = labels if np.ma.isMaskedArray(labels) else np.asarray(labels, object)
    for index, label in enumerate(given.ravel().tolist()):
        if _is_missing(label):
            raise InputError(f"label {index} is missing (None, NaN, NA or empty): {label!r}")
        if isinstance(label, float | np.floating | complex) and float(label.real) % 1 != 0:
            raise InputError(
                f"Unknown label type: continuous. Label {index} is {label}, and labels name "
                "classes; give them as text or whole numbers"
            )


def _is_missing(label: Any) -> bool:
    if isinstance(label, str | bytes):
        return not label
    return label is None or str(label != label) in ("True", "<NA>", "--")  # NaN, NA or masked
