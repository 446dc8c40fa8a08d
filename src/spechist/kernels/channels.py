"""From quadrature responses to the default classifier's channels, and their means.

Planes are flat. Each image has weights for its pixels, which sum to 1, or all share one set.
"""

from __future__ import annotations

from collections.abc import Callable
from itertools import product

import numpy as np

from ..native import LANES
from . import channel_table as table
from .channel_table import FIRST_WAVELET, N_ORIENTATIONS, N_SCALES, SOFTENING
from .lanes import Memory, Value, Variable, loop, maximum, minimum, splat, sqrt, vectorised

#: One pass multiplies this many channels by as many others.
TILE = 4


def divide_by_energy(planes: np.ndarray, weights: np.ndarray, floor: np.ndarray) -> None:
    """Divide each wavelet's response, in place, by the local energy of its scale."""
    _divide_by_energy(planes, weights, floor)


def texture_means(
    planes: np.ndarray, weights: np.ndarray, floor: np.ndarray, scratch: np.ndarray, out: np.ndarray
) -> None:
    """Add `channel_table.MEANS` to each image's row of ``out``."""
    _texture_means(planes, weights, floor, scratch, out)


@vectorised
def _divide_by_energy(planes: Memory, weights: Memory, floor: Memory) -> None:
    n_images, n_planes, size = planes.shape
    for image in loop(0, n_images):
        for scale in loop(0, N_SCALES):
            own = planes + (image * n_planes + FIRST_WAVELET + scale * (2 * N_ORIENTATIONS)) * size
            typical = _typical_energy(own, weights, size) + floor[0]
            for at in loop(0, size, LANES):
                parts = _parts(own, size, at)
                gain = 1 / (_energy(parts) + typical * SOFTENING)
                for index, part in enumerate(parts):
                    own.store(index * size + at, part * gain)


@vectorised
def _texture_means(
    planes: Memory, weights: Memory, floor: Memory, channels: Memory, out: Memory
) -> None:
    n_images, n_planes, size = planes.shape
    for image in loop(0, n_images):
        own = planes + image * n_planes * size
        weight = weights + minimum(image, weights.shape[0] - 1) * size
        means = {name: out + (image * out.shape[1] + at.start) for name, at in table.MEANS.items()}

        _derive_round(own, weight, size, floor[0], channels)
        for scale in loop(0, N_SCALES):
            wavelets = own + (FIRST_WAVELET + scale * (2 * N_ORIENTATIONS)) * size
            typical = _typical_energy(wavelets, weight, size) + floor[0]
            means["energies"].add_sum(scale, typical * (1 / LANES))
            _derive_oriented(wavelets, scale, size, typical, channels)

        for index in loop(0, len(table.COUNTED)):
            channel = channels + (index + table.COUNTED.start) * size
            _ramps(channel, weight, size, means["ramps"] + index * len(table.KNOTS))
        _products(channels, table.PHASE_SET, weight, size, means["phase_products"])
        _products(channels, table.MAGNITUDE_SET, weight, size, means["magnitude_products"])
        for index in loop(0, len(table.MAGNITUDE_SET)):
            channel = channels + (index + table.MAGNITUDE_SET.start) * size
            means["magnitudes"].add_sum(index, _mean(channel.load, weight, size) * (1 / LANES))


def _derive_round(planes: Memory, weight: Memory, size: Value, floor: Value, out: Memory) -> None:
    pixels, spots = planes + table.PIXELS * size, planes + table.SPOTS * size
    middle = _mean(pixels.load, weight, size)
    variance = _mean(lambda at: _square(pixels.load(at) - middle), weight, size)
    gain = 1 / (3 * (sqrt(variance) + floor))
    typical = _mean(lambda at: _size(spots.load(at)), weight, size) + floor
    for at in loop(0, size, LANES):
        out.store(table.ROUND[0] * size + at, (pixels.load(at) - middle) * gain)
        out.store(table.ROUND[1] * size + at, _squashed(spots.load(at), typical))


def _derive_oriented(
    wavelets: Memory, scale: Value, size: Value, typical: Value, channels: Memory
) -> None:
    inverse = 1 / typical
    for at in loop(0, size, LANES):
        parts = _parts(wavelets, size, at)
        cosines, sines = parts[::2], parts[1::2]
        gain = 0.5 / (_energy(parts) + typical * SOFTENING)
        relative = [cosine * gain for cosine in cosines]
        powers = [_square(c * inverse) + _square(s * inverse) for c, s in zip(cosines, sines)]  # noqa: B905
        derived = {
            table.SINES: [sine * gain for sine in sines],
            table.COSINES: relative,
            table.CONTRASTS: [_squashed(cosine, typical) for cosine in cosines],
            table.RANKED: _sorted(relative),
            table.MAGNITUDES: [sqrt(sqrt(power)) for power in powers],
        }
        for kind, values in derived.items():
            for index, value in enumerate(values):
                channels.store((scale * N_ORIENTATIONS + kind[index]) * size + at, value)
        ring = _total(cosines) * (2 / N_ORIENTATIONS)
        channels.store((scale + table.ROUND[2]) * size + at, _squashed(ring, typical))


def _ramps(channel: Memory, weight: Memory, size: Value, out: Memory) -> None:
    """Second differences of these means are a histogram with triangular bins."""
    totals = [Variable(splat(0)) for _ in table.KNOTS]
    for at in loop(0, size, LANES):
        value = channel.load(at)
        for knot, total in zip(table.KNOTS, totals, strict=True):
            total.value += maximum(value - knot, 0) * weight.load(at)
    for index, total in enumerate(totals):
        out.add_sum(index, total.value)


def _products(channels: Memory, members: range, weight: Memory, size: Value, out: Memory) -> None:
    first, square = channels + members.start * size, list(product(range(TILE), repeat=2))
    for row in loop(0, len(members), TILE):
        for column in loop(0, row + 1, TILE):
            totals = {place: Variable(splat(0)) for place in square}
            for at in loop(0, size, LANES):
                left = [first.load((row + i) * size + at) * weight.load(at) for i in range(TILE)]
                right = [first.load((column + j) * size + at) for j in range(TILE)]
                for i, j in square:
                    totals[i, j].value += left[i] * right[j]
            for i, j in square:
                out.add_sum((row + i) * len(members) + column + j, totals[i, j].value)


def _typical_energy(wavelets: Memory, weight: Memory, size: Value) -> Value:
    return _mean(lambda at: _energy(_parts(wavelets, size, at)), weight, size)


def _mean(value_at: Callable[[Value], Value], weight: Memory, size: Value) -> Value:
    total = Variable(splat(0))
    for at in loop(0, size, LANES):
        total.value += value_at(at) * weight.load(at)
    return total.value.across_lanes()


def _parts(wavelets: Memory, size: Value, at: Value) -> list[Value]:
    return [wavelets.load(index * size + at) for index in range(2 * N_ORIENTATIONS)]


def _energy(parts: list[Value]) -> Value:
    """The root mean square, over orientations, of the complex responses."""
    return sqrt(_total([_square(part) for part in parts]) * (1 / N_ORIENTATIONS))


def _sorted(values: list[Value]) -> list[Value]:
    """Odd-even transposition sort, in every lane."""
    values = list(values)
    for sweep in range(len(values)):
        for i in range(sweep % 2, len(values) - 1, 2):
            values[i : i + 2] = minimum(*values[i : i + 2]), maximum(*values[i : i + 2])
    return values


def _squashed(value: Value, typical: Value) -> Value:
    return value * 1.25 / (_size(value) + typical)


def _total(values: list[Value]) -> Value:
    return sum(values[1:], values[0])


def _square(value: Value) -> Value:
    return value * value


def _size(value: Value) -> Value:
    return maximum(value, -value)
