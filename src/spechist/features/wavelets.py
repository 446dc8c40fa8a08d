"""The small filters that the default classifier applies at every octave."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain

import numpy as np

from ..base.records import check_settings
from ..engine import Bank
from ..engine.channel_table import N_ORIENTATIONS
from ..filters import Filter, intensity, laplacian_of_gaussian

ANGLES = tuple(180 * index // N_ORIENTATIONS for index in range(N_ORIENTATIONS))
STRIDES = 1, 2, 4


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
