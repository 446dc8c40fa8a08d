"""A set of kernels, ready to filter stacks of images."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from ..images.threads import spread
from .cells import grid_cells, histograms_from, masked_cells
from .groups import Group, Planner, Sink
from .target import aligned
from .tiling import Shape, fold_of, sample_positions

_NO_PLANES, _NO_EDGES = np.empty((0, 0, 0, 0), np.float32), np.empty((0, 0), np.float32)
_NO_COUNTS = np.empty((0, 0, 0, 0))

Job = tuple[Group, tuple[int, int]]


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
        step = self.strides[0] // fold_of(self.strides[0])
        return self.padded_responses(pixels, threads)[..., ::step, : width * step : step]

    def padded_responses(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """`responses` in whole vectors, for other kernels of the engine."""
        if len(set(self.strides)) > 1:
            raise ValueError("responses at different strides do not stack")
        pixels = np.ascontiguousarray(pixels, np.float32)
        cells = grid_cells(pixels.shape[1:], (1, 1), self.strides[0])
        planes = aligned((len(pixels), len(self.kernels), len(cells.down.T), len(cells.across.T)))
        sink = Sink(planes, cells, _NO_EDGES, _NO_COUNTS)
        spread(lambda job: job[0].run(pixels, job[1], sink), self._jobs(pixels), threads)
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
        cells = {own: masked_cells(pixels.shape[1:], grid, own, masks) for own in set(self.strides)}

        def count(job: Job) -> np.ndarray:
            group, tiles = job
            counts = np.zeros(shape)
            group.run(pixels, tiles, Sink(_NO_PLANES, cells[group.stride], edges, counts))
            return counts

        above = np.add.reduce(spread(count, self._jobs(pixels), threads))  # whole numbers, so exact
        totals = {stride: own.totals() for stride, own in cells.items()}
        return histograms_from(above, np.stack([totals[own] for own in self.strides], axis=1))

    @cached_property
    def _planner(self) -> Planner:
        return Planner(self.kernels, self.strides)

    def _jobs(self, pixels: np.ndarray) -> list[Job]:
        groups = self._planner.groups(pixels.shape[1:])
        return [(group, tiles) for group in groups for tiles in group.jobs(pixels.size)]
