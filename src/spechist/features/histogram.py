"""A fitted spectral histogram as plain arrays (thesis 1.2.1)."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np

from ..base.arguments import check_number
from ..engine import Bank, learn_edges
from ..errors import InputError
from ..filters import Filter, standard_bank
from ..images import Batch, Collection, Domain, Survey, Workers, map_batches, survey

type Stride = int | Literal["scale"]
type Grid = int | tuple[int, int]

MAX_FEATURES = 1 << 22
#: Bin edges come from this many training images, and this many responses of each filter.
SAMPLE_IMAGES, SAMPLE_VALUES = 128, 1 << 16
#: The sample takes at most this square out of a large image.
SAMPLE_SIDE = 512


@dataclass(frozen=True, eq=False)
class Representation:
    """Filters with their bin edges. A row runs over bands, then filters, cells and bins."""

    TAG = "spectral-histogram"

    filters: tuple[Filter, ...]
    strides: tuple[int, ...]
    edges: np.ndarray  # bands x filters x inner edges
    grid: tuple[int, int]
    domain: Domain

    def __post_init__(self) -> None:
        expected = self.domain.bands, len(self.filters)
        if self.edges.ndim != 3 or self.edges.shape[:2] != expected or not self.edges.size:
            raise InputError(f"bin edges of shape {self.edges.shape} do not fit {expected} filters")
        if len(self.strides) != len(self.filters) or min(*self.strides, *self.grid) < 1:
            raise InputError("each filter needs a positive stride, and the grid positive sides")
        _check_size(self.n_features)

    @property
    def layout(self) -> tuple[int, int, int, int]:
        """Bands, filters, cells and bins: the shape that a row unfolds to."""
        bands, n_filters, n_edges = self.edges.shape
        return bands, n_filters, self.grid[0] * self.grid[1], n_edges + 1

    @property
    def n_features(self) -> int:
        return int(np.prod(self.layout, dtype=object))

    @cached_property
    def bank(self) -> Bank:
        return Bank([one.kernel for one in self.filters], self.strides)

    def transform(self, images: Collection, workers: Workers) -> np.ndarray:
        rows = map_batches(self.rows, images, self.domain, workers)
        return np.array(rows, np.float32).reshape(len(rows), self.n_features)

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        bands = [
            self.bank.histograms(batch.pixels[:, band], edges, self.grid, batch.masks, threads)
            for band, edges in enumerate(self.edges)
        ]
        return np.stack(bands, 1).reshape(len(batch.pixels), -1)

    def select(self, indices: Sequence[int]) -> Representation:
        """Only these filters, in this order."""
        return replace(
            self,
            filters=tuple(self.filters[index] for index in indices),
            strides=tuple(self.strides[index] for index in indices),
            edges=self.edges[:, list(indices)],
        )

    def feature_names(self) -> list[str]:
        bands, _, _, bins = self.layout
        prefixes = {1: [""], 3: ["red_", "green_", "blue_"]}.get(bands)
        prefixes = prefixes or [f"band{band}_" for band in range(bands)]
        cells = list(product(*map(range, self.grid)))
        return [
            f"{prefix}{name}_cell{row},{column}_bin{index}"
            for prefix, name, (row, column), index in product(
                prefixes, _distinct([one.name for one in self.filters]), cells, range(bins)
            )
        ]


def learn_representation(
    images: Collection,
    workers: Workers,
    filters: Sequence[Filter] | None = None,
    *,
    bins: int = 11,
    stride: Stride = 1,
    grid: Grid = 1,
    surveyed: Survey | None = None,
) -> Representation:
    """Learn each filter's bin edges from a sample of the images."""
    chosen = tuple(standard_bank() if filters is None else filters)
    if not chosen or not all(isinstance(one, Filter) for one in chosen):
        raise InputError("filters is a list of at least one Filter; see filters.from_kernel")
    sides = tuple(grid) if isinstance(grid, tuple | list) and len(grid) == 2 else (grid, grid)
    rows, columns = (check_number("grid", side, int, 1) for side in sides)
    _check_size(len(chosen) * rows * columns * check_number("bins", bins, int, 2))
    strides = tuple(_stride(one, stride) for one in chosen)
    surveyed = surveyed or survey(images, workers)
    domain = surveyed.domain
    responses = _sample(images.subset(surveyed.sample(SAMPLE_IMAGES)), chosen, domain, workers)
    ceilings = np.array([domain.peak * np.abs(one.kernel).sum() for one in chosen])
    edges = np.array([learn_edges(band, bins, ceilings) for band in responses])
    return Representation(chosen, strides, edges, (rows, columns), domain)


def _sample(
    images: Collection, filters: Sequence[Filter], domain: Domain, workers: Workers
) -> np.ndarray:
    """Bands x filters x values, with as many values from each image."""
    bank, count = Bank([one.kernel for one in filters]), SAMPLE_VALUES // len(images)

    def draw(batch: Batch, threads: int) -> list[np.ndarray]:
        drawn = []
        for index, pixels in enumerate(batch.pixels):
            mask = np.ones(pixels.shape[1:], bool) if batch.masks is None else batch.masks[index]
            window = sample_window(mask, SAMPLE_SIDE)
            places = np.random.default_rng(0).choice(np.argwhere(mask[window]), count)
            planes = (bank.responses(band[window][None], threads)[0] for band in pixels)
            drawn.append(np.array([own[:, places[:, 0], places[:, 1]] for own in planes]))
        return drawn

    return np.concatenate(map_batches(draw, images, domain, Workers(workers.n_jobs)), axis=2)


def sample_window(mask: np.ndarray, side: int) -> tuple[slice, slice]:
    """At most a square of this side, around the middle of what the mask keeps."""
    rows = np.flatnonzero(mask.any(1))
    y = rows[len(rows) // 2]
    columns = np.flatnonzero(mask[y])
    top, left = np.clip(
        np.subtract((y, columns[len(columns) // 2]), side // 2),
        0,
        np.maximum(np.subtract(mask.shape, side), 0),
    )
    return slice(top, top + side), slice(left, left + side)


def _stride(one: Filter, stride: Stride) -> int:
    """By scale, a filter is sampled about twice for each wavelength that it passes."""
    if stride == "scale":
        return next(step for step in (4, 2, 1) if step == 1 or max(one.kernel.shape) > 10 * step)
    return check_number("stride", stride, int, 1)


def _check_size(n_features: int) -> None:
    if n_features > MAX_FEATURES:
        raise InputError(f"{n_features:,} features an image is past the limit of {MAX_FEATURES:,}")


def _distinct(names: list[str]) -> list[str]:
    return [name if names.count(name) == 1 else f"{name}#{i}" for i, name in enumerate(names)]
