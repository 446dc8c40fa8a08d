"""What the scikit-learn shell around any `prediction.Model` offers."""

import os
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from ..images import Collection, Images, Masks, Workers
from ..images.threads import fork_safe_lock
from .prediction import Model, Prediction, checked_labels, predict
from .records import write_model

#: Two threads that added at once would each start from the model without the other's images.
adding = fork_safe_lock()


class TakesImages:
    """Tells scikit-learn that samples are images, and not rows of a table."""

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()  # type: ignore[misc]
        tags.input_tags.two_d_array, tags.input_tags.three_d_array = False, True
        return tags


class ModelEstimator(TakesImages, ClassifierMixin, BaseEstimator):
    """Subclasses take ``n_jobs``, and set ``model_`` in ``fit``."""

    model_: Model
    n_jobs: int | None

    @property
    def classes_(self) -> np.ndarray:
        return self.model_.classes

    def predict(self, X: Images, masks: Masks = None) -> np.ndarray:
        """Each image's class. Each mask is True where its image's pixels count."""
        winners = self.predict_proba(X, masks).argmax(1)
        return self.classes_[winners]

    def predict_proba(self, X: Images, masks: Masks = None) -> np.ndarray:
        """Images x classes, in the order of ``classes_``."""
        return self._prediction(X, masks).probabilities

    def score(
        self, X: Images, y: ArrayLike, sample_weight: ArrayLike | None = None, masks: Masks = None
    ) -> float:
        """The share of the images that get their own label."""
        from sklearn.metrics import accuracy_score

        predicted = self.predict(X, masks)
        labels = checked_labels(y, len(predicted))
        return float(accuracy_score(labels, predicted, sample_weight=sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically, for `spechist.load` and ``spechist predict``."""
        check_is_fitted(self)
        write_model(self.model_, path)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def _prediction(self, X: Images, masks: Masks) -> Prediction:
        if not self.__sklearn_is_fitted__():  # scikit-learn's own check is slow for one image
            check_is_fitted(self)
        return predict(self.model_, Collection.of(X, masks), Workers(self.n_jobs))
