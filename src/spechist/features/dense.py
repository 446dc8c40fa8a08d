"""The dense representation: local statistics of small filters, at each octave of a pyramid.

The inspector and the classifier take the *tails* of each cell's spectral histogram: the largest
response of either sign. A speck or a hairline moves those, and hardly moves the other bins.

The segmenter takes *invariants*: derivatives at each pixel, and their means over wider windows.
"""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from ..engine import Bank, pyramid, resample
from ..engine.invariants import POINT_CHANNELS, Moments, moments, points
from ..engine.matching import PeakJob, cell_peaks
from ..engine.pyramid import reduce
from ..errors import InputError
from ..filters import Filter
from ..images import luminance

#: A cell of the first level is ``2 ** CELL_OCTAVES`` pixels of the image wide.
CELL_OCTAVES = 3
CELL = 1 << CELL_OCTAVES
#: A spectrum of more bands is described by this many of its cosines.
MAX_TINTS = 8
#: The invariants' coarsest level. No pixel further away than `REACH` changes one of them.
TOP, REACH = 5, 128
#: In units of the image's contrast, responses below this are taken for nothing.
FLOOR = np.float32(1e-3)
POOLED_CHANNELS = (
    *("energy", "roughness", "variance", "polarity", "pits", "peaks", "edge_tone"),
    *("edge_coherence", "line_coherence", "edge_cosine", "edge_sine"),
)


def gaussian_derivatives(sigma: float, elongation: float, orientations: int) -> tuple[Filter, ...]:
    """A spot, and then a ridge and an edge at each orientation. None responds to a constant.

    Examples
    --------
    >>> gaussian_derivatives(1, 2, 2)[:3]
    (Filter('spot', 7x7), Filter('ridge(0)', 9x9), Filter('ridge(90)', 9x9))
    """

    def derivative(name: str, reach: int, degrees: float, stretch: float) -> Filter:
        y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1] / sigma
        cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
        across, along = x * cos + y * sin, (y * cos - x * sin) / stretch
        window = np.exp(-(across**2 + along**2) / 2) * (np.hypot(x, y) * sigma < reach + 0.5)
        kernel = window * {"spot": across**2 + along**2, "ridge": across**2, "edge": across}[name]
        kernel -= window * kernel.sum() / window.sum()
        return Filter(
            name if name == "spot" else f"{name}({degrees:g})", kernel / abs(kernel).sum()
        )

    angles, reach = np.arange(orientations) * 180 / orientations, round(2 * sigma * elongation)
    oriented = [
        derivative(kind, reach, a, elongation) for kind in ("ridge", "edge") for a in angles
    ]
    return derivative("spot", round(3 * sigma), 0, 1), *oriented


@dataclass(frozen=True, eq=False)
class Tails:
    """How an image becomes grids of cells, each level with cells twice as wide as the last.

    A level's channels are logarithms of peak responses: of `fine` on the octave below, of
    `filters`, and of a spot on each tint. Then come the cell's *tones*, its mean brightness and
    tints. None changes when the whole image gets brighter.
    """

    TAG = "tails"

    #: A spot and hairlines. Past the first level, the spot alone says something new.
    fine: tuple[Filter, ...] = gaussian_derivatives(0.7, 4, 6)[:7]
    filters: tuple[Filter, ...] = gaussian_derivatives(0.95, 2.5, 6)
    n_levels: int = 3
    #: Brightness is logarithmic, but for this share of the image's mean, where noise would swell.
    dark: float = 0.4
    #: Contrast below this is noise.
    floor: float = 0.01
    #: Whether each kind of filter's peaks are ranked, so that their orientations do not matter.
    any_angle: bool = False

    def __post_init__(self) -> None:
        sound = self.fine and self.filters and min(self.dark, self.floor) > 0
        if not (sound and 1 <= self.n_levels <= 16):
            raise InputError(f"impossible tails: {self}")

    def widths(self, bands: int) -> list[int]:
        """Each level's number of channels."""
        shared = 2 * len(self.filters) + 3 * n_tints(bands) + 1
        return [shared + 2 * len(self.fine)] + [shared + 2] * (self.n_levels - 1)

    def levels(self, pixels: np.ndarray, threads: int = 1) -> list[np.ndarray]:
        """Channels x rows x columns at each level, for an image of bands x height x width."""
        grey = luminance(pixels[None])[0]
        gain = 1 / (self.dark * max(float(np.abs(grey[::3, ::3]).mean()), 1e-30))
        first = _compressed(grey, gain)[None]
        pyramid = [reduce(first)]
        if len(pixels) > 1:
            bands = _compressed(reduce(pixels), gain)
            tints = np.einsum("tb,byx->tyx", tint_axes(len(pixels)), bands)
            pyramid = [np.concatenate([pyramid[0], tints])]
        while len(pyramid) < self.n_levels:
            pyramid.append(reduce(pyramid[-1]))
        fine, filters, spot = self._banks
        jobs = [PeakJob(fine, first, CELL_OCTAVES)]
        jobs += [PeakJob(filters, planes[:1], CELL_OCTAVES - 1) for planes in pyramid]
        jobs += [PeakJob(spot, own[1:], CELL_OCTAVES - 1) for own in pyramid if len(own) > 1]
        below, *peaks = map(self._channels, jobs, cell_peaks(jobs, threads), strict=True)
        levels = []
        for index, planes in enumerate(pyramid):
            own = peaks[index :: len(pyramid)]
            levels.append(np.concatenate([below, *own, resample(planes, below.shape[1:])]))
            below = _halved(own[0][:: len(self.filters)])
        return levels

    def _channels(self, job: PeakJob, peaks: np.ndarray) -> np.ndarray:
        if self.any_angle:
            odd = np.array([not np.allclose(own, np.flip(own)) for own in job.bank.kernels])
            grey, ridges = peaks[0], np.flatnonzero(~odd)[1:]
            edges = grey[:, odd]  # half a turn negates an edge, so both signs are ranked together
            grey[:, ridges] = np.sort(grey[:, ridges], 1)
            grey[:, odd] = np.sort(edges.reshape(-1, *edges.shape[2:]), 0).reshape(edges.shape)
        return _logarithms(peaks.reshape(-1, *peaks.shape[3:]) * np.float32(1 / self.floor))

    @cached_property
    def _banks(self) -> list[Bank]:
        groups = self.fine, self.filters, self.filters[:1]
        return [Bank([one.kernel for one in group]) for group in groups]


def n_tints(bands: int) -> int:
    return min(bands - 1, MAX_TINTS)


def tint_axes(bands: int, count: int | None = None) -> np.ndarray:
    """Cosines along the spectrum; in RGB, red against blue, and green against both."""
    orders = np.arange(count or n_tints(bands)) + 1
    angles = np.pi * np.outer(orders, np.arange(bands) + 0.5) / bands
    return (np.cos(angles) * 2 / bands).astype(np.float32)


def _compressed(values: np.ndarray, gain: float) -> np.ndarray:
    """``log(1 + gain * value)``, and its mirror image for negative values."""
    if values.min() < 0:
        return np.copysign(_logarithms(np.abs(values) * np.float32(gain)), values)
    return _logarithms(values * np.float32(gain))


def _logarithms(values: np.ndarray) -> np.ndarray:
    """``log(1 + value)``, in place; NumPy's own is several times slower."""
    values += 1
    return np.log(values, out=values)


def _halved(peaks: np.ndarray) -> np.ndarray:
    """The peaks of cells twice as wide."""
    halved = peaks[:, ::2, ::2].copy()
    for y, x in (0, 1), (1, 0), (1, 1):
        others = peaks[:, y::2, x::2]
        shared = halved[:, : others.shape[1], : others.shape[2]]
        np.maximum(shared, others, out=shared)
    return halved


class Channel(NamedTuple):
    """What one plane of features is, and how it follows the image's exposure."""

    name: str
    band: int  # the plane of `opponents`
    scale: int
    level: int
    pooled: bool = False

    @property
    def degree(self) -> float:
        """The power of a gain that it is multiplied by. ``energy`` adds its logarithm instead."""
        return 0 if self.pooled else 1 if self.name == "value" else 0.5

    @property
    def oriented(self) -> bool:
        return self.name in ("edge_cosine", "edge_sine")


class FeatureStack(NamedTuple):
    """Channels that lie on one level of the pyramid."""

    level: int
    planes: np.ndarray


@dataclass(frozen=True)
class Invariants:
    """Channels that do not depend on orientation: for each scale, the levels that pool it.

    *Scale* 0 is the grey image, and scale ``s`` is level ``s - 1`` of its pyramid, smoothed once
    more. Each gives its value and derivatives at every pixel, and the tints' values. Ratios of its
    pooled, rectified derivatives say what kind of texture is there, whatever its contrast.
    """

    TAG = "invariants"

    pools: tuple[tuple[int, ...], ...] = ((2,), (2, 3, 4), (3, 4, 5), (4, 5), (), ())

    def __post_init__(self) -> None:
        chains = [(max(scale - 1, 0), *own, TOP + 1) for scale, own in enumerate(self.pools)]
        if not 0 < len(chains) <= TOP + 1 or any(np.diff(own).min() < 1 for own in chains):
            raise InputError(f"impossible settings: {self}")

    def finest(self, scales: int) -> Invariants:
        """The first few scales, unpooled. Their channels are the first of ours."""
        return Invariants(((),) * scales)

    def channels(self, bands: int) -> tuple[Channel, ...]:
        """In the order of the planes of `describe`."""
        return _channels(self, bands)

    def describe(self, planes: np.ndarray, finest: int = 0) -> list[FeatureStack]:
        """The channels of `opponents`, whose grey has a contrast of about 1.

        Derivatives of levels below ``finest`` are taken only at its pixels.
        """
        unpooled, pooled, scaled = [], [], planes
        for scale, levels in enumerate(self.pools):
            level = max(scale - 1, 0)
            if scale:
                scaled = pyramid.smooth(scaled[..., ::2, ::2] if level else scaled)
            skipped = max(finest - level, 0)
            unpooled.append(FeatureStack(level + skipped, points(scaled[0], 1 << skipped)))
            if len(planes) > 1:
                unpooled.append(FeatureStack(level, scaled[1:]))
            if levels:
                means, level = moments(scaled[0]), level + 1
            for wanted in levels:
                means, level = reduce(means, wanted - level), wanted
                pooled.append(FeatureStack(level, _ratios(Moments(*means))))
        return unpooled + pooled


def opponents(pixels: np.ndarray) -> np.ndarray:
    """Height x width x bands to float32 planes: the bands' mean, and then the tints."""
    bands = pixels.transpose(2, 0, 1).astype(np.float32, order="C")
    if len(bands) == 1:
        return bands
    axes = np.vstack([np.full(len(bands), 1 / len(bands), np.float32), tint_axes(len(bands))])
    return np.einsum("pb,byx->pyx", axes, bands)


def opponents_of(pixels: np.ndarray) -> np.ndarray:
    """A batch's `opponents`: planes x images x height x width."""
    return np.stack([opponents(one.transpose(1, 2, 0)) for one in pixels], 1)


def resampled(stacks: list[FeatureStack], level: int, top: int, out: np.ndarray) -> np.ndarray:
    """Fill channels x ... x rows x columns with the stacks on one level, from its row ``top``."""
    start, (height, width) = 0, out.shape[-2:]
    for own, planes in stacks:
        target, start = out[start : start + len(planes)], start + len(planes)
        if own > level:
            pyramid.expand(planes, own - level, (height, width), top, target)
        else:
            step = 1 << level - own
            target[:] = planes[..., ::step, ::step][..., top : top + height, :]
    return out


def _ratios(means: Moments) -> np.ndarray:
    """The planes of `POOLED_CHANNELS`."""
    edges, lines = means.gradient + FLOOR, means.valley + means.ridge + FLOOR
    deviation = np.sqrt(np.maximum(means.square - means.value**2, 0)) + 10 * FLOOR
    cosine, sine = means.edge_cosine / edges, means.edge_sine / edges
    channels = (
        np.log(edges),
        np.log(lines / edges),
        np.log(deviation / edges),
        (means.valley - means.ridge) / lines,
        means.pit / lines,
        means.peak / lines,
        (means.gradient_value - means.gradient * means.value) / (edges * deviation),
        np.sqrt(cosine**2 + sine**2),
        np.sqrt(means.line_cosine**2 + means.line_sine**2) / lines,
        cosine,
        sine,
    )
    return np.array(channels)


@cache
def _channels(choice: Invariants, bands: int) -> tuple[Channel, ...]:
    unpooled, pooled = [], []
    for scale, levels in enumerate(choice.pools):
        level = max(scale - 1, 0)
        unpooled += [Channel(name, 0, scale, level) for name in POINT_CHANNELS]
        unpooled += [Channel("value", band, scale, level) for band in range(1, 1 + n_tints(bands))]
        pooled += [Channel(name, 0, scale, own, True) for own in levels for name in POOLED_CHANNELS]
    return (*unpooled, *pooled)
