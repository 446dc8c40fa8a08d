"""Derivatives of a plane that do not depend on its orientation, from 3 x 3 filters.

Each row is first filtered down its columns into ``lines``: its values, and their mean, slope and
bend, with one mirrored value on each side and room for a whole vector more.
"""

from typing import Any, NamedTuple

import numpy as np

from ..target import LANES
from .entry import helper
from .lanes import Pointer, Value, loop, maximum, sqrt, vectorised, where
from .pyramid import binomial, mirrored, smooth_line

HALF, TWO, FOUR, SIXTH = map(np.float32, (1 / 2, 2, 4, 1 / 6))


class _Jet(NamedTuple):
    """The derivatives up to the second. The Hessian's eigenvalues are ``mean`` +- ``spread``."""

    value: Value
    dx: Value
    dy: Value
    gradient: Value
    mean: Value
    plus: Value  # (dxx - dyy) / 2
    cross: Value  # dxy
    spread: Value


def _jet(lines: Pointer, x: Value) -> _Jet:
    values, means, slopes, bends = (
        [lines.load(line * lines.shape[1] + x + shift) for shift in range(3)] for line in range(4)
    )
    dx, dy = (means[2] - means[0]) * 0.5, (slopes[0] + slopes[2] + 4 * slopes[1]) * (1 / 6)
    dxx, dyy = means[0] + means[2] - 2 * means[1], (bends[0] + bends[2] + 4 * bends[1]) * (1 / 6)
    plus, cross = (dxx - dyy) * 0.5, (slopes[2] - slopes[0]) * 0.5
    gradient, spread = sqrt(dx * dx + dy * dy), sqrt(plus * plus + cross * cross)
    return _Jet(values[1], dx, dy, gradient, (dxx + dyy) * 0.5, plus, cross, spread)


def _signed_root(vector: Value) -> Value:
    root = sqrt(maximum(vector, -vector))
    return where(vector > 0, root, -root)


@vectorised
def _point_row(lines: Pointer, width: Value, out: Pointer) -> None:
    for x in loop(0, width, LANES):
        jet = _jet(lines, x)
        high, low = _signed_root(jet.mean + jet.spread), _signed_root(jet.mean - jet.spread)
        for index, channel in enumerate((jet.value, sqrt(jet.gradient), high, low)):
            out.store(index * out.shape[1] + x, channel)


@vectorised
def _moment_row(lines: Pointer, width: Value, out: Pointer) -> None:
    for x in loop(0, width, LANES):
        jet = _jet(lines, x)
        high, low = jet.mean + jet.spread, jet.mean - jet.spread
        inverse = 1 / (jet.gradient + 1e-12)
        channels = (
            *(jet.value, jet.value * jet.value, jet.gradient, jet.gradient * jet.value),
            *(maximum(high, 0), maximum(-low, 0), maximum(low, 0), maximum(-high, 0)),
            *((jet.dx * jet.dx - jet.dy * jet.dy) * inverse, 2 * jet.dx * jet.dy * inverse),
            *(jet.plus, jet.cross),
        )
        for index, channel in enumerate(channels):
            out.store(index * out.shape[1] + x, channel)


def points(planes: np.ndarray, step: int, scratch: Any, out: np.ndarray) -> None:
    """The four point channels at every ``step``-th pixel."""
    lines, rows = scratch
    for index in range(len(planes)):
        for row in range(out.shape[2]):
            _filter_down(planes[index], step * row, lines)
            _point_row(lines, planes.shape[2], rows)
            for channel in range(len(out)):
                source, target = rows[channel], out[channel, index, row]
                if step == 1:
                    for x in range(len(target)):
                        target[x] = source[x]
                else:
                    for x in range(len(target)):
                        target[x] = source[step * x]


def moments(planes: np.ndarray, scratch: Any, out: np.ndarray) -> None:
    """The twelve moments, smoothed and halved. ``ring`` holds the last five rows of each."""
    (lines, ring, line), (height, width) = scratch, planes.shape[1:]
    for index in range(len(planes)):
        done = 0
        for row in range(out.shape[2]):
            y = 2 * row
            while done < min(y + 3, height):
                _filter_down(planes[index], done, lines)
                _moment_row(lines, width, ring[done % 5])
                done += 1
            a, b = ring[mirrored(y - 2, height) % 5], ring[mirrored(y - 1, height) % 5]
            d, e = ring[mirrored(y + 1, height) % 5], ring[mirrored(y + 2, height) % 5]
            for k in range(len(out)):
                binomial(a[k], b[k], ring[y % 5, k], d[k], e[k], line[2 : width + 2])
                smooth_line(line, width, 2, out[k, index, row])


@helper
def _filter_down(plane: np.ndarray, y: int, lines: np.ndarray) -> None:
    height, width = plane.shape
    above, row, below = plane[mirrored(y - 1, height)], plane[y], plane[mirrored(y + 1, height)]
    values, means, slopes, bends = lines[0, 1:], lines[1, 1:], lines[2, 1:], lines[3, 1:]
    for x in range(width):
        values[x], means[x] = row[x], SIXTH * (above[x] + below[x] + FOUR * row[x])
    for x in range(width):
        slopes[x], bends[x] = HALF * (below[x] - above[x]), above[x] + below[x] - TWO * row[x]
    for line in range(4):
        lines[line, 0] = lines[line, 1 + mirrored(-1, width)]
        lines[line, width + 1] = lines[line, 1 + mirrored(width, width)]
