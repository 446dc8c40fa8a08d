"""Cuts one axis of an image into overlapping tiles whose length the Fourier kernel handles."""

from __future__ import annotations

import math
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np

#: Transforms start with groups of this many points, and tiles yield whole blocks of this width.
BLOCK = 16
#: A square tile past this side no longer fits a core's own cache.
CACHED_SIDE = 256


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


def sample_positions(size: int, stride: int) -> np.ndarray:
    """Every ``stride``-th pixel, centred."""
    return np.arange((size - 1) % stride // 2, size, stride)


@lru_cache(1024)
def tile_length(size: int, reach: int, fold: int) -> int:
    """The tile length that covers an axis with the least work."""
    unit = BLOCK * fold
    longest = max(CACHED_SIDE + 2 * unit, 4 * reach + 4 * unit)
    lengths = [n for n in range(unit, longest + 1, unit) if _radices(n // BLOCK) is not None]

    def work(length: int) -> float:
        step = _step(size, reach, fold, length)
        per_point = math.log2(length) + len(_radices(length // BLOCK) or ()) + length / CACHED_SIDE
        return math.ceil(size / step) * length * per_point if step > 0 else math.inf

    return min(lengths, key=work)


@lru_cache(256)
def tiling(size: int, reach: int, fold: int, first: int) -> Tiling:
    """Tiles that yield the responses at ``first``, ``first + fold``, and so on."""
    length = tile_length(size, reach, fold)
    step = _step(size, reach, fold, length)
    starts = np.arange(first, size, step)
    places = np.arange(length)
    places[max(length - reach, 0) :] -= length
    pixels = (starts[:, None] + places) % (2 * size)
    sources = np.minimum(pixels, 2 * size - 1 - pixels).astype(np.int32)
    bounds = np.append((starts - first) // fold, len(range(first, size, fold))).astype(np.int32)
    return Tiling(sources, bounds, _transform(length), _transform(length // fold))


def _step(size: int, reach: int, fold: int, length: int) -> int:
    """How many pixels a tile advances."""
    # A mirrored image repeats every 2 * size pixels, so such a tile needs no margin at all.
    if length >= size + 2 * reach or length % (2 * size) == 0:
        return size
    return (length - 2 * reach) // (BLOCK * fold) * (BLOCK * fold)


@cache
def _radices(n: int) -> tuple[int, ...] | None:
    """The fewest and most even factors of n up to 16, if it has any."""
    if n == 1:
        return ()
    rests = {radix: _radices(n // radix) for radix in range(2, 17) if n % radix == 0}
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
