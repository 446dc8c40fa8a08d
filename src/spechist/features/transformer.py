"""The spectral histogram as a scikit-learn transformer."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from ..base.estimators import TakesImages
from ..filters import Filter
from ..images import Collection, Images, Masks, Workers
from .histogram import Grid, Stride, learn_representation


class SpectralHistogram(TakesImages, TransformerMixin, BaseEstimator):
    """The histograms of an image's filter responses, side by side.

    Responses are true convolutions, mirrored at the border. A row runs over bands, then filters,
    cells and bins. Each histogram sums to 1, or to 0 in a cell where no pixel counts.

    Parameters
    ----------
    filters : list of Filter, optional
        By default `filters.standard_bank`.
    bins : int
        Bins in each histogram. Their edges are learned in `fit`.
    stride : int or "scale"
        Count every ``stride``-th pixel along both axes. "scale" steps by 1, 2 or 4 as the filter
        grows.
    grid : int or (int, int)
        Rows and columns of cells, each with histograms of its own.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    filters_ : list of Filter
    bin_edges_ : ndarray of shape (bands * filters, bins - 1)
        Inner edges; the outer bins are open, and a response on an edge falls below it.
    representation_ : Representation
        The same as plain arrays.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((4, 32, 32))
    >>> SpectralHistogram(bins=8).fit_transform(images).shape
    (4, 312)
    """

    def __init__(
        self,
        filters: Sequence[Filter] | None = None,
        *,
        bins: int = 11,
        stride: Stride = 1,
        grid: Grid = 1,
        n_jobs: int | None = None,
    ) -> None:
        self.filters = filters
        self.bins = bins
        self.stride = stride
        self.grid = grid
        self.n_jobs = n_jobs

    def fit(self, X: Images, y: Any = None, masks: Masks = None) -> Self:
        """Learn the bin edges. Each mask is True where its image's pixels count."""
        self.representation_ = learn_representation(
            Collection.of(X, masks),
            Workers(self.n_jobs),
            self.filters,
            bins=self.bins,
            stride=self.stride,
            grid=self.grid,
        )
        self.filters_ = list(self.representation_.filters)
        self.bin_edges_ = self.representation_.edges.reshape(-1, self.bins - 1)
        return self

    def transform(self, X: Images, masks: Masks = None) -> np.ndarray:
        """One float32 row an image."""
        check_is_fitted(self)
        return self.representation_.transform(Collection.of(X, masks), Workers(self.n_jobs))

    def fit_transform(self, X: Images, y: Any = None, masks: Masks = None) -> np.ndarray:
        images = Collection.of(X, masks)
        return self.fit(images).transform(images)

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Names such as ``Gcos(4,30)_cell0,1_bin7``."""
        check_is_fitted(self)
        return np.array(self.representation_.feature_names(), object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags
