"""Images and labels to a model, by each published method.

scikit-learn is imported only by the methods that need it: the nearest neighbour trains in less
time than that import takes.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from ..base.prediction import checked_labels
from ..errors import InputError
from ..features.histogram import Representation, Stride, learn_representation
from ..filters import Filter
from ..images import Collection, Survey, Workers, survey
from ..learning.neighbours import Distance
from ..learning.perceptron import Perceptrons
from .banks import BANKS, eigenfilters
from .model import Components, Machines, Projected, PublishedModel
from .options import THESIS_METHODS
from .pixels import Pixels
from .pruning import prune

BINS = 16
#: The thesis's methods select at most this many filters unless told otherwise.
SELECTED = 10
DIMENSIONS = 20


@dataclass(frozen=True)
class Recipe:
    """A method with its options, which `PublishedClassifier` describes."""

    method: str
    seed: int = 0
    filters: str | Sequence[Filter] | None = None
    eigenfaces: int | None = None
    bins: int = BINS
    stride: Stride = 1
    select: int | None = None
    tolerance: float | None = None
    prior: str | ArrayLike | None = None
    distance: Distance = "chi2"
    prune_to: int | None = None
    prune_below: float | None = None
    dimensions: int | None = None

    def __post_init__(self) -> None:
        if self.select == 0 and self._steered:
            raise InputError("select=0 keeps every filter, so it takes no tolerance or prior")

    @property
    def selects(self) -> bool:
        if self.select is None:
            return self.method in THESIS_METHODS or self._steered
        return self.select > 0

    @property
    def _steered(self) -> bool:
        return self.tolerance is not None or self.prior is not None


def train_published(
    recipe: Recipe, images: Collection, labels: ArrayLike, workers: Workers
) -> PublishedModel:
    """The same images give the same model in any order."""
    classes, codes = _encode(labels, len(images))
    surveyed = survey(images, workers, labels=codes)
    features = _features(recipe, images, surveyed, workers)
    order = np.lexsort((surveyed.digests, codes))
    rows, codes = features.transform(images.subset(order), workers), codes[order]
    if isinstance(features, Representation) and recipe.selects:
        features, rows = select(recipe, features, rows, codes, workers.threads)
    decider = train_decider(recipe, rows, codes, workers.threads)
    return PublishedModel(recipe.method, classes, features, decider)


def select(
    recipe: Recipe, whole: Representation, rows: np.ndarray, codes: np.ndarray, threads: int
) -> tuple[Representation, np.ndarray]:
    """The selected filters in the order of their choice, and the rows that they give."""
    from .greedy import by_filter, prior_weights, select_filters

    thesis = recipe.method in THESIS_METHODS
    n_bands, n_filters = whole.layout[:2]
    steps = select_filters(
        by_filter(rows, n_bands, n_filters),
        codes,
        "perceptron" if thesis else "ratio",
        count=recipe.select or (SELECTED if thesis else None),
        tolerance=recipe.tolerance,
        weights=prior_weights(recipe.prior, whole.filters),
        distance=recipe.distance,
        seed=recipe.seed,
        threads=threads,
    )
    chosen = [step.filter for step in steps]
    kept = rows.reshape(len(rows), *whole.layout)[:, :, chosen]
    return whole.select(chosen), kept.reshape(len(rows), -1)


def train_decider(
    recipe: Recipe, rows: np.ndarray, codes: np.ndarray, threads: int
) -> Components | Perceptrons | Machines | Projected:
    """The method's classifier, on features that are already computed."""
    if recipe.method == "nearest":
        kept = prune(rows, codes, recipe.distance, recipe.prune_to, recipe.prune_below, threads)
        return Components.of(rows[kept], codes[kept], recipe.distance)
    from . import learners

    with learners.steady():
        if recipe.method == "perceptron":
            return learners.train_perceptron(rows, codes, recipe.seed)
        if recipe.method == "perceptron-per-class":
            return learners.train_perceptron_per_class(rows, codes, recipe.seed, threads)
        if recipe.method.startswith("svm"):
            return learners.train_machines(rows, codes, recipe.method == "svm-pairs", threads)
        return _project(recipe, rows, codes, threads)


def _project(recipe: Recipe, rows: np.ndarray, codes: np.ndarray, threads: int) -> Projected:
    from ..subspace.oca import OCA

    dimensions = recipe.dimensions or min(DIMENSIONS, len(rows) - 1, rows.shape[1])
    oca = OCA(dimensions, panels=1, rescale=False, random_state=recipe.seed, n_jobs=threads)
    oca.fit(rows, codes)
    basis = oca.components_.astype(np.float32)
    return Projected(basis, Components.of(rows @ basis.T, codes, "squared"))


def _encode(labels: ArrayLike, n_images: int) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = np.unique(checked_labels(labels, n_images), return_inverse=True)
    if len(classes) < 2:
        raise InputError("the published methods need two or more classes; the default takes one")
    return classes, codes


def _features(
    recipe: Recipe, images: Collection, surveyed: Survey, workers: Workers
) -> Representation | Pixels:
    if recipe.method == "oca-pixels":
        return Pixels.fitting(surveyed.domain)
    bank = _bank(recipe)
    if recipe.eigenfaces:
        bank += eigenfilters(images, recipe.eigenfaces, n_jobs=workers.n_jobs, surveyed=surveyed)
    return learn_representation(
        images, workers, bank, bins=recipe.bins, stride=recipe.stride, surveyed=surveyed
    )


def _bank(recipe: Recipe) -> list[Filter]:
    if recipe.filters is not None:
        return BANKS[recipe.filters]() if isinstance(recipe.filters, str) else list(recipe.filters)
    if recipe.eigenfaces:
        return []
    if recipe.method == "nearest":
        return BANKS["forty" if recipe.selects else "seven"]()
    return BANKS["standard"]()
