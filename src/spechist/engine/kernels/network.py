"""A perceptron with one layer of rectified units: its scores, and its training by Adam.

The hidden layer is (features + 1) x units and the output layer classes x units. The last row of
the first holds the biases. The number of units is a multiple of `WIDTH`.
"""

import math
from typing import Any

import numpy as np

from ..target import LANES
from .entry import helper
from .lanes import Pointer, Value, Variable, loop, maximum, minimum, splat, vectorised, where

#: A product is found in tiles of this many rows and columns, whose sums all stay in registers.
ROWS, WIDTH = 8 if LANES == 16 else 4, 2 * LANES
#: The rates at which Adam forgets the gradient's mean and its square.
FORGET_MEAN, FORGET_SQUARE = np.float32(0.1), np.float32(0.02)
ZERO, TINY = np.float32(0), np.float32(1e-16)


@vectorised
def _product(left: Pointer, across: Value, along: Value, right: Pointer, out: Pointer) -> None:
    """``out[i] = sum(left[i * across + j * along] * right[j])``, so ``left`` may be transposed."""
    n_rows, width = out.shape
    for first in loop(0, n_rows, ROWS):
        rows = [minimum(first + k, n_rows - 1) for k in range(ROWS)]
        for column in loop(0, width, WIDTH):
            sums = [[Variable(splat(0)) for _ in range(2)] for _ in rows]
            for j in loop(0, right.shape[0]):
                vectors = [right.load(j * width + column + half * LANES) for half in range(2)]
                for row, totals in zip(rows, sums, strict=True):
                    factor = left[row * across + j * along]
                    for total, vector in zip(totals, vectors, strict=True):
                        total.value += factor * vector
            for row, totals in zip(rows, sums, strict=True):
                for half, total in enumerate(totals):
                    out.store(row * width + column + half * LANES, total.value)


@vectorised
def _dots(left: Pointer, right: Pointer, out: Pointer) -> None:
    """``left @ right.T``. Whole vectors are stored, so `LANES` spare values must follow ``out``."""
    n_right, width = right.shape
    for i in loop(0, left.shape[0]):
        for j in loop(0, n_right):
            total = Variable(splat(0))
            for k in loop(0, width, LANES):
                total.value += left.load(i * width + k) * right.load(j * width + k)
            out.store(i * n_right + j, total.value.across_lanes())


def score(layers: Any, planes: np.ndarray, work: Any, out: np.ndarray) -> None:
    """Features x places to classes x places, through the narrow scratch arrays of ``work``."""
    n_units, chunk = work.hidden.shape
    for start in range(0, planes.shape[1], chunk):
        for feature in range(len(planes)):
            source, target = planes[feature, start : start + chunk], work.inputs[feature]
            for x in range(len(source)):
                target[x] = source[x]
        _product(layers.hidden, 1, n_units, work.inputs, work.hidden)
        _rectify(work.hidden)
        _product(layers.output, n_units, 1, work.hidden, work.scores)
        for code in range(len(out)):
            source, target = work.scores[code], out[code, start : start + chunk]
            bias = layers.biases[code]
            for x in range(len(target)):
                target[x] = source[x] + bias


def train(course: Any, layers: Any, slopes: Any, work: Any, state: np.ndarray) -> None:
    """Minimise the cross-entropy.

    The rows of ``state`` are the parameters, their slopes, Adam's two moments, and 1 for each
    parameter that decays. ``layers`` and ``slopes`` are views of the first two.
    """
    n_inputs, n_classes = work.inputs.shape[1], len(layers.biases)
    for step in range(len(course.picks)):
        picks = course.picks[step]
        _draw(course.rows, picks, course.noise[course.offsets[step] :], work.inputs)
        _product(work.inputs, n_inputs, 1, layers.hidden, work.hidden)
        _rectify(work.hidden)
        _dots(work.hidden, layers.output, work.scores)
        _residuals(work.scores, layers.biases, course.codes, picks, slopes.biases)
        _product(work.scores, 1, n_classes, work.hidden, slopes.output)
        _back_propagate(work.scores, layers.output, work.hidden)
        _product(work.inputs, 1, n_inputs, work.hidden, slopes.hidden)
        _adam(state, course.rates[step], course.shrinks[step])


@helper
def _draw(rows: np.ndarray, picks: np.ndarray, noise: np.ndarray, out: np.ndarray) -> None:
    for index in range(len(picks)):
        row, jitter, target = rows[picks[index]], noise[index], out[index]
        for feature in range(len(row)):
            target[feature] = row[feature] + jitter[feature]


@vectorised
def _rectify(values: Pointer) -> None:
    for at in loop(0, values.shape[0] * values.shape[1], LANES):
        values.store(at, maximum(values.load(at), 0))


@helper
def _residuals(
    scores: np.ndarray, biases: np.ndarray, codes: np.ndarray, picks: np.ndarray, sums: np.ndarray
) -> None:
    """Turn the scores into the loss's slopes: the probabilities, less 1 for the right class."""
    for code in range(len(sums)):
        sums[code] = 0
    for index in range(len(picks)):
        own, highest, total = scores[index], np.float32(-np.inf), ZERO
        for code in range(len(own)):
            own[code] += biases[code]
            highest = max(highest, own[code])
        for code in range(len(own)):
            own[code] = math.exp(max(own[code] - highest, np.float32(-16)))  # no denormal numbers
            total += own[code]
        for code in range(len(own)):
            own[code] = own[code] / total - np.float32(code == codes[picks[index]])
            sums[code] += own[code]


@vectorised
def _back_propagate(residuals: Pointer, output: Pointer, hidden: Pointer) -> None:
    """Replace each hidden unit's value by the loss's slope at its input."""
    n_classes, n_units = output.shape
    for index in loop(0, hidden.shape[0]):
        for unit in loop(0, n_units, LANES):
            total, at = Variable(splat(0)), index * n_units + unit
            for code in loop(0, n_classes):
                total.value += residuals[index * n_classes + code] * output.load(
                    code * n_units + unit
                )
            hidden.store(at, where(hidden.load(at) > 0, total.value, 0))


@helper
def _adam(state: np.ndarray, rate: float, shrink: float) -> None:
    values, slopes, means, squares, decays = state[0], state[1], state[2], state[3], state[4]
    for at in range(len(values)):
        slope = slopes[at] + TINY  # so that a dead unit's moments never become denormal
        means[at] += FORGET_MEAN * (slope - means[at])
        squares[at] += FORGET_SQUARE * (slope * slope + TINY - squares[at])
    for at in range(len(values)):
        values[at] -= rate * means[at] / np.sqrt(squares[at]) + shrink * decays[at] * values[at]
