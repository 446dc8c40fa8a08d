"""A set of kernels, ready to filter stacks of images, and bin edges for its responses."""

from collections.abc import Sequence
from functools import cached_property, lru_cache

import numpy as np

from ..images.threads import spread
from .cells import grid_cells, histograms_from, masked_cells
from .groups import Group, Planner, Sink
from .loader import Constant
from .target import aligned
from .tiling import Shape, sample_positions

_NO_PLANES, _NO_EDGES = np.empty((0, 0, 0, 0), np.float32), np.empty((0, 0), np.float32)
_NO_COUNTS = np.empty((0, 0, 0, 0))

type Job = tuple[Group, tuple[int, int]]
#: Flat regions, straight edges and 8-bit pixels put many responses on one value, which the
#: engine's small errors must not split. Edges keep clear of such a value by this share of the
#: largest possible response, for rounding, and of the responses' spread, for the stop band.
ROUNDING_CLEARANCE, SPREAD_CLEARANCE = 2e-5, 0.007


class Bank:
    """Kernels, each evaluated at every ``stride``-th pixel along both axes.

    Parameters
    ----------
    kernels : sequence of 2-D arrays with odd sides
    strides : int, or one int for each kernel
    """

    def __init__(self, kernels: Sequence[np.ndarray], strides: int | Sequence[int] = 1) -> None:
        self.kernels = list(kernels)
        self.strides = [int(stride) for stride in np.broadcast_to(strides, len(self.kernels))]

    def __reduce__(self) -> tuple[object, ...]:
        return type(self), (self.kernels, self.strides)

    def responses(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """Images x filters x rows x columns, at the one stride that all the filters share."""
        width = len(sample_positions(pixels.shape[2], self.strides[0]))
        step = self.strides[0] // self._planner.groups(pixels.shape[1:])[0].fold
        return self.padded_responses(pixels, threads)[..., ::step, : width * step : step]

    def padded_responses(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """`responses` in whole vectors, for other kernels of the engine."""
        if len(set(self.strides)) > 1:
            raise ValueError("responses at different strides do not stack")
        pixels = np.ascontiguousarray(pixels, np.float32)
        first = self._planner.groups(pixels.shape[1:])[0]
        cells = _one_cell(pixels.shape[1:], first.stride, first.fold)
        shape = cells.value.down.shape[1], cells.value.across.shape[1]
        planes = aligned((len(pixels), len(self.kernels), *shape))
        sink = Sink(planes, cells, _NO_EDGES, _NO_COUNTS)
        spread(lambda job: job[0].run(pixels, job[1], sink), self._jobs(pixels, threads), threads)
        return planes

    def histograms(
        self,
        pixels: np.ndarray,
        edges: np.ndarray,
        grid: Shape = (1, 1),
        masks: np.ndarray | None = None,
        threads: int = 1,
    ) -> np.ndarray:
        """Images x filters x cells x bins. Responses are counted as they come, and not stored.

        ``edges`` is filters x increasing inner edges, and ``masks`` says which pixels count.
        """
        pixels = np.ascontiguousarray(pixels, np.float32)
        edges = np.ascontiguousarray(edges, np.float32)
        if len(edges) != len(self.kernels) or (masks is not None and masks.shape != pixels.shape):
            raise ValueError("edges must match the kernels, and masks the pixels")
        shape = len(pixels), len(edges), grid[0] * grid[1], edges.shape[1]
        size = pixels.shape[1:]
        folds = {group.stride: group.fold for group in self._planner.groups(size)}
        cells = {own: masked_cells(size, grid, own, fold, masks) for own, fold in folds.items()}

        def count(job: Job) -> np.ndarray:
            group, tiles = job
            counts = np.zeros(shape)
            group.run(pixels, tiles, Sink(_NO_PLANES, cells[group.stride], edges, counts))
            return counts

        # The counts are whole numbers, so their sum does not depend on the jobs.
        above = np.add.reduce(spread(count, self._jobs(pixels, threads), threads))
        totals = {stride: own.totals() for stride, own in cells.items()}
        return histograms_from(above, np.array([totals[s] for s in self.strides]).swapaxes(0, 1))

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.kernels, self.strides)

    def _jobs(self, pixels: np.ndarray, threads: int) -> list[Job]:
        groups = self._planner.groups(pixels.shape[1:])
        return [(group, tiles) for group in groups for tiles in group.jobs(pixels, threads)]


@lru_cache(256)
def _one_cell(shape: Shape, stride: int, fold: int) -> Constant:
    return Constant(grid_cells(shape, (1, 1), stride, fold))


def learn_edges(samples: np.ndarray, bins: int, ceilings: np.ndarray | float) -> np.ndarray:
    """Increasing inner edges, channels x (bins - 1), for samples of shape channels x values.

    The edges are near quantiles that lie closer together in the tails, where textures differ
    most. ``ceilings`` is the size of the largest response that each channel could give.
    """
    shares = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
    ranks = np.round(shares * (samples.shape[1] - 1)).astype(int)
    clearances = ROUNDING_CLEARANCE * ceilings + SPREAD_CLEARANCE * samples.std(1, dtype=float)
    channels = zip(np.sort(samples, axis=1), np.maximum(clearances, 1e-30), strict=True)
    return np.array([_clear_of_ties(values, values[ranks], gap) for values, gap in channels])


def _clear_of_ties(values: np.ndarray, quantiles: np.ndarray, clearance: float) -> np.ndarray:
    """Each edge gets two stretches of its own, and takes the middle of the emptier."""
    steps = 4 * clearance * np.arange(len(quantiles))
    starts = np.maximum.accumulate(quantiles - steps) + steps - clearance / 2
    counts = np.diff(np.searchsorted(values, starts[:, None] + clearance * np.array([0, 2, 4])))
    return starts + clearance * (1 + 2 * counts.argmin(1))
