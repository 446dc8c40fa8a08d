"""Splits a bank into groups of filters that share their tiles, and picks each group's method."""

import math
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from .loader import Kernel
from .spectra import Spectra, make_plan, make_spectra
from .taps import BUNDLE, Bundle, make_bundles, make_taps
from .target import LANES, aligned
from .tiling import Cells, Shape, cheapest_cover, fold_of, sample_positions, tiling, windows

#: Filters whose reaches lie between the same two of these always share their tiles.
REACHES = (8, 16, 24, 40, 64, 128, 256, 512)
#: Pixels in one call of the kernel: few enough to share out evenly and to notice Ctrl-C.
JOB_PIXELS = 1 << 18
#: Rough cycles a vector: of a bundle's tap, a tile's transform, a pair's gains and their inverse.
TAP_COST, FORWARD_COST, GAIN_COST, INVERSE_COST = 3.5, 50, 15, 42
#: About this share of a spectrum's rows get through a pair of filters.
PASSED_ROWS = 0.6


class Sink(NamedTuple):
    """Where the kernel puts responses: into ``planes`` if there are any, else into ``counts``."""

    planes: np.ndarray
    cells: Cells
    edges: np.ndarray
    counts: np.ndarray


class Group(NamedTuple):
    stride: int
    n_tiles: int
    work: int  # only to be compared
    scratch: tuple[tuple[int, ...], ...]  # the shapes of the arrays that the kernel works in
    kernel: Kernel

    def run(self, pixels: np.ndarray, tiles: tuple[int, int], sink: Sink) -> None:
        self.kernel(pixels, tiles, tuple(map(aligned, self.scratch)), sink)

    def jobs(self, n_pixels: int) -> list[tuple[int, int]]:
        """Ranges of tiles."""
        n_jobs = min(self.n_tiles, math.ceil(n_pixels / JOB_PIXELS))
        return list(pairwise(self.n_tiles * job // n_jobs for job in range(n_jobs + 1)))


class Planner:
    """Remembers the groups of one bank for the latest sizes of image."""

    def __init__(self, kernels: Sequence[np.ndarray], strides: Sequence[int]) -> None:
        self.kernels = kernels
        classes = defaultdict(list)
        for index, (kernel, stride) in enumerate(zip(kernels, strides, strict=True)):
            classes[stride, np.searchsorted(REACHES, max(kernel.shape) // 2)].append(index)
        self._classes = [
            (stride, members, self._bundles_if_cheaper(members, stride))
            for (stride, _), members in sorted(classes.items())
        ]
        self._spectra: dict[tuple[object, ...], Spectra] = {}
        self.groups = lru_cache(64)(self._groups)

    def _bundles_if_cheaper(self, members: list[int], stride: int) -> list[Bundle]:
        if max(self._reach(members)) > REACHES[1]:
            return []
        bundles, samples = make_bundles(self.kernels, members), 1 / fold_of(stride) ** 2
        direct = TAP_COST * samples * sum(len(bundle.places) for bundle in bundles)
        fourier = FORWARD_COST + (len(members) + 1) // 2 * (GAIN_COST + INVERSE_COST * samples)
        return bundles if direct < fourier else []

    def _groups(self, shape: Shape) -> list[Group]:
        """Largest first, which shares the work out best."""
        groups, transformed = [], defaultdict[int, list[list[int]]](list)
        for stride, members, bundles in self._classes:
            if bundles:
                groups.append(self._direct(bundles, members, stride, shape))
            else:
                transformed[stride].append(members)
        for stride, classes in transformed.items():
            groups += [
                self._fourier(own, stride, shape) for own in self._merge(classes, stride, shape)
            ]
        return sorted(groups, key=lambda group: -group.work)

    def _merge(self, classes: list[list[int]], stride: int, shape: Shape) -> list[list[int]]:
        """The cheapest runs of neighbours. A run shares the image's transform, and one margin."""
        best: list[tuple[float, list[list[int]]]] = [(0, [])]  # for the first so many classes
        for stop in range(1, len(classes) + 1):
            runs = [list(chain(*classes[start:stop])) for start in range(stop)]
            best.append(
                min(
                    (work + self._fourier_work(run, stride, shape), [*before, run])
                    for (work, before), run in zip(best, runs, strict=True)
                )
            )
        return best[-1][1]

    def _fourier_work(self, members: list[int], stride: int, shape: Shape) -> float:
        down, across = (cheapest_cover(*axis[:3]) for axis in self._axes(members, stride, shape))
        rows, columns = down.extent * across.work, down.work * across.extent
        inverse = (PASSED_ROWS * rows + down.work * shape[1]) / fold_of(stride) ** 2
        return 1.5 * (rows + columns) + (len(members) + 1) // 2 * (inverse + rows / 4)

    def _direct(
        self, bundles: list[Bundle], members: list[int], stride: int, shape: Shape
    ) -> Group:
        rows, columns = self._axes(members, stride, shape)
        down, across = windows(*rows, across=False), windows(*columns, across=True)
        tile = down.sources.shape[1], across.sources.shape[1]
        n_tiles = len(down.sources) * len(across.sources)
        scratch = tile, (BUNDLE // 2, tile[0] // down.fold, 2, LANES)
        kernel = Kernel("convolving.filter_tiles", make_taps(bundles, down, across))
        return Group(stride, n_tiles, len(members) * math.prod(shape), scratch, kernel)

    def _fourier(self, members: list[int], stride: int, shape: Shape) -> Group:
        down, across = (tiling(*axis) for axis in self._axes(members, stride, shape))
        height, width = down.sources.shape[1], across.sources.shape[1]
        key = (height, width, *members)
        spectra = self._spectra.get(key) or make_spectra(self.kernels, members, down, across)
        if len(self._spectra) >= 64:
            self._spectra = {}
        self._spectra[key] = spectra
        side, n_tiles = max(height, width), len(down.sources) * len(across.sources)
        strips = (
            (height // LANES, width),
            (side // LANES, side + 1),
            (side,),
        )  # an odd pitch shuns cache conflicts
        scratch = tuple((*own, 2, LANES) for own in strips)
        kernel = Kernel("filtering.filter_tiles", make_plan(spectra, down, across))
        return Group(stride, n_tiles, len(members) * n_tiles * height * width, scratch, kernel)

    def _axes(
        self, members: list[int], stride: int, shape: Shape
    ) -> list[tuple[int, int, int, int]]:
        """Each axis's size, reach, fold and first sample."""
        return [
            (size, reach, fold_of(stride), int(sample_positions(size, stride)[0]))
            for size, reach in zip(shape, self._reach(members), strict=True)
        ]

    def _reach(self, members: list[int]) -> list[int]:
        return [max(self.kernels[i].shape[axis] for i in members) // 2 for axis in (0, 1)]
