"""Liu and Wang's nearest neighbour among perceptual components, for scikit-learn."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from ..base.arguments import check_choice, check_optional
from ..base.prediction import check_classes
from ..images.threads import thread_count
from ..learning.calibration import softmax
from ..learning.neighbours import DISTANCES, Distance
from .model import Components, closeness
from .pruning import prune


class PerceptualComponents(ClassifierMixin, BaseEstimator):
    """The nearest neighbour among spectral histograms, with redundant ones pruned.

    A component's relative inhomogeneity is its distance to the nearest component of its own class
    over that to the nearest of another. Pruning drops the component with the least, updates the
    rest, and repeats. Every class keeps at least one. Memory is linear in the number of rows.

    Parameters
    ----------
    distance : {"chi2", "kl", "l1", "squared"}
        "kl" is the Kullback-Leibler distance from a row to a component.
    prune_to : int, optional
        Stop pruning when this many components are left, over all classes.
    prune_below : float, optional
        Stop pruning when the least relative inhomogeneity is above this. With neither limit
        nothing is pruned, and with both the first that is reached holds.
    n_jobs : int, optional
        Threads; all cores by default.

    Attributes
    ----------
    classes_ : ndarray
    kept_ : ndarray
        The indices of the training rows that remain.
    components_ : ndarray of shape (n_kept, n_features)
        Those rows, class by class.
    counts_ : ndarray
        How many components each class kept.

    Examples
    --------
    >>> rows = [[0.9, 0.1], [0.88, 0.12], [0.7, 0.3], [0.2, 0.8]]
    >>> nearest = PerceptualComponents(prune_to=3).fit(rows, ["a", "a", "a", "b"])
    >>> nearest.counts_.tolist(), nearest.top_k([[0.3, 0.7]], 2).tolist()
    ([2, 1], [['b', 'a']])
    """

    def __init__(
        self,
        distance: Distance = "chi2",
        *,
        prune_to: int | None = None,
        prune_below: float | None = None,
        n_jobs: int | None = None,
    ) -> None:
        self.distance = distance
        self.prune_to = prune_to
        self.prune_below = prune_below
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Keep the rows as components, and prune them."""
        check_choice("distance", self.distance, DISTANCES)
        check_optional("prune_to", self.prune_to, int, 1)
        check_optional("prune_below", self.prune_below, float)
        rows, self.classes_, codes = labelled_histograms(self, X, y)
        threads = thread_count(self.n_jobs)
        self.kept_ = prune(rows, codes, self.distance, self.prune_to, self.prune_below, threads)
        self._decider = Components.of(rows[self.kept_], codes[self.kept_], self.distance)
        self.components_, self.counts_ = self._decider.rows, self._decider.counts
        return self

    def class_distances(self, X: ArrayLike) -> np.ndarray:
        """Rows x classes: the distance to each class's nearest component."""
        check_is_fitted(self)
        rows = validate_data(self, X, reset=False, dtype=np.float32, ensure_non_negative=True)
        return self._decider.class_distances(rows, thread_count(self.n_jobs))

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The class of each row's nearest component."""
        nearest = self.class_distances(X).argmin(1)
        return self.classes_[nearest]

    def top_k(self, X: ArrayLike, k: int) -> np.ndarray:
        """Rows x k: the k nearest classes, nearest first."""
        check_optional("k", k, int, 1)
        ranks = np.argsort(self.class_distances(X), axis=1, kind="stable")
        return self.classes_[ranks[:, :k]]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Shares that fall with a power of each class's distance: a ranking, not calibrated."""
        return softmax(closeness(self.class_distances(X)))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags


def labelled_histograms(
    estimator: BaseEstimator, X: ArrayLike, y: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """An estimator's checked training rows, their classes, and each row's place among those."""
    check_classes(y)
    rows, labels = validate_data(estimator, X, y, dtype=np.float32)
    check_non_negative(rows, type(estimator).__name__)
    check_classification_targets(labels)
    return rows, *np.unique(labels, return_inverse=True)
