"""Cuts an image into the tiles that kernels filter, and the cells that they count in."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from .target import LANES, padded

#: Transforms start with groups of this many points, and tiles yield whole blocks of this width.
BLOCK = max(LANES, 8)
#: The points that a later stage takes at once. With few registers, only these run well.
RADICES = range(2, 17) if LANES == 16 else (2, 3, 4, 5, 6, 8)
#: A square tile past this side no longer fits a core's own cache.
CACHED_SIDE = 320
#: The kernels sample at up to this step; the rest of a stride skips their samples.
MAX_FOLD = 4
#: Samples down and across a tile that is convolved directly.
WINDOW_SIDES = 32, 64

Shape = tuple[int, int]


class Transform(NamedTuple):
    """What the kernel needs to transform one length."""

    stages: np.ndarray  # stages x (radix, span, index of its first root)
    roots: np.ndarray  # cosines and sines, interleaved
    slots: np.ndarray  # where each input goes, so that the output comes in order


class Tiling(NamedTuple):
    """The tiles along one axis. Sampling a response folds its spectrum onto a shorter one."""

    sources: np.ndarray  # tiles x length: the pixel at each place, with the left margin last
    bounds: np.ndarray  # tile t yields the samples bounds[t] to bounds[t + 1]
    whole: Transform
    folded: Transform


class Windows(NamedTuple):
    """The tiles along one axis, for direct convolution. Across, each is sorted by phase."""

    sources: np.ndarray  # tiles x length: the pixel at each place
    bounds: np.ndarray
    reach: int
    fold: int


def fold_of(stride: int) -> int:
    return math.gcd(stride, MAX_FOLD)


def sample_positions(size: int, stride: int) -> np.ndarray:
    """Every ``stride``-th pixel, centred."""
    return np.arange((size - 1) % stride // 2, size, stride)


class Cover(NamedTuple):
    """A way to tile an axis, ordered by the work of transforming one line."""

    work: float
    extent: int  # of all the tiles, end to end
    length: int


@lru_cache(1024)
def cheapest_cover(size: int, reach: int, fold: int) -> Cover:
    unit, covers = BLOCK * fold, []
    for length in range(unit, max(CACHED_SIDE + 2 * unit, 4 * reach + 4 * unit) + 1, unit):
        radices, step = _radices(length // BLOCK), _step(size, reach, fold, length)
        if radices is not None and step > 0:
            extent = math.ceil(size / step) * length
            per_point = math.log2(length) + len(radices) + length / CACHED_SIDE
            covers.append(Cover(extent * per_point, extent, length))
    return min(covers)


@lru_cache(256)
def tiling(size: int, reach: int, fold: int, first: int) -> Tiling:
    """Tiles that yield the responses at ``first``, ``first + fold``, and so on."""
    length = cheapest_cover(size, reach, fold).length
    step = _step(size, reach, fold, length)
    starts = np.arange(first, size, step)
    places = np.arange(length)
    places[max(length - reach, 0) :] -= length
    sources = _mirrored(starts[:, None] + places, size)
    bounds = np.append((starts - first) // fold, len(range(first, size, fold))).astype(np.int32)
    return Tiling(sources, bounds, _transform(length), _transform(length // fold))


@lru_cache(256)
def windows(size: int, reach: int, fold: int, first: int, *, across: bool) -> Windows:
    """As `tiling`. A tile yields whole vectors across, and whole pairs of rows down."""
    n_samples, unit = len(range(first, size, fold)), LANES if across else 2
    step = unit * math.ceil(n_samples / math.ceil(n_samples / WINDOW_SIDES[across]) / unit)
    starts = np.arange(0, n_samples, step)
    places = np.arange(fold * unit * math.ceil((step + 2 * reach // fold) / unit))
    places = places.reshape(-1, fold).T.ravel() if across else places
    sources = _mirrored(first - reach + fold * starts[:, None] + places, size)
    return Windows(sources, np.append(starts, n_samples).astype(np.int32), reach, fold)


def _mirrored(pixels: np.ndarray, size: int) -> np.ndarray:
    pixels = pixels % (2 * size)
    return np.minimum(pixels, 2 * size - 1 - pixels).astype(np.int32)


def _step(size: int, reach: int, fold: int, length: int) -> int:
    """How many pixels a tile advances."""
    # A mirrored image repeats every 2 * size pixels, so such a tile needs no margin at all.
    if length >= size + 2 * reach or length % (2 * size) == 0:
        return size
    return (length - 2 * reach) // (BLOCK * fold) * (BLOCK * fold)


@cache
def _radices(n: int) -> tuple[int, ...] | None:
    """The fewest and most even factors of n among `RADICES`, if it has any."""
    if n == 1:
        return ()
    rests = {radix: _radices(n // radix) for radix in RADICES if n % radix == 0}
    found = [(radix, *rest) for radix, rest in rests.items() if rest is not None]
    return min(found, key=lambda radices: (len(radices), sum(radices)), default=None)


@cache
def _transform(length: int) -> Transform:
    stages, roots, slots = [], np.empty(0, np.complex64), np.arange(BLOCK)
    for radix in _radices(length // BLOCK) or ():
        span = len(slots)
        stages.append((radix, span, 2 * len(roots)))
        turns = np.outer(np.arange(span), np.arange(radix)) / (span * radix)
        roots = np.append(roots, np.exp(2j * np.pi * turns).astype(np.complex64))
        slots = (slots[:, None] + span * np.arange(radix)).ravel()
    table = np.array(stages, np.int32).reshape(-1, 3)
    return Transform(table, roots.view(np.float32), slots.astype(np.int32))


class Cells(NamedTuple):
    """A sample is in cell (i, j) where ``down[i, y] * across[j, x] * masks[image, y, x]`` is 1."""

    down: np.ndarray
    across: np.ndarray  # padded to whole vectors, as are the masks
    rows: np.ndarray  # the span in which each row of `down` is not zero
    columns: np.ndarray
    masks: np.ndarray  # one row of ones where there is no mask

    def totals(self) -> np.ndarray:
        """How many samples each cell has: images (or 1) x cells."""
        lines = np.einsum("nyx,jx->nyj", self.masks, self.across, dtype=float)
        down = self.down if lines.shape[1] > 1 else self.down.sum(1, keepdims=True, dtype=float)
        return np.einsum("iy,nyj->nij", down, lines).reshape(len(lines), -1)


@lru_cache(256)
def grid_cells(shape: Shape, grid: Shape, stride: int) -> Cells:
    """An even grid over the kernels' samples. Those between strides are in no cell."""
    members = []
    for size, n_cells in zip(shape, grid, strict=True):
        first = sample_positions(size, stride)[0]
        pixels = np.arange(first, size, fold_of(stride))
        inside = pixels * n_cells // size == np.arange(n_cells)[:, None]
        members.append((inside & ((pixels - first) % stride == 0)).astype(np.float32))
    down, across = members[0], padded(members[1])
    ones = np.ones((1, 1, across.shape[1]), np.float32)
    return Cells(down, across, _spans(down), _spans(across), ones)


def masked_cells(shape: Shape, grid: Shape, stride: int, masks: np.ndarray | None) -> Cells:
    """`grid_cells` under masks of shape images x height x width."""
    cells, fold = grid_cells(shape, grid, stride), fold_of(stride)
    if masks is None:
        return cells
    top, left = (sample_positions(size, stride)[0] for size in shape)
    return cells._replace(masks=padded(masks[:, top::fold, left::fold]))


def histograms_from(above: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Shares of each bin, from the counts above each edge (last axis) and each cell's whole count.

    An empty cell is all zeros.
    """
    totals = totals[..., None]
    histograms = np.empty((*above.shape[:-1], above.shape[-1] + 1), np.float32)
    histograms[..., :1] = totals - above[..., :1]
    histograms[..., 1:-1] = above[..., :-1] - above[..., 1:]
    histograms[..., -1] = above[..., -1]
    histograms /= np.maximum(totals, 1).astype(np.float32)
    return histograms


def _spans(members: np.ndarray) -> np.ndarray:
    used = members > 0
    stops = np.where(used.any(1), used.shape[1] - used[:, ::-1].argmax(1), 0)
    return np.column_stack([used.argmax(1), stops]).astype(np.int32)
