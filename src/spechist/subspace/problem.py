"""From labelled rows and settings to the points, the levels, the start and epsilon."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine.neighbours import MAX_POINTS, Roles
from ..errors import InputError
from ..learning.whitening import class_means
from .grassmann import orthonormal
from .hierarchy import Level
from .kmeans import kmeans_levels
from .principal import FisherAxes, Principal, principal_components, principal_levels

#: F is a mean over the queries. Past this many it is taken over an even sample of them, each
#: still against every reference, which keeps the time linear.
MAX_QUERIES = 8192
VALUES_AT_ONCE = 2**16

type Labelled = tuple[np.ndarray, np.ndarray]
#: Automatic K-means levels shrink by this factor, and keep this many pixels for each component.
FACTOR, ROOM = 4, 3
#: The variance past which steps are damped, over that of the noise.
STIFFNESS = 30
#: Columns come in unlike units if the widest spans this many times the median one.
UNLIKE = 10
#: Automatic panels hold this many rows of the smallest class, and there are at most so many.
PANEL_ROWS, MOST_PANELS = 20, 8


class Dataset(NamedTuple):
    rows: np.ndarray  # float32 and centred; the training rows, then any validation rows
    roles: Roles
    unit: float  # what the features were divided by


def unlike_scales(X: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
    """Each column's spread within the classes, for a table in unlike units. Otherwise none."""
    spans = np.ptp(X, axis=0).astype(float)
    if len(X) <= X.shape[1] or spans.max() <= UNLIKE * np.median(spans[spans > 0].tolist() or 0):
        return []
    codes = np.unique(y, return_inverse=True)[1]
    kept = _distinct(X, codes)  # so that neither order nor copies matter
    spans[spans == 0] = 1
    rows, codes = (X[kept] - X[kept[0]]) / spans, codes[kept]
    spreads = (rows - class_means(rows, codes, codes.max() + 1)[codes]).std(0)
    return [spans * np.maximum(spreads, 0.025)]  # a column may be constant within each class


def panel_count(roles: Roles, wanted: int | str) -> int:
    """Each panel needs two rows of every class, one to be scored and one to be its neighbour."""
    smallest = int(np.bincount(roles.classes[: roles.n_references]).min())
    if isinstance(wanted, str):
        return min(max(smallest // PANEL_ROWS, 1), MOST_PANELS, len(roles.queries))
    if wanted > max(min(smallest // 2, len(roles.queries)), 1):
        raise InputError(f"panels={wanted} is too many for a class of {smallest} distinct rows")
    return wanted


def prepare(training: Labelled, validation: Labelled | None = None) -> Dataset:
    """Put the rows in an order of their own, without copies, and say which are scored."""
    names = np.unique(training[1])
    if len(names) < 2:
        raise InputError("OCA needs two classes or more, but y has 1 class")
    sets = [training] if validation is None else [training, validation]
    if (n_rows := sum(len(X) for X, _ in sets)) > MAX_POINTS:
        raise InputError(f"OCA takes at most {MAX_POINTS:,} rows, not {n_rows:,}")
    unit = float(np.ptp(training[0], axis=0).max())
    if unit == 0:
        raise InputError("every row of X is the same, so no subspace tells the classes apart")

    classes = [_number(y, names) for _, y in sets]
    orders = [_distinct(X, own) for (X, _), own in zip(sets, classes, strict=True)]
    rows = _gather([X for X, _ in sets], orders, unit)
    ordered = np.concatenate([own[order] for own, order in zip(classes, orders, strict=True)])
    return Dataset(rows, _roles(ordered, len(orders[0])), unit)


def _number(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    if not (known := np.isin(labels, names)).all():
        raise InputError(f"y_val has the class {labels[~known].tolist()[0]!r}, which y has not")
    return np.searchsorted(names, labels)


def _distinct(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Row numbers by class and content. A copy would be its twin's neighbour in every subspace."""
    contents = X.view(f"V{X.shape[1] * X.itemsize}").ravel()
    order = np.argsort(contents, kind="stable")
    order = order[np.argsort(classes[order], kind="stable")]
    probe = X[:, :: max(1, X.shape[1] // 16)][order]  # tells most neighbours apart
    copies = (probe[1:] == probe[:-1]).all(1) & (np.diff(classes[order]) == 0)
    for suspect in np.flatnonzero(copies):
        copies[suspect] = np.array_equal(X[order[suspect]], X[order[suspect + 1]])
    return order[np.r_[True, ~copies]]


def _gather(sets: list[np.ndarray], orders: list[np.ndarray], unit: float) -> np.ndarray:
    """Offset and scale are taken out before rounding to float32, a few rows at a time."""
    origin = sets[0][orders[0][0]]
    rows = np.empty((sum(map(len, orders)), len(origin)), np.float32)
    step = max(1, VALUES_AT_ONCE // len(origin))
    for X, order, out in zip(sets, orders, np.split(rows, [len(orders[0])]), strict=False):
        for start in range(0, len(order), step):
            out[start : start + step] = (X[order[start : start + step]] - origin) * (1 / unit)
    rows -= rows.mean(0, dtype=float).astype(np.float32)
    return rows


def _roles(classes: np.ndarray, n_training: int) -> Roles:
    queries = np.arange(n_training, len(classes))
    if not len(queries):  # leave one out; a class of one is a neighbour to the others only
        queries = np.flatnonzero(np.bincount(classes)[classes] > 1)
    if not len(queries):
        raise InputError("OCA needs two different examples of some class, or a validation set")
    kept = min(len(queries), MAX_QUERIES)
    return Roles(classes, queries[np.arange(kept) * len(queries) // kept], n_training)


@dataclass(frozen=True)
class Problem:
    """One fit's data. Its principal components are computed once, and only if something asks."""

    examples: Dataset
    n_components: int
    shrinkage: str
    sizes: Sequence[int] | None  # of the levels below level 0; None chooses them
    random: np.random.Generator

    @cached_property
    def principal(self) -> Principal:
        sizes = self.sizes if self.sizes and self.shrinkage == "pca" else ()
        return principal_components(self.examples.rows, max([self.n_components, *sizes]))

    @cached_property
    def discriminant(self) -> FisherAxes:
        return FisherAxes.of(self.principal, self.examples.roles.classes)

    @property
    def noise(self) -> float:
        """The standard deviation under which a direction is not to be trusted."""
        return self.discriminant.ridge**0.5

    @property
    def stiff(self) -> float:
        """The variance past which steps are damped. It takes principal axes to single it out."""
        principal = self.shrinkage == "pca" and len(self.levels) > 1
        return STIFFNESS * self.discriminant.ridge if principal else np.inf

    @cached_property
    def levels(self) -> list[Level]:
        """Level 0 first."""
        rows = self.examples.rows
        if self.sizes is not None and not self.sizes:
            return [Level(rows)]
        if self.shrinkage == "kmeans":
            return [Level(rows), *kmeans_levels(rows, self.sizes or self._quarters(), self.random)]
        rank = len(self.principal.variances)
        sizes = sorted({min(size, rank) for size in self.sizes or [rank]}, reverse=True)
        roomy = [size for size in sizes if size >= self.n_components]
        return [Level(rows), *principal_levels(self.principal, roomy)]

    def start(self, init: str | np.ndarray) -> np.ndarray:
        """A basis at the lowest level: "random", "pca", "lda", or the rows of a given array."""
        shape = self.levels[-1].rows.shape[1], self.n_components
        if not isinstance(init, str):
            columns = self._shrink(init.T)
        elif init == "random":
            columns = self.random.standard_normal(shape)
        else:
            columns = np.hstack([self._directions(init), np.eye(*shape)])[:, : shape[1]]
        return orthonormal(columns).astype(np.float32)

    def _quarters(self) -> list[int]:
        sizes = [self.examples.rows.shape[1]]
        while (size := -(-sizes[-1] // FACTOR)) >= ROOM * self.n_components:
            sizes.append(size)
        return sizes[1:]

    def _shrink(self, columns: np.ndarray) -> np.ndarray:
        for level in self.levels[1:]:
            columns = level.shrinkage @ columns
        return columns

    def _directions(self, init: str) -> np.ndarray:
        """At the lowest level: any discriminants, then principal axes while they last."""
        lowest, flat = self.levels[-1].rows, len(self.levels) == 1
        pooled = self.shrinkage == "kmeans" and not flat
        principal = principal_components(lowest, self.n_components) if pooled else self.principal
        size = min(len(principal.variances), lowest.shape[1])
        if init == "pca":
            columns = np.eye(size, min(size, self.n_components))
        else:
            classes = self.examples.roles.classes
            discriminant = FisherAxes.of(principal, classes) if pooled else self.discriminant
            columns = discriminant.start(min(size, self.n_components), size)
        columns = columns.astype(np.float32)
        return principal.axes.T @ columns if flat or pooled else columns
