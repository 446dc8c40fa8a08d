"""The published methods as a scikit-learn classifier of images."""

from collections.abc import Sequence
from typing import Any, Self

from numpy.typing import ArrayLike

from ..base.arguments import check_choice, given_options
from ..base.estimators import ModelEstimator
from ..filters import Filter
from ..images import Collection, Images, Masks, Workers
from .learners import seed_from
from .model import PublishedModel
from .options import METHODS, OPTIONS
from .recipes import Recipe, train_published


class PublishedClassifier(ModelEstimator):
    """Classifies images by a method of Liu and Wang's paper or of Zhang's thesis.

    An option left at None takes the method's default, and one that the method lacks is refused.
    Probabilities rank the classes as the method does, but are not calibrated.

    Parameters
    ----------
    method : str
        "nearest", "perceptron", "perceptron-per-class", "svm-rest", "svm-pairs", "oca-pixels" or
        "oca-histograms".
    filters : {"seven", "standard", "forty"} or list of Filter
        "nearest" uses "seven", or selects from "forty". The others start from "standard".
    eigenfaces : int
        Use this many eigenvectors of the images as filters, beside any ``filters`` given.
    bins, stride : int
        As in `SpectralHistogram`; 16 and 1 by default.
    select : int
        Select at most this many filters; 0 keeps all. Perceptrons and machines select up to 10
        by a perceptron's training error. The others select only when asked, by the ratio.
    tolerance, prior
        As in `FilterSelector`.
    distance, prune_to, prune_below
        For "nearest", as in `PerceptualComponents`.
    dimensions : int
        The size of OCA's subspace; up to 20 by default.
    random_state : int, RandomState or None
    n_jobs : int, optional
        Threads; all cores by default. The model does not depend on it.

    Attributes
    ----------
    classes_ : ndarray
    filters_ : list of Filter
        Those in use, in the order of their selection.
    model_ : PublishedModel

    Examples
    --------
    >>> import numpy as np
    >>> noise = np.random.default_rng(0).random((6, 24, 24))
    >>> images, labels = [*noise[:3], *np.sort(noise[3:])], ["grain"] * 3 + ["ramp"] * 3
    >>> model = PublishedClassifier("nearest", distance="l1").fit(images[1:-1], labels[1:-1])
    >>> model.predict([images[0], images[-1]]).tolist()
    ['grain', 'ramp']
    """

    model_: PublishedModel

    def __init__(
        self,
        method: str = "nearest",
        *,
        filters: str | Sequence[Filter] | None = None,
        eigenfaces: int | None = None,
        bins: int | None = None,
        stride: int | None = None,
        select: int | None = None,
        tolerance: float | None = None,
        prior: str | ArrayLike | None = None,
        distance: str | None = None,
        prune_to: int | None = None,
        prune_below: float | None = None,
        dimensions: int | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.method = method
        self.filters = filters
        self.eigenfaces = eigenfaces
        self.bins = bins
        self.stride = stride
        self.select = select
        self.tolerance = tolerance
        self.prior = prior
        self.distance = distance
        self.prune_to = prune_to
        self.prune_below = prune_below
        self.dimensions = dimensions
        self.random_state = random_state
        self.n_jobs = n_jobs

    @classmethod
    def from_model(cls, model: PublishedModel) -> Self:
        """A fitted estimator. A model records its method, but not the options that made it."""
        return cls(model.method)._adopt(model)

    def fit(self, X: Images, y: ArrayLike, masks: Masks = None) -> Self:
        """Train. Each mask is True where its image's pixels count."""
        check_choice("method", self.method, METHODS)
        options = given_options(
            self.method, {name: getattr(self, name) for name in OPTIONS}, OPTIONS
        )
        recipe = Recipe(self.method, seed_from(self.random_state), **options)
        images = Collection.of(X, masks)
        return self._adopt(train_published(recipe, images, y, Workers(self.n_jobs)))

    def _adopt(self, model: PublishedModel) -> Self:
        self.model_, self.filters_ = model, list(model.filters)
        return self
