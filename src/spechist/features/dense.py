"""The dense representation: local statistics of small filters, at each octave of a pyramid.

The inspector and the classifier take the *tails* of each cell's spectral histogram: the largest
response of either sign. A speck or a hairline moves those, and hardly moves the other bins.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ..engine import Bank, resample
from ..engine.matching import cell_peaks
from ..engine.pyramid import reduce
from ..errors import InputError
from ..filters import Filter
from ..images import luminance

#: A cell of the first level is ``2 ** CELL_OCTAVES`` pixels of the image wide.
CELL_OCTAVES = 3
CELL = 1 << CELL_OCTAVES
#: A spectrum of more bands is described by this many of its cosines.
MAX_TINTS = 8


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
        window = np.exp(-(across**2 + along**2) / 2)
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

    A level's channels are the logarithms of the peak responses: of the first filter an octave
    finer, of every filter, and of the first filter on each tint. Then come the cell's *tones*:
    its mean brightness and tints. None changes when the whole image gets brighter.
    """

    TAG = "tails"

    filters: tuple[Filter, ...] = gaussian_derivatives(0.95, 2.5, 6)
    n_levels: int = 3
    #: Brightness is logarithmic, but for this share of the image's mean, where noise would swell.
    dark: float = 0.2
    #: Contrast below this is noise.
    floor: float = 0.01

    def __post_init__(self) -> None:
        if not (self.filters and 1 <= self.n_levels <= 16 and min(self.dark, self.floor) > 0):
            raise InputError(f"impossible tails: {self}")

    def n_channels(self, bands: int) -> int:
        return 2 * (1 + len(self.filters) + n_tints(bands)) + 1 + n_tints(bands)

    def levels(self, pixels: np.ndarray, threads: int = 1) -> list[np.ndarray]:
        """Channels x rows x columns at each level, for an image of bands x height x width."""
        grey = luminance(pixels[None])[0]
        gain = 1 / (self.dark * max(float(np.abs(grey[::3, ::3]).mean()), 1e-30))
        finer = _compressed(grey, gain)
        planes = reduce(finer)[None]
        if len(pixels) > 1:
            bands = _compressed(reduce(pixels), gain)
            planes = np.concatenate([planes, np.tensordot(_tint_axes(len(pixels)), bands, 1)])
        levels = []
        for _ in range(self.n_levels):
            levels.append(self._level(finer, planes, threads))
            finer, planes = planes[0], reduce(planes)
        return levels

    def _level(self, finer: np.ndarray, planes: np.ndarray, threads: int) -> np.ndarray:
        spot, bank = self._banks
        peaks = [
            cell_peaks(spot, finer, CELL_OCTAVES, threads),
            cell_peaks(bank, planes[0], CELL_OCTAVES - 1, threads),
            *(cell_peaks(spot, tint, CELL_OCTAVES - 1, threads) for tint in planes[1:]),
        ]
        shape = peaks[0].shape[2:]
        level = np.concatenate(
            [*(own.reshape(-1, *shape) for own in peaks), resample(planes, shape)]
        )
        responses = level[: -len(planes)]
        responses *= np.float32(1 / self.floor)
        responses += 1
        np.log(responses, out=responses)
        return level

    @cached_property
    def _banks(self) -> tuple[Bank, Bank]:
        kernels = [one.kernel for one in self.filters]
        return Bank(kernels[:1]), Bank(kernels)


def n_tints(bands: int) -> int:
    return min(bands - 1, MAX_TINTS)


def _tint_axes(bands: int) -> np.ndarray:
    """Cosines along the spectrum; in RGB, red against blue, and green against both."""
    angles = np.pi * np.outer(np.arange(n_tints(bands)) + 1, np.arange(bands) + 0.5) / bands
    return (np.cos(angles) * 2 / bands).astype(np.float32)


def _compressed(values: np.ndarray, gain: float) -> np.ndarray:
    """``log(1 + gain * value)``, and its mirror image for negative values."""
    sizes = np.abs(values)
    sizes *= np.float32(gain)
    sizes += 1
    np.log(sizes, out=sizes)
    return np.copysign(sizes, values, out=sizes) if values.min() < 0 else sizes
