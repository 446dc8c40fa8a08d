"""The default classifier as a scikit-learn estimator."""

from __future__ import annotations

from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin

from ..images import Collection, Images, Workers
from ..prediction import predict
from .model import Recogniser
from .training import train


class ImageClassifier(ClassifierMixin, BaseEstimator):
    def __init__(self, *, n_jobs: int | None = None) -> None:
        self.n_jobs = n_jobs

    @classmethod
    def from_model(cls, model: Recogniser) -> Self:
        estimator = cls()
        estimator.model_ = model
        return estimator

    def fit(self, X: Images, y: ArrayLike) -> Self:
        self.model_ = train(Collection.of(X), y, Workers(self.n_jobs))
        return self

    def predict(self, X: Images) -> np.ndarray:
        prediction = predict(self.model_, Collection.of(X), Workers(self.n_jobs))
        return self.model_.classes[prediction.probabilities.argmax(1)]
