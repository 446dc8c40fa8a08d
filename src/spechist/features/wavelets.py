"""The small filters that the default classifier applies at every octave."""

from __future__ import annotations

import numpy as np

from ..engine import Bank
from ..engine.kernels.channel_table import N_ORIENTATIONS
from ..filters import Filter, intensity, laplacian_of_gaussian

WAVELENGTHS = (2.5, 4.0)
ANGLES = tuple(180 * index // N_ORIENTATIONS for index in range(N_ORIENTATIONS))
#: The window's standard deviation in wavelengths. Thesis 1.2 has a half by one; a window this
#: short places an edge better, and lets six orientations stand for all the others.
WINDOW = 1 / 3
#: Contrast below this share of white is noise.
FLOOR = 1e-4


def quadrature_pair(wavelength: float, angle: float) -> tuple[Filter, Filter]:
    """A round Gabor filter's cosine and sine, on one scale so that they make a magnitude."""
    reach = round(3 * WINDOW * wavelength + 0.01)
    y, x = np.mgrid[-reach : reach + 1, -reach : reach + 1]
    window = np.exp(-(x**2 + y**2) / (2 * (WINDOW * wavelength) ** 2))
    window /= window.sum()
    across = x * np.cos(np.radians(angle)) + y * np.sin(np.radians(angle))
    wave = window * np.exp(-2j * np.pi * across / wavelength)
    wave -= window * wave.sum()
    name = f"({wavelength:g},{angle:g})"
    return Filter("cos" + name, wave.real), Filter("sin" + name, wave.imag)


#: In the order of `kernels.channel_table`.
FILTERS = (
    intensity(),
    laplacian_of_gaussian(2 / 3),
    *(one for length in WAVELENGTHS for angle in ANGLES for one in quadrature_pair(length, angle)),
)
BANKS = {stride: Bank([one.kernel for one in FILTERS], stride) for stride in (1, 2, 4)}
