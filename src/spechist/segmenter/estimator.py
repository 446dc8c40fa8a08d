"""The scikit-learn shell around a `SegmenterModel`."""

import os
from collections.abc import Iterable
from typing import Any

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from ..base.estimators import TakesImages
from ..base.records import write_model
from ..errors import InputError
from ..images import Collection, Images, Workers
from ..images.sweep import MAX_THREADS
from ..images.threads import serial_blas, spread
from .labels import learn, scene_of
from .model import Answer, SegmenterModel


class Segmenter(TakesImages, BaseEstimator):
    """Learns a class for each pixel from strokes or masks, and labels other images.

    Parameters
    ----------
    n_jobs : int, optional
        Threads; all cores by default. No result depends on it.

    Attributes
    ----------
    classes_ : array
        The labels, in the order of the last axis of `predict_proba`.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((2, 96, 192))
    >>> noise[:, :, 96:] = noise[:, :, 96:97]  # stripes on the right
    >>> strokes = np.zeros((96, 192), np.uint8)
    >>> strokes[20:76, 40], strokes[20:76, 150] = 3, 7
    >>> segmenter = Segmenter().fit([noise[0]], [strokes])
    >>> [labels] = segmenter.predict([0.5 * noise[1, :, ::-1]])
    >>> labels[48, ::27].tolist()
    [7, 7, 7, 7, 3, 3, 3, 3]
    """

    model_: SegmenterModel

    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    @classmethod
    def from_model(cls, model: SegmenterModel) -> Segmenter:
        """A fitted estimator around a model that was read from a file."""
        segmenter = cls()
        segmenter.model_ = model
        return segmenter

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.classes.labels

    def fit(self, images: Images, labels: Any) -> Segmenter:
        """Learn from a list of images, as paths or arrays, and a list of their labels.

        The images may differ in size, but not in their number of bands. Each one's labels have its
        height and width, with 0 for unlabelled, or are coloured strokes as for `segment`, or None.
        """
        sources = Collection.of(images).sources
        if (
            isinstance(labels, str)
            or not isinstance(labels, Iterable)
            or getattr(labels, "ndim", 3) < 3
        ):
            raise InputError("labels is a list with a label image for each image; pass [labels]")
        self.model_, _ = learn(sources, list(labels), Workers(self.n_jobs))
        return self

    def predict(self, images: Images) -> list[Any]:
        """For each image, height x width of labels. Transparent pixels are 0.

        A Dask or Zarr array gives a lazy Dask array.
        """
        return self._answers(images, "labels")

    def predict_proba(self, images: Images) -> list[Any]:
        """For each image, height x width x classes of float32. Transparent pixels are all 0."""
        return self._answers(images, "probabilities")

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically, for `spechist.load` and ``spechist segment --model``."""
        check_is_fitted(self)
        write_model(self.model_, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    @serial_blas()
    def _answers(self, images: Images, answer: Answer) -> list[Any]:
        check_is_fitted(self)
        listed, threads = Collection.of(images), Workers(self.n_jobs).threads
        workers = Workers(max(1, threads // max(1, len(listed))))

        def label(index: int) -> Any:
            return self.model_.label(scene_of(listed.sources[index], index), workers, answer)

        return spread(label, range(len(listed)), min(threads, MAX_THREADS))
