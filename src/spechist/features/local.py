"""Local spectral histograms: counts in small cells, pooled over sliding windows.

Bins are soft and cumulative. A feature says how far a cell's responses climb the ramp between
two knots, so it changes smoothly with the image, and a window's histogram is its cells' mean.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from .. import filters
from ..engine import Bank, learn_edges
from ..engine.windows import count_cells, whole_cells
from ..errors import InputError
from ..images import Batch, luminance

#: Classes are described by windows that reach this many cells to each side.
WINDOW = 2
#: Small, round filters: larger or longer ones blur borders and tell no more classes apart.
LOG_SCALES = (math.sqrt(0.5), 1, 2, 4)
GABOR_SCALES = (2.5, 4, 8)
#: Of the edges of twelve bins, those near the 2nd, 25th, 50th, 75th and 98th percentiles.
KNOTS = [0, 3, 5, 7, 10]
RAMPS = len(KNOTS) - 1
#: The outer knots then move out by this share of their distance, so that extremes still count.
TAIL = 0.25
#: More bands than this are averaged with their neighbours.
MAX_TINTS = 16
#: Knots come from about this many responses of each filter.
SAMPLE_VALUES = 1 << 13

_N_ANGLES = len(filters.ORIENTATIONS)


@dataclass(frozen=True, eq=False)
class LocalHistograms:
    """The knots of each filter on the grey image, and then of each band's difference from grey."""

    TAG = "local-histograms"

    knots: np.ndarray  # float32: channels x (RAMPS + 1)
    bands: int
    rotation_invariant: bool
    log_scales: tuple[float, ...] = LOG_SCALES
    gabor_scales: tuple[float, ...] = GABOR_SCALES

    def __post_init__(self) -> None:
        channels = len(self.bank.kernels)
        expected = channels + min(self.bands, MAX_TINTS) * (self.bands > 1), RAMPS + 1
        if self.knots.shape != expected or self.knots.dtype != np.float32:
            raise InputError(f"local knots of shape {self.knots.shape} do not fit {expected}")
        if not (np.isfinite(self.knots).all() and (np.diff(self.knots) > 0).all()):
            raise InputError("local knots must increase")

    @property
    def bank(self) -> Bank:
        return _bank(self.rotation_invariant, self.log_scales, self.gabor_scales)

    @property
    def n_features(self) -> int:
        return len(self.knots) * RAMPS

    @property
    def tone(self) -> np.ndarray:
        """Which features count pixels' own values, and so see nothing of their neighbours."""
        channels = np.arange(self.n_features) // RAMPS
        return (channels == 0) | (channels >= len(self.bank.kernels))

    def cells(self, pixels: np.ndarray, threads: int = 1) -> np.ndarray:
        """Images x features x cell rows x cell columns, from images x bands x height x width."""
        pixels = whole_cells(pixels, "symmetric")
        planes = self.bank.responses(luminance(pixels), threads)
        counts = count_cells(planes, self.knots[: planes.shape[1]])
        if self.rotation_invariant:  # turning the image only reorders the orientations
            oriented = counts[:, 1 + len(self.log_scales) :]
            by_scale = oriented.reshape(len(counts), len(self.gabor_scales), _N_ANGLES, -1)
            oriented[:] = np.sort(by_scale, axis=2).reshape(oriented.shape)
        if self.bands > 1:
            counts = np.hstack([counts, count_cells(_tints(pixels), self.knots[planes.shape[1] :])])
        return np.ascontiguousarray(counts).reshape(len(counts), -1, *counts.shape[3:])


def learn_histograms(
    batches: Sequence[Batch], peak: float, threads: int, rotation_invariant: bool = False
) -> LocalHistograms:
    """Place the knots by a sample of responses. ``peak`` is the largest absolute pixel value."""
    count = -(-SAMPLE_VALUES // sum(len(batch.pixels) for batch in batches))
    bank = _bank(rotation_invariant, LOG_SCALES, GABOR_SCALES)
    samples = np.hstack([own for batch in batches for own in _draw(batch, bank, count, threads)])
    edges = learn_edges(samples, KNOTS[-1] + 2, peak)[:, KNOTS]
    edges[:, [0, -1]] += TAIL * np.ptp(edges, axis=1)[:, None] * [-1, 1]
    if rotation_invariant:
        oriented = edges[1 + len(LOG_SCALES) : len(bank.kernels)].reshape(
            len(GABOR_SCALES), _N_ANGLES, -1
        )
        oriented[:] = oriented.mean(1, keepdims=True)
    bands = batches[0].pixels.shape[1]
    return LocalHistograms(edges.astype(np.float32), bands, rotation_invariant)


@lru_cache(16)
def _bank(
    rotation_invariant: bool, log_scales: tuple[float, ...], gabor_scales: tuple[float, ...]
) -> Bank:
    # A sine filter changes sign on half a turn.
    parts: tuple[Literal["cos", "sin"], ...] = ("cos",) if rotation_invariant else ("cos", "sin")
    round_ones = [filters.intensity(), *map(filters.laplacian_of_gaussian, log_scales)]
    oriented = [
        filters.gabor(scale, angle, part, elongation=1)
        for part in parts
        for scale in gabor_scales
        for angle in filters.ORIENTATIONS
    ]
    return Bank([one.kernel for one in round_ones + oriented])


def _tints(pixels: np.ndarray) -> np.ndarray:
    """Each band's difference from grey."""
    groups = np.array_split(pixels, min(pixels.shape[1], MAX_TINTS), axis=1)
    return np.stack([group.mean(1) for group in groups], 1) - luminance(pixels)[:, None]


def _draw(batch: Batch, bank: Bank, count: int, threads: int) -> Iterator[np.ndarray]:
    """Channels x values for each image, at pixels that its mask keeps."""
    stacks = [bank.responses(luminance(batch.pixels), threads)]
    if batch.pixels.shape[1] > 1:
        stacks.append(_tints(batch.pixels))
    height, width = batch.pixels.shape[2:]
    for index in range(len(batch.pixels)):
        kept = height * width if batch.masks is None else np.flatnonzero(batch.masks[index])
        y, x = np.divmod(np.sort(np.random.default_rng(0).choice(kept, count)), width)
        yield np.vstack([planes[index][:, y, x] for planes in stacks])
