"""What a surface looks like wherever it is: histograms and covariances, octave by octave."""

from __future__ import annotations

import math
from functools import lru_cache
from itertools import product

import numpy as np

from ..engine import resample, sample_positions
from ..engine.cells import padded_width
from ..engine.kernels import channel_table as table
from ..engine.kernels.channel_table import N_ORIENTATIONS, N_SCALES
from ..engine.loader import LANES, Kernel, aligned
from ..images.threads import spread
from .wavelets import BANKS, FLOOR

#: A larger image is described as the mean of blocks, which bounds the memory.
BLOCK_SIDE = 512
#: Pixels are sampled as sparsely as still gives this many samples.
ENOUGH_SAMPLES = 2000
#: The coarsest octave is about this many pixels wide.
COARSEST_SIDE, MAX_OCTAVES = 11, 6
#: Pixels whose channels exist at once. A power of two would crowd them into a few cache sets.
RUN = 33 * LANES

_texture_sums = Kernel("channels.texture_sums")
_SCRATCH = (3 + N_SCALES, LANES), (table.MAGNITUDES.stop, RUN), (table.N_SUMS, LANES)
Groups = dict[str, np.ndarray]


def octaves_for(shape: tuple[int, int]) -> int:
    return int(np.clip(math.log2(math.sqrt(math.prod(shape)) / COARSEST_SIDE), 2, MAX_OCTAVES))


def texture_groups(
    grey: np.ndarray, masks: np.ndarray | None, octaves: int, white: float, threads: int = 1
) -> Groups:
    """Groups of features, each images x octaves x anything."""
    pyramid = [(grey, None if masks is None else masks.astype(np.float32))]
    for _ in range(octaves - 1):
        pixels, weights = pyramid[-1]
        half = -(-pixels.shape[1] // 2), -(-pixels.shape[2] // 2)
        pyramid.append(
            (resample(pixels, half), weights if weights is None else resample(weights, half))
        )
    jobs = [(octave, block) for octave, level in enumerate(pyramid) for block in _blocks(*level)]
    results = spread(lambda job: _block_means(*job[1], white), jobs, threads)
    means = np.zeros((len(grey), octaves, table.N_SUMS))
    totals = np.zeros((len(grey), octaves, 1))
    for (octave, _), (own, weight) in zip(jobs, results, strict=True):
        means[:, octave] += own * weight
        totals[:, octave] += weight
    means /= totals
    return _groups({name: means[..., span] for name, span in table.SUMS.items()}, white)


def _blocks(
    pixels: np.ndarray, weights: np.ndarray | None
) -> list[tuple[np.ndarray, np.ndarray | None]]:
    cuts = []
    for size in pixels.shape[1:]:
        count = -(-size // BLOCK_SIDE)
        cuts.append([slice(size * i // count, size * (i + 1) // count) for i in range(count)])
    return [
        (pixels[:, rows, columns], None if weights is None else weights[:, rows, columns])
        for rows, columns in product(*cuts)
    ]


def _block_means(
    pixels: np.ndarray, masks: np.ndarray | None, white: float
) -> tuple[np.ndarray, np.ndarray | int]:
    """The kernel's means, and how much of each image they stand for."""
    area = pixels.shape[1] * pixels.shape[2]
    stride = max(step for step in BANKS if step == 1 or area >= ENOUGH_SAMPLES * step**2)
    planes = BANKS[stride].planes(pixels)
    planes = planes.reshape(*planes.shape[:2], -1)
    weights = even_weights(pixels.shape[1:], stride)
    if masks is not None:
        height, width = (len(sample_positions(size, stride)) for size in pixels.shape[1:])
        weights = weights.repeat(len(masks), 0)
        inside = weights.reshape(len(masks), height, -1)[..., :width]
        shares = masks if stride == 1 else resample(masks, (height, width))
        inside[:] = shares >= shares.max((1, 2), keepdims=True) / 2
        weights /= weights.sum(1, keepdims=True)
    sums = np.zeros((len(pixels), table.N_SUMS))
    scratch = tuple(map(aligned, _SCRATCH))
    _texture_sums(planes, weights, np.array([FLOOR * white], "f4"), scratch, sums)
    means = _means(sums, np.count_nonzero(weights, axis=1)[:, None], weights.shape[1])
    return means, area if masks is None else masks.sum((1, 2), dtype=float)[:, None]


def _means(sums: np.ndarray, counted: np.ndarray, n_samples: int) -> np.ndarray:
    """Samples that do not count were summed as 0. Ramps become means of max(channel - knot, 0)."""
    knots = np.tile(table.KNOTS, len(table.COUNTED))
    sums[:, table.SUMS["ramps"]] -= (n_samples - counted) * np.maximum(knots, 0) + counted * knots
    sums[:, table.SUMS["energies"].stop :] /= counted
    return sums


@lru_cache(256)
def even_weights(shape: tuple[int, int], stride: int) -> np.ndarray:
    """Equal weights on the samples of a flat plane, and none on its padding."""
    height, width = (len(sample_positions(size, stride)) for size in shape)
    weights = np.zeros((height, padded_width(width)), np.float32)
    weights[:, :width] = 1 / (height * width)
    return weights.reshape(1, -1)


def _groups(means: Groups, white: float) -> Groups:
    lead = means["ramps"].shape[:2]
    histograms = _histograms(means["ramps"].reshape(*lead, len(table.COUNTED), -1))

    def of(kind: range) -> np.ndarray:
        own = histograms[:, :, kind.start - table.COUNTED.start : kind.stop - table.COUNTED.start]
        return own if kind is table.ROUND else own.reshape(*lead, N_SCALES, N_ORIENTATIONS, -1)

    products = _symmetric(means["magnitude_products"])
    covariance = products - means["magnitudes"][..., None] * means["magnitudes"][..., None, :]
    relative = np.einsum("...ii->...i", products)[..., len(table.ROUND) :]
    energies = relative.reshape(*lead, N_SCALES, -1) * means["energies"][..., None]
    energies = np.log(energies / white + FLOOR)
    turned = covariance[..., _TURNS[:, :, None], _TURNS[:, None, :]]
    return {
        "cosines": np.sqrt(of(table.COSINES)),
        "contrasts": np.sqrt(of(table.CONTRASTS)),
        "energies": energies,
        "magnitude covariances": _log_cholesky(covariance, 1e-3),
        "phase covariances": _log_cholesky(_symmetric(means["phase_products"]), 5e-3),
        "ranked cosines": np.sqrt(of(table.RANKED)),
        "pooled contrasts": np.sqrt(of(table.CONTRASTS).mean(3)),
        "spots": np.sqrt(of(table.ROUND)),
        "ranked energies": np.sort(energies),
        "pooled covariances": _log_cholesky(turned.mean(2), 1e-3),
    }


def _histograms(ramps: np.ndarray) -> np.ndarray:
    above = (ramps[..., :-1] - ramps[..., 1:]) / (table.KNOTS[1] - table.KNOTS[0])
    # The square root is steep at zero, where it would magnify rounding.
    return np.maximum(-np.diff(above, prepend=1, append=0), 0) + 1e-4


def _symmetric(lower: np.ndarray) -> np.ndarray:
    return lower[..., _mirrored(math.isqrt(lower.shape[-1]))]


@lru_cache
def _mirrored(side: int) -> np.ndarray:
    row, column = np.indices((side, side))
    return np.maximum(row, column) * side + np.minimum(row, column)


def _log_cholesky(covariance: np.ndarray, ridge: float) -> np.ndarray:
    """Each channel's log spread, and its regression on those before it."""
    side = covariance.shape[-1]
    factor = np.linalg.cholesky(covariance + ridge * np.eye(side))
    spreads = np.einsum("...ii->...i", factor)
    slopes = (factor / spreads[..., None, :])[..., np.tri(side, k=-1, dtype=bool)]
    return np.concatenate([np.log(spreads), slopes], axis=-1)


def _turns() -> np.ndarray:
    """The order of `MAGNITUDE_SET` after each rotation by a step of orientation."""
    oriented = len(table.ROUND) + np.arange(table.N_WAVELETS).reshape(N_SCALES, -1)
    fixed = np.arange(len(table.ROUND))
    return np.array([np.append(fixed, np.roll(oriented, k, 1)) for k in range(N_ORIENTATIONS)])


_TURNS = _turns()
