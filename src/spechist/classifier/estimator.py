"""The default classifier as a scikit-learn estimator."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from ..base.estimators import ModelEstimator, adding
from ..images import Collection, Image, Images, Masks, Workers
from ..images.raster import Raster
from ..inspector.model import inspector_of
from ..inspector.results import Inspection
from .explanation import Explanation, explain
from .local.model import label_pixels
from .model import ClassifierModel
from .training import extend, train


class ImageClassifier(ModelEstimator):
    """Learns textures, defects, faces or objects from a few images, with nothing to tune.

    It compares images in several ways (texture, shape, colour), and weighs those by how well
    each recognises held-out training images. Probabilities assume that classes are equally
    likely, however many training images each has.

    Parameters
    ----------
    rotation_invariant : bool
        Recognise images at any angle, though the training images show only one.
    keep_images : bool
        Store small copies of the training images, for explanations to show.
    n_jobs : int, optional
        Threads; all cores by default. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray
    model_ : ClassifierModel
        The fitted model as plain arrays.

    Examples
    --------
    >>> noise = np.random.default_rng(0).random((8, 32, 32))
    >>> images, labels = [*noise[:4], *np.sort(noise[4:])], ["grain"] * 4 + ["ramp"] * 4
    >>> model = ImageClassifier().fit(images[1:-1], labels[1:-1])
    >>> model.predict([images[0], images[-1]]).tolist()
    ['grain', 'ramp']
    """

    model_: ClassifierModel
    # Groups that are routed to a splitter need not be declined by hand.
    __metadata_request__fit: ClassVar = {"groups": False}

    def __init__(
        self,
        *,
        rotation_invariant: bool = False,
        keep_images: bool = False,
        n_jobs: int | None = None,
    ) -> None:
        self.rotation_invariant = rotation_invariant
        self.keep_images = keep_images
        self.n_jobs = n_jobs

    @classmethod
    def from_model(cls, model: ClassifierModel) -> Self:
        estimator = cls(
            rotation_invariant=model.extractor.rotation_invariant,
            keep_images=bool(model.examples.thumbnails.size),
        )
        estimator.model_ = model
        return estimator

    def fit(self, X: Images, y: ArrayLike, masks: Masks = None, *, groups: Any = None) -> Self:
        """Learn from images and their labels. With one class, it is an inspector.

        Images of one physical sample share a value in ``groups``, and are held out together.
        """
        self.model_ = train(
            Collection.of(X, masks).grouped(groups),
            y,
            Workers(self.n_jobs),
            rotation_invariant=bool(self.rotation_invariant),
            keep_images=self.keep_images,
        )
        return self

    def add(self, X: Images, y: ArrayLike, masks: Masks = None, *, groups: Any = None) -> Self:
        """Learn more images, of old classes or new. The old images are not needed."""
        check_is_fitted(self)
        images = Collection.of(X, masks).grouped(groups)
        with adding:
            self.model_ = extend(self.model_, images, y, Workers(self.n_jobs))
        return self

    def novelty(self, X: Images, masks: Masks = None) -> np.ndarray:
        """The share of known images that look less strange. About 5 % of them pass 0.95."""
        return self._prediction(X, masks).novelty

    def explain(self, image: Image, mask: Image | None = None) -> Explanation:
        """Why an image gets its class: nearest examples, telling filters and regions."""
        check_is_fitted(self)
        return explain(self.model_, Collection.of([image], [mask]), Workers(self.n_jobs))

    def segment(self, image: Any) -> Any:
        """Each pixel's class, height x width. Lazy for a Dask or Zarr array.

        Text comes as objects, so that the pixels of a class share one string.
        """
        check_is_fitted(self)
        classes = self.classes_.astype(object) if self.classes_.dtype.kind == "U" else self.classes_
        return label_pixels(self.model_.local, image, Workers(self.n_jobs), classes)

    def anomaly_map(self, image: Any) -> Any:
        """For each pixel, a score that passes 1 where the image is unlike all training images.

        Lazy for a Dask or Zarr array.
        """
        check_is_fitted(self)
        return self.model_.anomaly_sweep(Raster.of(image)).result(Workers(self.n_jobs))

    def inspect(self, images: Images, masks: Masks = None) -> list[Inspection]:
        """`Inspector.inspect`, for a model of one class."""
        check_is_fitted(self)
        inspector = inspector_of(self.model_, "this model")
        return inspector.inspect(Collection.of(images, masks), Workers(self.n_jobs))
