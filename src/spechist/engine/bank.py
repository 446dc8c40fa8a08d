"""A set of kernels, ready to filter stacks of images."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ..native import LANES, Kernel, aligned
from ..threads import spread
from .cells import Cells, grid_cells, histograms_from, padded_width
from .plan import Spectra, make_plan, make_spectra
from .tiling import BLOCK, sample_positions, tile_length, tiling

#: Filters whose reaches lie between the same two of these share their tiles.
REACHES = (8, 16, 24, 40, 64, 128, 256, 512)
#: Sampling shortens the transform by up to this factor; the rest of a stride skips samples.
MAX_FOLD = 4
#: Pixels in one call of the kernel: few enough to share out evenly and to notice Ctrl-C.
JOB_PIXELS = 1 << 18

Shape = tuple[int, int]


class Sink(NamedTuple):
    """Where the kernel puts responses: into ``planes`` if there are any, else into ``counts``."""

    planes: np.ndarray
    cells: Cells
    edges: np.ndarray
    counts: np.ndarray


class Group(NamedTuple):
    """Filters that share a stride and a tiling, and so the transform of each tile."""

    members: list[int]
    stride: int
    fold: int
    origin: Shape
    n_tiles: int
    tile: Shape
    kernel: Kernel

    def run(self, pixels: np.ndarray, tiles: tuple[int, int], sink: Sink) -> None:
        height, width = self.tile
        side = max(self.tile)
        scratch = aligned((2 * (side // LANES) + 1, side, 2, LANES))
        spectrum = scratch.reshape(-1, 2, LANES)[: height // LANES * width]
        parts = spectrum.reshape(-1, width, 2, LANES), scratch[side // LANES : -1], scratch[-1]
        self.kernel(pixels, tiles, parts, sink)

    def jobs(self, n_pixels: int) -> list[tuple[int, int]]:
        """Ranges of tiles."""
        n_jobs = min(self.n_tiles, math.ceil(n_pixels / JOB_PIXELS))
        return list(pairwise(self.n_tiles * job // n_jobs for job in range(n_jobs + 1)))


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
        self._spectra: dict[tuple[object, ...], Spectra] = {}
        self._groups = lru_cache(64)(self._make_groups)

    def __reduce__(self) -> tuple[object, ...]:
        return Bank, (self.kernels, self.strides)

    def responses(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """Images x filters x rows x columns, at the one stride that all the filters share."""
        width = len(sample_positions(pixels.shape[2], self.strides[0]))
        step = self.strides[0] // _fold(self.strides[0])
        return self.planes(pixels, threads)[..., ::step, : width * step : step]

    def planes(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """`responses` as the kernels store them, with columns padded to whole blocks."""
        if len(set(self.strides)) > 1:
            raise ValueError("responses at different strides do not stack")
        pixels = np.ascontiguousarray(pixels, np.float32)
        groups = self._groups(pixels.shape[1:])
        cells = grid_cells(pixels.shape[1:], (1, 1), groups[0].stride, groups[0].fold)
        size = cells.down.shape[1], padded_width(cells.across.shape[1])
        planes = aligned((len(pixels), len(self.kernels), *size))
        if LANES < BLOCK:  # narrow vectors stop short of the padding, which must not hold NaN
            planes[..., -BLOCK:] = 0
        sink = Sink(planes, cells, np.empty((0, 0), np.float32), np.empty((0, 0, 0, 0)))
        jobs = [(group, tiles) for group in groups for tiles in group.jobs(pixels.size)]
        spread(lambda job: job[0].run(pixels, job[1], sink), jobs, threads)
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

        ``edges`` is filters x inner edges, and ``masks`` says which pixels count.
        """
        pixels = np.ascontiguousarray(pixels, np.float32)
        edges = np.ascontiguousarray(edges, np.float32)
        if len(edges) != len(self.kernels) or (masks is not None and masks.shape != pixels.shape):
            raise ValueError("edges must match the kernels, and masks the pixels")
        shape = len(pixels), len(edges), grid[0] * grid[1], edges.shape[1]
        groups = self._groups(pixels.shape[1:])
        cells = {group.stride: _cells(group, pixels.shape[1:], grid, masks) for group in groups}

        def count(job: tuple[Group, tuple[int, int]]) -> np.ndarray:
            group, tiles = job
            counts = np.zeros(shape)
            no_planes = np.empty((0, 0, 0, 0), np.float32)
            group.run(pixels, tiles, Sink(no_planes, cells[group.stride], edges, counts))
            return counts

        jobs = [(group, tiles) for group in groups for tiles in group.jobs(pixels.size)]
        above = np.add.reduce(spread(count, jobs, threads))  # whole numbers, so exact
        histograms = np.empty((*shape[:3], shape[3] + 1), np.float32)
        for stride, own in cells.items():
            members = np.equal(self.strides, stride)
            histograms[:, members] = histograms_from(above[:, members], own.totals())
        return histograms

    def _make_groups(self, shape: Shape) -> list[Group]:
        """Largest first, which shares the work out best."""
        classes = defaultdict(list)
        for index, (kernel, stride) in enumerate(zip(self.kernels, self.strides, strict=True)):
            classes[stride, np.searchsorted(REACHES, max(kernel.shape) // 2)].append(index)
        merged: dict[tuple[int, tuple[int, ...]], list[int]] = defaultdict(list)
        for (stride, _), members in classes.items():
            axes = zip(shape, self._reach(members), strict=True)
            lengths = tuple(tile_length(size, reach, _fold(stride)) for size, reach in axes)
            merged[stride, lengths] += members
        groups = [self._group(members, stride, shape) for (stride, _), members in merged.items()]
        return sorted(groups, key=lambda g: -len(g.members) * g.n_tiles * math.prod(g.tile))

    def _group(self, members: list[int], stride: int, shape: Shape) -> Group:
        # Kernels of one shape tend to pass the same frequencies, which makes them a cheap pair.
        members = sorted(members, key=lambda i: (self.kernels[i].size, self.kernels[i].shape))
        fold = _fold(stride)
        top, left = (int(sample_positions(size, stride)[0]) for size in shape)
        reach = self._reach(members)
        down, across = tiling(shape[0], reach[0], fold, top), tiling(shape[1], reach[1], fold, left)
        tile = down.sources.shape[1], across.sources.shape[1]
        key = (tile, *members)
        spectra = self._spectra.get(key) or make_spectra(self.kernels, members, down, across)
        if len(self._spectra) >= 64:
            self._spectra = {}
        self._spectra[key] = spectra
        kernel = Kernel("filtering.filter_tiles", make_plan(spectra, down, across))
        n_tiles = len(down.sources) * len(across.sources)
        return Group(members, stride, fold, (top, left), n_tiles, tile, kernel)

    def _reach(self, members: list[int]) -> list[int]:
        return [max(self.kernels[i].shape[axis] for i in members) // 2 for axis in (0, 1)]


def _fold(stride: int) -> int:
    return math.gcd(stride, MAX_FOLD)


def _cells(group: Group, shape: Shape, grid: Shape, masks: np.ndarray | None) -> Cells:
    (top, left), fold = group.origin, group.fold
    cells = grid_cells(shape, grid, group.stride, fold)
    return cells.masked(None if masks is None else masks[:, top::fold, left::fold])
