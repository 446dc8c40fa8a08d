"""Splits a bank into groups of filters that share their tiles, and picks each group's method."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import cache, lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from .cells import CellWeights
from .costs import direct_cost, fourier_cost, tap_cost
from .loader import Constant, Kernel, Scratch
from .spectra import Spectra, make_plan, make_spectra
from .taps import BUNDLE, Bundle, make_bundles, make_taps
from .target import LANES
from .tiling import MAX_FOLD, Axis, Shape, fold_of, sample_positions, tiling, windows

#: Filters whose reaches lie between the same two of these always share their tiles.
REACHES = (8, 16, 24, 40, 64, 128, 256, 512)
#: Taps are applied at up to this step; the rest of a stride skips samples.
MAX_STEP = 128
#: Pixels in one call of the kernel: few enough to share out evenly and to notice Ctrl-C.
JOB_PIXELS = 1 << 18
#: Work is shared among threads in parts of at least this many cycles, which outweigh Python's.
SHARED_CYCLES = 1_000_000
#: Rough cycles a vector of pixels: of a tile's transform, a pair's gains and their inverse.
FORWARD_COST, PAIR_COST, INVERSE_COST = 50, 15, 42

type Runs = list[list[int]]


class Sink(NamedTuple):
    """Where the kernel puts responses: into ``planes`` if there are any, else into ``counts``."""

    planes: np.ndarray
    cells: CellWeights | Constant
    edges: np.ndarray
    counts: np.ndarray


class Group(NamedTuple):
    stride: int
    fold: int  # the kernel yields every so many pixels, of which a stride may skip some
    n_tiles: int
    cycles: float  # roughly, for one image
    scratch: Scratch
    kernel: Kernel

    def run(self, pixels: np.ndarray, tiles: tuple[int, int], sink: Sink) -> None:
        self.kernel(pixels, tiles, self.scratch, sink)

    def jobs(self, pixels: np.ndarray, threads: int) -> list[tuple[int, int]]:
        """Ranges of tiles."""
        if self.n_tiles == 1:
            return [(0, 1)]
        shares = min(threads, int(len(pixels) * self.cycles / SHARED_CYCLES))
        n_jobs = min(self.n_tiles, max(shares, math.ceil(pixels.size / JOB_PIXELS)))
        return list(pairwise(self.n_tiles * job // n_jobs for job in range(n_jobs + 1)))


class Planner:
    """Remembers the groups of one bank for the latest sizes of image."""

    def __init__(self, kernels: Sequence[np.ndarray], strides: Sequence[int]) -> None:
        self.kernels = kernels
        classes = defaultdict(list)
        for index, (kernel, stride) in enumerate(zip(kernels, strides, strict=True)):
            classes[stride, np.searchsorted(REACHES, max(kernel.shape) // 2)].append(index)
        self._classes = defaultdict(list)  # for each stride: members, and bundles if direct
        for (stride, _), members in sorted(classes.items()):
            self._classes[stride].append((members, self._bundles_if_cheaper(members, stride)))
        self._spectra: dict[tuple[object, ...], Spectra] = {}
        self._bundles = cache(lambda *members: make_bundles(kernels, members))
        self.groups = lru_cache(64)(self._groups)

    def _bundles_if_cheaper(self, members: list[int], stride: int) -> list[Bundle]:
        if max(self._reach(members)) > REACHES[1]:
            return []
        bundles, samples = make_bundles(self.kernels, members), 1 / fold_of(stride) ** 2
        fourier = FORWARD_COST + (len(members) + 1) // 2 * (PAIR_COST + INVERSE_COST * samples)
        return bundles if tap_cost(bundles) * samples < fourier else []

    def _groups(self, shape: Shape) -> list[Group]:
        """Largest first, which shares the work out best. Those of one stride have one fold."""
        groups = [group for stride in self._classes for group in self._cheapest(stride, shape)]
        return sorted(groups, key=lambda group: -group.cycles)

    def _cheapest(self, stride: int, shape: Shape) -> list[Group]:
        classes, fold = self._classes[stride], fold_of(stride)
        direct = [self._direct(bundles, stride, fold, shape) for _, bundles in classes if bundles]
        cycles, runs = self._merge([own for own, bundles in classes if not bundles], stride, shape)
        sparse = self._sparse(stride, shape)
        if sparse and sparse.cycles < cycles + sum(group.cycles for group in direct):
            return [sparse]
        return direct + [self._fourier(members, stride, shape) for members in runs]

    def _sparse(self, stride: int, shape: Shape) -> Group | None:
        """All the filters tap by tap, on a grid that is too wide to fold a spectrum onto.

        The image's transform costs as much for any grid, while taps cost less with the square of
        its step (thesis 1.4.1).
        """
        members = [index for own, _ in self._classes[stride] for index in own]
        steps = range(MAX_FOLD + 1, min(stride, MAX_STEP) + 1)
        folds = (fold for fold in steps if stride % fold == 0)
        groups = (self._direct(self._bundles(*members), stride, fold, shape) for fold in folds)
        return min(groups, key=lambda group: group.cycles, default=None)

    def _merge(self, classes: Runs, stride: int, shape: Shape) -> tuple[float, Runs]:
        """The cheapest runs of neighbours. A run shares the image's transform, and one margin."""
        best: list[tuple[float, Runs]] = [(0, [])]  # for the first so many classes
        for stop in range(1, len(classes) + 1):
            runs = [list(chain(*classes[start:stop])) for start in range(stop)]
            best.append(
                min(
                    (cycles + self._fourier_cost(run, stride, shape)[0], [*before, run])
                    for (cycles, before), run in zip(best, runs, strict=True)
                )
            )
        return best[-1]

    def _fourier_cost(
        self, members: list[int], stride: int, shape: Shape
    ) -> tuple[float, int, int]:
        reaches = [max(self.kernels[index].shape) // 2 for index in members]
        return fourier_cost(reaches, *self._axes(members, stride, fold_of(stride), shape))

    def _direct(self, bundles: list[Bundle], stride: int, fold: int, shape: Shape) -> Group:
        members = [index for bundle in bundles for index in bundle.members]
        down, across = map(windows, self._axes(members, stride, fold, shape))
        tile = down.sources.shape[1], across.sources.shape[1]
        n_tiles = len(down.sources) * len(across.sources)
        scratch = Scratch(tile, (BUNDLE // 2, tile[0] // down.fold, 2, LANES))
        kernel = Kernel("convolving.filter_tiles", make_taps(bundles, down, across))
        return Group(stride, fold, n_tiles, direct_cost(bundles, down, across), scratch, kernel)

    def _fourier(self, members: list[int], stride: int, shape: Shape) -> Group:
        cycles, height, width = self._fourier_cost(members, stride, shape)
        axes = self._axes(members, stride, fold_of(stride), shape)
        down, across = map(tiling, axes, (height, width), strict=True)
        key = (height, width, *members)
        spectra = self._spectra.get(key) or make_spectra(self.kernels, members, down, across)
        if len(self._spectra) >= 64:
            self._spectra = {}
        self._spectra[key] = spectra
        side, n_tiles = max(height, width), len(down.sources) * len(across.sources)
        pitch = side + 1  # an odd one shuns cache conflicts
        strips = (height // LANES, width), (side // LANES, pitch), (side,)
        scratch = Scratch(*((*own, 2, LANES) for own in strips))
        kernel = Kernel("filtering.filter_tiles", make_plan(spectra, down, across))
        return Group(stride, fold_of(stride), n_tiles, cycles, scratch, kernel)

    def _axes(self, members: list[int], stride: int, fold: int, shape: Shape) -> list[Axis]:
        return [
            Axis(size, reach, fold, sample_positions(size, stride)[0], across)
            for size, reach, across in zip(shape, self._reach(members), (False, True), strict=True)
        ]

    def _reach(self, members: list[int]) -> list[int]:
        return [max(self.kernels[i].shape[axis] for i in members) // 2 for axis in (0, 1)]
