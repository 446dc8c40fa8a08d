"""The inspector as a scikit-learn outlier detector."""

import os
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted

from ..base.arguments import check_number
from ..base.estimators import TakesImages, adding
from ..base.records import write_model
from ..errors import InputError
from ..images import Collection, Image, Images, Masks, Workers
from .explanation import Diagnosis, diagnose
from .model import InspectorModel
from .results import Inspection
from .training import add_bad, add_good, train


class Inspector(TakesImages, OutlierMixin, BaseEstimator):
    """Learns from good parts alone whether a part is good, and where it is not.

    It finds out for itself whether it sees a surface, a part in a fixed place, or a part that
    shifts and turns.

    Parameters
    ----------
    false_rejects : float
        The share of good parts that the threshold aims to reject.
    region : path or array, optional
        A mask of the images' size. Only its pixels are judged, in training and ever after.
    keep_images : bool
        Store copies of the good images, for explanations to show.
    n_jobs : int, optional
        Threads; all cores by default. The model does not depend on it.

    Attributes
    ----------
    model_ : InspectorModel
        The fitted model as plain arrays.
    offset_ : float
        The threshold of `score_samples`, which is -1.

    Examples
    --------
    >>> cloth = np.random.default_rng(0).uniform(0.4, 0.6, (10, 96, 96))
    >>> cloth[-1, 40:44, 60:64] = 0
    >>> sound, torn = Inspector().fit(cloth[:8]).inspect(cloth[8:])
    >>> sound.passed, torn.passed, len(torn.defects), bool(torn.map[42, 62] > 1)
    (True, False, 1, True)
    """

    model_: InspectorModel

    def __init__(
        self,
        *,
        false_rejects: float = 0.05,
        region: Image | None = None,
        keep_images: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.false_rejects = false_rejects
        self.region = region
        self.keep_images = keep_images
        self.n_jobs = n_jobs

    @classmethod
    def from_model(cls, model: InspectorModel) -> Self:
        estimator = cls(
            false_rejects=model.false_rejects,
            region=model.framing.region,
            keep_images=bool(model.parts.pictures),
        )
        estimator.model_ = model
        return estimator

    def fit(
        self,
        good: Images,
        y: Any = None,
        *,
        masks: Masks = None,
        bad: Images | None = None,
        bad_masks: Masks = None,
    ) -> Self:
        """Learn from good parts, and from any bad ones. ``y`` is ignored.

        Each of ``masks`` is True where its good image counts. Each of ``bad_masks`` is True on its
        bad image's defects, or None where those are not marked.
        """
        check_number("false_rejects", self.false_rejects, float)
        marked = _bad_parts(bad, bad_masks)
        model = train(
            Collection.of(good, masks),
            Workers(self.n_jobs),
            false_rejects=float(self.false_rejects),
            region=self.region,
            keep_images=self.keep_images,
        )
        self.model_ = add_bad(model, marked, Workers(self.n_jobs)) if marked else model
        return self

    def add(
        self,
        good: Images | None = None,
        *,
        masks: Masks = None,
        bad: Images | None = None,
        bad_masks: Masks = None,
    ) -> Self:
        """Learn more parts, such as a good one that was rejected. The old ones are not needed."""
        check_is_fitted(self)
        marked, workers = _bad_parts(bad, bad_masks), Workers(self.n_jobs)
        with adding:
            model = self.model_
            if good is not None and len(images := Collection.of(good, masks)):
                model = add_good(model, images, workers)
            self.model_ = add_bad(model, marked, workers) if marked else model
        return self

    def inspect(self, images: Images, masks: Masks = None) -> list[Inspection]:
        """Each part's ``score``, whether it ``passed``, its ``map`` and its ``defects``."""
        check_is_fitted(self)
        return self.model_.inspect(Collection.of(images, masks), Workers(self.n_jobs))

    def explain(self, image: Image, mask: Image | None = None) -> Diagnosis:
        """A part's worst place, beside the good part that looks most like it there."""
        check_is_fitted(self)
        return diagnose(self.model_, Collection.of([image], [mask]), Workers(self.n_jobs))

    def predict(self, X: Images, masks: Masks = None) -> np.ndarray:
        """1 for a part that passes, and -1 for one that is rejected."""
        return np.where(self.decision_function(X, masks) < 0, -1, 1)

    def score_samples(self, X: Images, masks: Masks = None) -> np.ndarray:
        """Minus each part's score: as in scikit-learn, lower is more abnormal."""
        return -np.array([one.score for one in self.inspect(X, masks)], float)

    def decision_function(self, X: Images, masks: Masks = None) -> np.ndarray:
        """Negative for a part that is rejected."""
        return self.score_samples(X, masks) - self.offset_

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model, atomically, for `spechist.load` and ``spechist inspect``."""
        check_is_fitted(self)
        write_model(self.model_, path)

    @property
    def offset_(self) -> float:
        return -1.0

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")


def _bad_parts(bad: Images | None, masks: Masks) -> Collection | None:
    if bad is None:
        if masks is not None:
            raise InputError("bad_masks needs the bad images that they mark")
        return None
    return Collection.of(bad, masks)
