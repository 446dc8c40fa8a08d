"""From quadrature responses to the default classifier's channels, and their sums.

Planes are flat. Each image has weights for its pixels, or all share one set. A weight is 0 where
a pixel does not count, and the others are equal and add up to 1.
"""

from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from operator import mul
from typing import Any

import numpy as np

from .. import channel_table as table
from ..channel_table import FIRST_WAVELET, N_ORIENTATIONS, N_SCALES, SOFTENING
from ..target import LANES
from .lanes import Pointer, Value, Variable, loop, maximum, minimum, splat, sqrt, vectorised, where

#: One pass multiplies a few channels by a few others, as many as the registers hold.
TILE = (4, 4) if LANES > 8 else (2, 4)
#: The rows of an image's levels; each scale's typical energy follows.
MIDDLE, SPREAD, SPOTTINESS, ENERGY = range(4)


def divide_by_energy(planes: np.ndarray, weights: np.ndarray, floor: np.ndarray) -> None:
    """Divide each wavelet's response, in place, by the local energy of its scale."""
    _divide_by_energy(planes, weights, floor)


def texture_sums(
    planes: np.ndarray, weights: np.ndarray, floor: np.ndarray, scratch: Any, out: np.ndarray
) -> None:
    """Add `channel_table.SUMS` to each image's row of ``out``.

    The channels exist only for a run of pixels at a time, which stays in the core's cache.
    """
    levels, channels, sums = scratch
    run = channels.shape[1]
    for image in range(len(planes)):
        weight = weights[min(image, len(weights) - 1)]
        _measure(planes[image], weight, floor, levels, sums)
        for start in range(0, len(weight), run):
            count = min(run, len(weight) - start)
            _derive(planes[image], weight, levels, start, count, channels)
            _add_up(channels, count, sums)
        _total_lanes(sums, out[image])


@vectorised
def _divide_by_energy(planes: Pointer, weights: Pointer, floor: Pointer) -> None:
    n_images, n_planes, size = planes.shape
    for image in loop(0, n_images):
        for scale in loop(0, N_SCALES):
            own = _wavelets(planes + image * n_planes * size, scale, size)
            typical = _typical_energy(own, weights, size) + floor[0]
            for at in loop(0, size, LANES):
                parts = _parts(own, size, at)
                gain = 1 / (_energy(parts) + typical * SOFTENING)
                for index, part in enumerate(parts):
                    own.store(index * size + at, part * gain)


@vectorised
def _measure(
    planes: Pointer, weight: Pointer, floor: Pointer, levels: Pointer, sums: Pointer
) -> None:
    """Find an image's levels, and start its sums."""
    size = planes.shape[1]
    pixels, spots = planes + table.PIXELS * size, planes + table.SPOTS * size
    middle = _mean(pixels.load, weight, size)
    spread = sqrt(_mean(lambda at: _square(pixels.load(at) - middle), weight, size))
    spottiness = _mean(lambda at: _size(spots.load(at)), weight, size)
    levels.store(MIDDLE * LANES, middle)
    levels.store(SPREAD * LANES, spread + floor[0])
    levels.store(SPOTTINESS * LANES, spottiness + floor[0])
    for index in loop(0, table.N_SUMS):
        sums.store(index * LANES, splat(0))
    for scale in loop(0, N_SCALES):
        typical = _typical_energy(_wavelets(planes, scale, size), weight, size) + floor[0]
        levels.store((scale + ENERGY) * LANES, typical)
        sums.store((scale + table.SUMS["energies"].start) * LANES, typical * (1 / LANES))


@vectorised
def _derive(
    planes: Pointer, weight: Pointer, levels: Pointer, start: Value, count: Value, channels: Pointer
) -> None:
    """Every channel, as 0 where a pixel does not count."""
    size, run = planes.shape[1], channels.shape[1]
    middle, spread, spottiness = (levels[row * LANES] for row in (MIDDLE, SPREAD, SPOTTINESS))
    planes, weight, gain = planes + start, weight + start, 1 / (3 * spread)
    for at in loop(0, count, LANES):
        pixel, spot = (planes.load(own * size + at) for own in (table.PIXELS, table.SPOTS))
        for channel, value in enumerate([(pixel - middle) * gain, _squashed(spot, spottiness)]):
            channels.store(table.ROUND[channel] * run + at, where(weight.load(at) > 0, value, 0))
    for scale in loop(0, N_SCALES):
        wavelets, typical = _wavelets(planes, scale, size), levels[(scale + ENERGY) * LANES]
        for at in loop(0, count, LANES):
            parts = [where(weight.load(at) > 0, part, 0) for part in _parts(wavelets, size, at)]
            for kind, values in _oriented(parts, typical).items():
                for index, value in enumerate(values):
                    channels.store((scale * N_ORIENTATIONS + kind[index]) * run + at, value)
            ring = _total(parts[::2]) * (2 / N_ORIENTATIONS)
            channels.store((scale + table.ROUND[2]) * run + at, _squashed(ring, typical))


def _oriented(parts: list[Value], typical: Value) -> dict[range, list[Value]]:
    cosines, sines, inverse = parts[::2], parts[1::2], 1 / typical
    gain = 0.5 / (_energy(parts) + typical * SOFTENING)
    relative = [cosine * gain for cosine in cosines]
    powers = [_square(c * inverse) + _square(s * inverse) for c, s in zip(cosines, sines)]  # noqa: B905
    return {
        table.SINES: [sine * gain for sine in sines],
        table.COSINES: relative,
        table.CONTRASTS: [_squashed(cosine, typical) for cosine in cosines],
        table.RANKED: _sorted(relative),
        table.MAGNITUDES: [sqrt(sqrt(power)) for power in powers],
    }


@vectorised
def _add_up(channels: Pointer, count: Value, sums: Pointer) -> None:
    """Each sum is kept lane by lane."""
    run, first = channels.shape[1], {name: span.start for name, span in table.SUMS.items()}

    def add(places: list[Value], terms: Callable[[Value], list[Value]]) -> None:
        totals = [Variable(splat(0)) for _ in places]
        for at in loop(0, count, LANES):
            for total, term in zip(totals, terms(at), strict=True):
                total.value += term
        for place, total in zip(places, totals, strict=True):
            sums.store(place * LANES, sums.load(place * LANES) + total.value)

    for index in loop(0, len(table.COUNTED)):
        start = first["ramps"] + index * len(table.KNOTS)
        channel = channels + (index + table.COUNTED.start) * run
        add([start + k for k in range(len(table.KNOTS))], partial(_ramps, channel))
    for name, members in table.PRODUCTS.items():
        for row in loop(0, len(members), TILE[0]):
            for column in loop(0, row + TILE[0], TILE[1]):
                pairs = [(row + i, column + j) for i, j in product(*map(range, TILE))]
                places = [first[name] + i * len(members) + j for i, j in pairs]
                add(places, partial(_products, channels + members.start * run, pairs))
    for index in loop(0, len(table.MAGNITUDE_SET), 8):
        rows = [index + k for k in range(8)]
        own = channels + table.MAGNITUDE_SET.start * run
        add([first["magnitudes"] + row for row in rows], partial(_values, own, rows))


def _ramps(channel: Pointer, at: Value) -> list[Value]:
    return [maximum(channel.load(at), knot) for knot in table.KNOTS]


def _products(channels: Pointer, pairs: list[tuple[Value, Value]], at: Value) -> list[Value]:
    return [mul(*_values(channels, pair, at)) for pair in pairs]


def _values(channels: Pointer, rows: Sequence[Value], at: Value) -> list[Value]:
    return [channels.load(row * channels.shape[1] + at) for row in rows]


@vectorised
def _total_lanes(sums: Pointer, out: Pointer) -> None:
    for index in loop(0, out.shape[0]):
        out.add_sum(index, sums.load(index * LANES))


def _wavelets(planes: Pointer, scale: Value, size: Value) -> Pointer:
    return planes + (FIRST_WAVELET + scale * (2 * N_ORIENTATIONS)) * size


def _typical_energy(wavelets: Pointer, weight: Pointer, size: Value) -> Value:
    return _mean(lambda at: _energy(_parts(wavelets, size, at)), weight, size)


def _mean(value_at: Callable[[Value], Value], weight: Pointer, size: Value) -> Value:
    total = Variable(splat(0))
    for at in loop(0, size, LANES):
        total.value += value_at(at) * weight.load(at)
    return total.value.across_lanes()


def _parts(wavelets: Pointer, size: Value, at: Value) -> list[Value]:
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


def joint_histograms(places: np.ndarray, out: np.ndarray) -> None:
    """Share each point among the eight bins around it.

    ``places`` is images x 3 x points, in bins, and at least one bin short of the end of ``out``.
    """
    for image in range(len(places)):
        for point in range(places.shape[2]):
            a, b, c = places[image, 0, point], places[image, 1, point], places[image, 2, point]
            i, j, k = np.uint64(a), np.uint64(b), np.uint64(c)
            for corner in range(8):
                x, y, z = np.uint64(corner >> 2), np.uint64(corner >> 1 & 1), np.uint64(corner & 1)
                share = (1 - abs(a - (i + x))) * (1 - abs(b - (j + y))) * (1 - abs(c - (k + z)))
                out[image, i + x, j + y, k + z] += share
