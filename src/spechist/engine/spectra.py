"""Turns filters into the tables that the filtering kernel follows.

Two real filters ride on one complex transform, as its real and imaginary parts. A band-pass pair
passes few frequencies, and only those are stored and multiplied.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .target import LANES, aligned
from .tiling import Tiling

#: The frequencies left out change a response by about this share of its spread on natural
#: images, and by at most `NOISE_ALLOWANCE` times as much on white noise.
TOLERANCE = 1.5e-3
NOISE_ALLOWANCE = 6
#: A pair that passes more than this share of the frequencies keeps them all, and is exact.
WORTH_PRUNING = 0.6


class Spectra(NamedTuple):
    """The frequency responses of some pairs of filters, for one size of tile."""

    pairs: np.ndarray  # pairs x 2: the filters' numbers, or -1 beside one that rides alone
    starts: np.ndarray  # pairs x (strips + 1): the gains that add up to each strip
    routes: np.ndarray  # gains x 2: the point that a gain multiplies, and the slot it adds to
    gains: np.ndarray  # gains x 2 x LANES


class Plan(NamedTuple):
    """`Spectra` with the tiles that they apply to."""

    pairs: np.ndarray
    starts: np.ndarray
    routes: np.ndarray
    gains: np.ndarray
    down: Tiling
    across: Tiling
    every_strip: np.ndarray  # `starts` in which no strip is empty


def make_plan(spectra: Spectra, down: Tiling, across: Tiling) -> Plan:
    every_strip = np.arange(across.sources.shape[1] // LANES + 1, dtype=np.int32)
    return Plan(*spectra, down, across, every_strip)


def pair_up(kernels: Sequence[np.ndarray], members: Sequence[int]) -> list[tuple[int, int]]:
    """Pair filters that pass like rows, unless the stronger's rounding would swamp the weaker."""
    pairs, waiting = [], sorted(members, key=lambda index: _roughness(kernels[index]))
    while waiting:
        first = waiting.pop(0)
        norms = [np.abs(kernels[index]).sum() for index in (first, *waiting[:1])]
        alike = len(norms) == 2 and max(norms) < 4 * min(norms)
        pairs.append((first, waiting.pop(0) if alike else -1))
    return pairs


def _roughness(kernel: np.ndarray) -> float:
    """How fast a kernel changes from row to row."""
    steps = np.diff(kernel, axis=0, prepend=0, append=0)
    return round(float(np.square(steps).sum() / (np.square(kernel).sum() or 1)), 9)


def make_spectra(
    kernels: Sequence[np.ndarray], members: Sequence[int], down: Tiling, across: Tiling
) -> Spectra:
    height, width = down.sources.shape[1], across.sources.shape[1]
    n_strips, slots = len(down.folded.slots) // LANES, across.folded.slots
    pairs = pair_up(kernels, members)
    starts, routes, gains, used = [], [], [], 0
    for pair in pairs:
        parts = [frequency_response(kernels[index], height, width) for index in pair if index >= 0]
        points = _points(parts[0] + 1j * parts[1] if len(parts) == 2 else parts[0])
        strip, column = np.nonzero(_passed(points, [_points(part) for part in parts]))
        order = np.argsort(strip % n_strips, kind="stable")
        strip, column = strip[order], column[order]
        starts.append(used + np.searchsorted(strip % n_strips, np.arange(n_strips + 1)))
        routes.append(np.column_stack([strip * width + column, slots[column % len(slots)]]))
        gains.append(points[strip, column] / np.float32(2 * height * width))  # see `_forward`
        used += len(strip)
    table, joined = aligned((used, 2, LANES)), np.concatenate(gains)
    table[:, 0], table[:, 1] = joined.real, joined.imag
    return Spectra(
        np.array(pairs, np.int32),
        np.array(starts, np.int32),
        np.concatenate(routes).astype(np.int32),
        table,
    )


def frequency_response(kernel: np.ndarray, height: int, width: int) -> np.ndarray:
    """The transform of a kernel centred on the origin; one larger than the tile wraps round."""
    spectrum = kernel.astype(np.complex128)
    for length in (width, height):
        side = spectrum.shape[1]
        wrapped = np.zeros((len(spectrum), -(-side // length) * length), complex)
        wrapped[:, np.arange(side) - side // 2] = spectrum
        spectrum = np.fft.fft(wrapped.reshape(len(spectrum), -1, length).sum(1)).T
    return spectrum.astype(np.complex64)


def _points(spectrum: np.ndarray) -> np.ndarray:
    """Rows x columns as strips x points x lanes."""
    return spectrum.reshape(-1, LANES, spectrum.shape[1]).transpose(0, 2, 1)


def _passed(points: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """Which points to keep so that each filter of a pair stays within the tolerance."""
    n_strips, width, _ = points.shape
    down, across = np.fft.fftfreq(n_strips * LANES), np.fft.fftfreq(width)
    natural = _points(1 / (down[:, None] ** 2 + across**2 + 1e-5))  # power falls as 1 / f^2
    power, errors = np.abs(points) ** 2, np.zeros(points.shape[:2])
    for weights, allowance in ((natural, 1), (1, NOISE_ALLOWANCE)):
        weakest = min(float((np.abs(part) ** 2 * weights).sum()) for part in parts)
        errors += (power * weights).sum(2) / max(weakest * allowance**2, 1e-30)
    order = np.argsort(errors, axis=None, kind="stable")
    keep = np.ones(errors.size, bool)
    keep[order] = np.cumsum(errors.ravel()[order]) > TOLERANCE**2
    keep[0] = True  # the mean is far stronger than any spectrum's trend
    return keep.reshape(errors.shape) | (keep.mean() > WORTH_PRUNING)
