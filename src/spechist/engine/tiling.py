"""Cuts an image into the tiles that kernels filter."""

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

from .target import LANES, padded_width

#: Transforms start with groups of this many points, and tiles yield whole blocks of this width.
BLOCK = max(LANES, 8)
#: The points that a later stage takes at once. With few registers, only these run well.
RADICES = range(2, 17) if LANES == 16 else (2, 3, 4, 5, 6, 8)
#: A tile's side, unless a filter needs more. Past it, cache misses cost what the margins save.
MAX_SIDE = 448
#: A spectrum is folded by up to this factor; the rest of a stride skips samples.
MAX_FOLD = 4
#: The most samples down and across a tile that is convolved directly, and the most pixels.
WINDOW_SIDES, WINDOW_PIXELS = (32, 64), (256, 512)

type Shape = tuple[int, int]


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
    span: int  # the places of one phase


def fold_of(stride: int) -> int:
    """How many times a stride folds a spectrum. Powers of two leave more lengths of tile."""
    return math.gcd(stride, 3 if stride % 2 else MAX_FOLD)


def sample_positions(size: int, stride: int) -> range:
    """Every ``stride``-th pixel, centred."""
    return range((size - 1) % stride // 2, size, stride)


class Axis(NamedTuple):
    """An axis of an image, whose responses are wanted at ``first``, ``first + fold``, and so on."""

    size: int
    reach: int
    fold: int
    first: int
    across: bool  # a tile yields whole vectors across


class Cover(NamedTuple):
    """A way to tile an axis."""

    length: int
    extent: int  # of all the tiles, end to end
    passes: float  # the work of transforming a point, about log2(length)


@lru_cache(1024)
def covers(axis: Axis) -> list[Cover]:
    """The few that are worth weighing: each takes less work than any with shorter tiles."""
    unit, found = BLOCK * axis.fold, list[Cover]()
    for length in range(unit, max(MAX_SIDE, 4 * axis.reach + 4 * unit) + 1, unit):
        radices, step = _radices(length // BLOCK), _step(axis, length)
        if radices is not None and step > 0:
            extent = math.ceil(axis.size / step) * length
            passes = math.log2(length) + len(radices) / 2
            if not found or extent * passes < found[-1].extent * found[-1].passes:
                found.append(Cover(length, extent, passes))
    return found


@lru_cache(256)
def tiling(axis: Axis, length: int) -> Tiling:
    """Tiles to transform."""
    size, reach, fold, first, _ = axis
    starts = np.arange(first, size, _step(axis, length))
    places = np.arange(length)
    places[max(length - reach, 0) :] -= length
    sources = _mirrored(starts[:, None] + places, size)
    bounds = np.append((starts - first) // fold, len(range(first, size, fold))).astype(np.int32)
    return Tiling(sources, bounds, _transform(length), _transform(length // fold))


@lru_cache(256)
def windows(axis: Axis) -> Windows:
    """Tiles to convolve directly. Down, each yields whole pairs of rows."""
    size, reach, fold, first, across = axis
    n_samples, unit = len(range(first, size, fold)), LANES if across else 2
    most = min(WINDOW_SIDES[across], max(unit, WINDOW_PIXELS[across] // fold))
    step = unit * math.ceil(n_samples / math.ceil(n_samples / most) / unit)
    starts, span = np.arange(0, n_samples, step), step + 2 * reach // fold
    places = np.arange(padded_width(fold * span) if across else fold * span)
    if across:
        places[: fold * span] = places[: fold * span].reshape(span, fold).T.ravel()
    sources = _mirrored(first - reach + fold * starts[:, None] + places, size)
    return Windows(sources, np.append(starts, n_samples).astype(np.int32), reach, fold, span)


def _mirrored(pixels: np.ndarray, size: int) -> np.ndarray:
    pixels = pixels % (2 * size)
    return np.minimum(pixels, 2 * size - 1 - pixels).astype(np.int32)


def _step(axis: Axis, length: int) -> int:
    """How many pixels a tile advances."""
    # A mirrored image repeats every 2 * size pixels, so such a tile needs no margin at all.
    if length >= axis.size + 2 * axis.reach or length % (2 * axis.size) == 0:
        return axis.size
    unit = axis.fold * (LANES if axis.across else 1)
    return (length - 2 * axis.reach) // unit * unit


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
