"""Both papers' filter selections, as a scikit-learn feature selector."""

from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from ..base.arguments import check_choice, check_optional
from ..errors import InputError
from ..filters import Filter
from ..images.threads import thread_count
from ..learning.neighbours import DISTANCES, Distance
from .components import labelled_histograms
from .greedy import by_filter, prior_weights, select_filters
from .learners import seed_from


class FilterSelector(SelectorMixin, BaseEstimator):
    """Keeps the histograms of the filters that tell the classes apart best, chosen one by one.

    It follows `SpectralHistogram` in a pipeline. Each round tries every remaining filter beside
    those already chosen, in parallel, and adds the one whose error times its prior is least.

    Parameters
    ----------
    n_filters : int, optional
        The most filters to choose.
    criterion : {"ratio", "perceptron"}
        The error: Liu and Wang's mean ratio of the distance within a class to that between
        classes, or the training cross-entropy of a perceptron (thesis figure 1.6).
    tolerance : float, optional
        "ratio" stops when it would fall by no more than this share, 0.002 by default.
        "perceptron" stops when the error is below this, 0.01 by default.
    prior : {"small", "rotation-invariant"} or array of one weight a filter, optional
        Lower weights are preferred. The named priors need ``filters``.
    filters : list of Filter, optional
        The filters that gave the rows. Without them each histogram, known by its sum of 1, counts
        as a filter; if the rows hold no histograms, each column does.
    bands : int, optional
        The images' bands, 3 for colour; a filter is chosen in all of them at once. Needed where
        ``filters`` gave several histograms each, since rows do not tell bands from cells.
    distance : {"chi2", "kl", "l1", "squared"}
        For "ratio".
    random_state : int, RandomState or None
        Starts the perceptrons.
    n_jobs : int, optional
        Threads; all cores by default. The choice does not depend on it.

    Attributes
    ----------
    selected_ : ndarray
        The filters' indices, in the order of their choice.
    errors_ : ndarray
        The error after each choice.
    filters_ : list of Filter or None
        Given ``filters``, the chosen ones. `SpectralHistogram` on these computes no others.

    Examples
    --------
    >>> shares = np.array([[0.5, 0.1], [0.9, 0.2], [0.6, 0.8], [0.8, 0.9]])
    >>> rows = np.stack([shares, 1 - shares], axis=2).reshape(4, 4)  # two filters of two bins
    >>> FilterSelector(1).fit(rows, [0, 0, 1, 1]).get_support()
    array([False, False,  True,  True])
    """

    def __init__(
        self,
        n_filters: int | None = None,
        *,
        criterion: Literal["ratio", "perceptron"] = "ratio",
        tolerance: float | None = None,
        prior: str | ArrayLike | None = None,
        filters: Sequence[Filter] | None = None,
        bands: int | None = None,
        distance: Distance = "chi2",
        random_state: Any = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_filters = n_filters
        self.criterion = criterion
        self.tolerance = tolerance
        self.prior = prior
        self.filters = filters
        self.bands = bands
        self.distance = distance
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Select on these training rows."""
        check_optional("n_filters", self.n_filters, int, 1)
        check_optional("tolerance", self.tolerance, float)
        check_optional("bands", self.bands, int, 1)
        check_choice("distance", self.distance, DISTANCES)
        rows, _, codes = labelled_histograms(self, X, y)
        bands, total = self._layout(rows)
        steps = select_filters(
            by_filter(rows, bands, total),
            codes,
            self.criterion,
            count=self.n_filters,
            tolerance=self.tolerance,
            weights=prior_weights(self.prior, self.filters or total),
            distance=self.distance,
            seed=seed_from(self.random_state),
            threads=thread_count(self.n_jobs),
        )
        self.selected_, self.errors_ = map(np.array, zip(*steps, strict=True))
        self.filters_ = [self.filters[index] for index in self.selected_] if self.filters else None
        self._columns = by_filter(np.arange(rows.shape[1])[None], bands, total)
        return self

    def _layout(self, rows: np.ndarray) -> tuple[int, int]:
        """How many bands and filters the rows hold."""
        bands, n_histograms = self.bands or 1, _count_histograms(rows)
        total = len(self.filters or ()) or (n_histograms or rows.shape[1]) // bands
        if not total or (n_histograms or rows.shape[1]) % (total * bands):
            raise InputError(f"{rows.shape[1]} columns are not {total} filters in {bands} bands")
        if self.bands is None and n_histograms > total:
            raise InputError(
                f"{total} filters gave {n_histograms} histograms: "
                "pass bands=3 for colour, or bands=1 for grey in cells"
            )
        return bands, total

    def _get_support_mask(self) -> np.ndarray:
        check_is_fitted(self)
        return np.isin(np.arange(self.n_features_in_), [self._columns[i] for i in self.selected_])

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _count_histograms(rows: np.ndarray) -> int:
    """How many runs of columns, each summing to 1, make up a row; 0 if they do not."""
    n_histograms = round(rows.sum(1, float).max())
    if not n_histograms or rows.shape[1] % n_histograms:
        return 0
    sums = rows.reshape(len(rows), n_histograms, -1).sum(2)
    whole = np.isclose(sums, 1, atol=1e-3) | (sums == 0)  # a masked cell's histogram is empty
    return n_histograms if whole.all() else 0
