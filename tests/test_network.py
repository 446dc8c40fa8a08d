"""The fused perceptron against plain NumPy."""

import numpy as np
import pytest

from spechist.engine import network
from spechist.learning.network import Network, Schedule, train_network

RNG = np.random.default_rng(0)


def layers_of(n_features, n_units, n_classes):
    shapes = (n_features + 1, n_units), (n_classes, n_units), (n_classes,)
    return network.Layers(*(RNG.standard_normal(shape, np.float32) / 3 for shape in shapes))


def forward(layers, rows):
    inputs = np.column_stack([rows, np.ones(len(rows))])
    hidden = np.maximum(inputs @ layers[0], 0)
    return inputs, hidden, hidden @ layers[1].T + layers[2]


@pytest.mark.parametrize("sizes", [(1, 32, 1), (13, 32, 3), (40, 64, 11)])
@pytest.mark.parametrize("count", [1, 64, 201])
def test_logits(sizes, count):
    layers, rows = layers_of(*sizes), RNG.normal(size=(count, sizes[0]))
    scales, offsets = RNG.normal(size=(2, sizes[0]))
    found = Network(*layers).after(scales, offsets).logits(rows.T)
    np.testing.assert_allclose(found.T, forward(layers, scales * rows + offsets)[2], atol=1e-4)


@pytest.mark.parametrize("sizes", [(13, 32, 3), (6, 64, 11)])
def test_training_is_adam_on_the_cross_entropy(sizes):
    start, steps, batch = layers_of(*sizes), 5, 21
    course = network.Course(
        RNG.standard_normal((50, sizes[0]), np.float32),
        RNG.integers(sizes[2], size=50),
        RNG.integers(50, size=(steps, batch)),
        RNG.standard_normal((40, sizes[0]), np.float32),
        RNG.integers(40 - batch, size=steps),
        np.full(steps, 0.01, np.float32),
        np.full(steps, 0.02, np.float32),
    )
    parts = [part.astype(float) for part in start]
    means, squares = ([np.zeros_like(part) for part in parts] for _ in range(2))
    decays = [np.append(np.ones(sizes[0]), 0)[:, None], 1, 0]
    for picks, offset in zip(course.picks, course.offsets, strict=True):
        inputs, hidden, logits = forward(parts, course.rows[picks] + course.noise[offset:][:batch])
        errors = (
            np.exp(logits) / np.exp(logits).sum(1)[:, None] - np.eye(sizes[2])[course.codes[picks]]
        )
        slopes = inputs.T @ (errors @ parts[1] * (hidden > 0)), errors.T @ hidden, errors.sum(0)
        for part, slope, mean, square, decay in zip(
            parts, slopes, means, squares, decays, strict=True
        ):
            mean += 0.1 * (slope - mean)
            square += 0.02 * (slope**2 + 1e-16 - square)
            part -= 0.01 * mean / np.sqrt(square) + 0.02 * decay * part
    for found, wanted in zip(network.train(start, course), parts, strict=True):
        np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_weights_set_the_odds_of_classes_that_look_alike():
    codes = np.arange(200) % 2
    found = train_network(np.zeros((200, 2)), codes, 1 + 3 * codes, np.zeros(2), Schedule(200))
    low, high = found.logits(np.zeros((2, 1)))[:, 0]
    assert np.exp(high - low) == pytest.approx(4, rel=0.1)
