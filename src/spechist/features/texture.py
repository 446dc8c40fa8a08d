"""What a surface looks like wherever it is: wavelets' histograms and covariances, by octave."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain, product

import numpy as np

from ..base.records import check_settings
from ..engine import Bank, resample, resample_masks, sample_positions
from ..engine import channel_table as table
from ..engine.channel_table import N_ORIENTATIONS, N_SCALES
from ..engine.channels import channel_means
from ..filters import Filter, intensity, laplacian_of_gaussian
from ..images.raster import even_slices
from ..images.threads import spread

ANGLES = tuple(180 * index // N_ORIENTATIONS for index in range(N_ORIENTATIONS))
STRIDES = 1, 2, 4
#: The coarsest octave is about this many pixels wide.
COARSEST_SIDE, MAX_OCTAVES = 11, 6
type Groups = dict[str, np.ndarray]


def in_chunks(describe: Callable[[slice], Groups], count: int, step: int) -> Groups:
    """The groups of so many images, described ``step`` at a time so as to stay in the cache."""
    parts = [describe(slice(start, start + step)) for start in range(0, count, step)]
    return {name: np.concatenate([own[name] for own in parts], dtype="f4") for name in parts[0]}


@dataclass(frozen=True)
class Wavelets:
    TAG = "wavelets"

    wavelengths: tuple[float, float] = (2.5, 4.0)
    #: The window's standard deviation in wavelengths. Thesis 1.2 has a half by one; a window this
    #: short places an edge better, and lets six orientations stand for all the others.
    window: float = 1 / 3
    spot_scale: float = 2 / 3
    #: Contrast below this share of white is noise.
    floor: float = 1e-4

    def __post_init__(self) -> None:
        check_settings(self, 16)

    @cached_property
    def filters(self) -> tuple[Filter, ...]:
        """In the order of `engine.channel_table`."""
        pairs = (
            quadrature_pair(n, angle, self.window) for n in self.wavelengths for angle in ANGLES
        )
        return intensity(), laplacian_of_gaussian(self.spot_scale), *chain(*pairs)


@lru_cache(32)
def wavelet_bank(wavelets: Wavelets, stride: int = 1) -> Bank:
    return Bank([one.kernel for one in wavelets.filters], stride)


def quadrature_pair(wavelength: float, angle: float, spread: float) -> tuple[Filter, Filter]:
    """A round Gabor filter's cosine and sine, on one scale so that they make a magnitude."""
    reach = round(3 * spread * wavelength + 0.01)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    window = np.exp(-(x**2 + y**2) / (2 * (spread * wavelength) ** 2))
    window /= window.sum()
    across = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
    wave = window * np.exp(-2j * np.pi * across / wavelength)
    wave -= window * wave.sum()
    name = f"({wavelength:g},{angle:g})"
    return Filter("cos" + name, wave.real), Filter("sin" + name, wave.imag)


def octaves_for(shape: tuple[int, int]) -> int:
    return int(np.clip(math.log2(math.sqrt(math.prod(shape)) / COARSEST_SIDE), 2, MAX_OCTAVES))


@dataclass(frozen=True)
class Texture:
    TAG = "texture"

    #: A larger image is described as the mean of blocks, which bounds the memory.
    block_side: int = 512
    #: Pixels are sampled as sparsely as still gives this many samples.
    samples: int = 2000

    def __post_init__(self) -> None:
        check_settings(self, 1 << 20)

    def groups(
        self,
        grey: np.ndarray,
        masks: np.ndarray | None,
        octaves: int,
        wavelets: Wavelets,
        white: float,
        threads: int = 1,
    ) -> Groups:
        """Groups of features, each images x octaves x anything."""
        jobs, weights = [], None if masks is None else masks.astype(np.float32)
        for octave in range(octaves):
            if octave:
                half = -(-grey.shape[1] // 2), -(-grey.shape[2] // 2)
                grey = resample(grey, half)
                weights = None if weights is None else resample(weights, half)
            down, across = (even_slices(side, self.block_side) for side in grey.shape[1:])
            for rows, columns in product(down, across):
                own = None if weights is None else weights[:, rows, columns]
                jobs.append((octave, grey[:, rows, columns], own))
        results = spread(lambda job: self._means(job[1], job[2], wavelets, white), jobs, threads)
        means = np.zeros((len(grey), octaves, table.N_SUMS))
        totals = np.zeros((len(grey), octaves, 1))
        for (octave, *_), (block_means, weight) in zip(jobs, results, strict=True):
            means[:, octave] += block_means * weight
            totals[:, octave] += weight
        means /= totals
        named = {name: means[..., span] for name, span in table.SUMS.items()}
        return _groups(named, white, wavelets.floor)

    def _means(
        self, pixels: np.ndarray, masks: np.ndarray | None, wavelets: Wavelets, white: float
    ) -> tuple[np.ndarray, np.ndarray | int]:
        """A block's means, and how much of each image they stand for."""
        area, kept = pixels.shape[1] * pixels.shape[2], None
        stride = max(step for step in STRIDES if step == 1 or area >= self.samples * step**2)
        if masks is not None:
            height, width = (len(sample_positions(size, stride)) for size in pixels.shape[1:])
            kept = resample_masks(masks, (height, width))
        means = channel_means(wavelet_bank(wavelets, stride), pixels, kept, wavelets.floor * white)
        return means, area if masks is None else masks.sum((1, 2), dtype=float)[:, None]


def _groups(means: Groups, white: float, floor: float) -> Groups:
    lead = means["ramps"].shape[:2]
    histograms = _histograms(means["ramps"].reshape(*lead, len(table.COUNTED), -1))

    def of(kind: range) -> np.ndarray:
        own = histograms[:, :, kind.start - table.COUNTED.start : kind.stop - table.COUNTED.start]
        return own if kind is table.ROUND else own.reshape(*lead, N_SCALES, N_ORIENTATIONS, -1)

    products = _symmetric(means["magnitude_products"])
    covariance = products - means["magnitudes"][..., None] * means["magnitudes"][..., None, :]
    relative = np.einsum("...ii->...i", products)[..., len(table.ROUND) :]
    energies = relative.reshape(*lead, N_SCALES, -1) * means["energies"][..., None]
    energies = np.log(energies / white + floor)
    turned = covariance.reshape(*lead, -1).take(_TURNS, -1)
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
    # The square root is steep at zero, where it would magnify rounding.
    histograms = (ramps.reshape(-1, len(table.KNOTS)) @ _BENDS).reshape(ramps.shape)
    histograms[..., 0] += 1
    return np.maximum(histograms, 0) + 1e-4


def _symmetric(lower: np.ndarray) -> np.ndarray:
    return lower.take(_mirrored(math.isqrt(lower.shape[-1])), -1)


@lru_cache
def _mirrored(side: int) -> np.ndarray:
    row, column = np.indices((side, side))
    return np.maximum(row, column) * side + np.minimum(row, column)


def _log_cholesky(covariance: np.ndarray, ridge: float) -> np.ndarray:
    """Each channel's log spread, and its regression on those before it."""
    *lead, side, _ = covariance.shape
    identity, below, columns = _triangle(side)
    factor = np.linalg.cholesky(covariance + ridge * identity).reshape(*lead, -1)
    spreads = factor[..., :: side + 1]
    return np.concatenate([np.log(spreads), factor.take(below, -1) / spreads.take(columns, -1)], -1)


@lru_cache
def _triangle(side: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The identity, and the flat places and the columns of what lies below its diagonal."""
    rows, columns = np.tril_indices(side, -1)
    return np.eye(side), rows * side + columns, columns


def _turns() -> np.ndarray:
    """The flat places of `MAGNITUDE_SET`'s covariances, after each turn by one orientation."""
    oriented = len(table.ROUND) + np.arange(table.N_WAVELETS).reshape(N_SCALES, -1)
    fixed = np.arange(len(table.ROUND))
    orders = np.array([np.append(fixed, np.roll(oriented, k, 1)) for k in range(N_ORIENTATIONS)])
    return orders[:, :, None] * len(table.MAGNITUDE_SET) + orders[:, None, :]


_TURNS = _turns()
#: From the means of ramps to soft bins: second differences, but for the 1 that starts them.
_SLOPES = np.diff(np.eye(len(table.KNOTS))) / (table.KNOTS[1] - table.KNOTS[0])
_BENDS = np.diff(_SLOPES, prepend=0, append=0)
