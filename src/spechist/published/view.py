"""Images beside their spectral histograms, each in two principal components (thesis figure 1.5)."""

from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from sklearn.decomposition import PCA

from ..errors import InputError
from ..features.histogram import learn_representation
from ..filters import Filter
from ..images import Collection, Images, Workers
from .pixels import Pixels

#: More classes than this go without a legend.
LEGEND_CLASSES = 20


def principal_views(
    images: Images, filters: Sequence[Filter] | None = None, *, n_jobs: int | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """The two leading principal components of the pixels, and of the spectral histograms.

    Parameters
    ----------
    images : list of paths or arrays
    filters : list of Filter, optional
        By default the standard bank.
    n_jobs : int, optional
        Threads; all cores by default.

    Returns
    -------
    pixels, histograms : ndarray of shape (n_images, 2)

    Examples
    --------
    >>> views = principal_views(np.random.default_rng(0).random((6, 24, 24)))
    >>> plot_principal_views(views, list("aaabbb")).axes[1].get_title()
    'Spectral histograms'
    """
    collection, workers = Collection.of(images), Workers(n_jobs)
    if len(collection) < 3:
        raise InputError(f"two principal components need 3 or more images, not {len(collection)}")
    representation = learn_representation(collection, workers, filters)
    pixels, histograms = (
        PCA(2, random_state=0).fit_transform(features.transform(collection, workers))
        for features in (Pixels.fitting(representation.domain), representation)
    )
    return pixels, histograms


def plot_principal_views(views: tuple[np.ndarray, np.ndarray], labels: ArrayLike) -> Figure:
    """The result of `principal_views` as two scatter plots; save them with ``savefig``."""
    if np.shape(labels) != (len(views[0]),):
        raise InputError(f"labels of shape {np.shape(labels)} for {len(views[0])} images")
    classes, codes = np.unique(labels, return_inverse=True)
    figure = Figure((9, 4), layout="constrained")
    titles = "Pixels", "Spectral histograms"
    for axes, points, title in zip(figure.subplots(1, 2), views, titles, strict=True):
        axes.set(title=title, xlabel="first component", ylabel="second component")
        marks = [
            axes.scatter(*points[codes == code].T, s=14, color=f"C{code % 10}", marker=marker)
            for code, marker in zip(range(len(classes)), cycle("o^sDvPX"))
        ]
    if len(classes) <= LEGEND_CLASSES:
        legend = figure.legend(marks, list(map(str, classes)), loc="outside right center")
        for text in legend.get_texts():
            text.set_parse_math(False)
    return figure
