"""The kernels of local histograms, against slow and obvious references."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from spechist import filters
from spechist.engine.windows import best_classes, enlarge, pool
from spechist.features.local import GABOR_SCALES, LOG_SCALES, learn_histograms
from spechist.images import Batch

sides = st.integers(1, 40)


def noise(*shape):
    return np.random.default_rng(0).random(shape, np.float32)


def bilinear(cells):
    y, x = (0.5 + (np.arange(4 * side - 8) + 0.5) / 4 for side in cells.shape)
    return ndimage.map_coordinates(cells, np.meshgrid(y, x, indexing="ij"), order=1)


@given(sides, sides, st.integers(0, 20))
def test_pooling_is_a_triangular_window(height, width, reach):
    planes = noise(2, height, width)
    taps = np.convolve(np.ones(reach + 1), np.ones(reach + 1)) / (reach + 1) ** 2
    expected = np.pad(planes, [(0, 0), (reach, reach), (reach, reach)], "symmetric")
    for axis in (1, 2):
        expected = np.apply_along_axis(np.convolve, axis, expected, taps, "valid")
    np.testing.assert_allclose(pool(planes, reach), expected, atol=1e-6)


@pytest.mark.parametrize("shape", [(1, 48, 64), (3, 30, 37)])
def test_cells_count_how_far_responses_climb_each_ramp(shape):
    pixels = noise(2, *shape)
    histograms = learn_histograms([Batch(pixels, None)], 1.0, 1)
    padded = np.pad(pixels[1], [(0, 0), (0, -shape[1] % 4), (0, -shape[2] % 4)], "symmetric")
    grey = np.tensordot([0.299, 0.587, 0.114], padded, 1) if len(padded) == 3 else padded[0]
    bank = [filters.intensity(), *map(filters.laplacian_of_gaussian, LOG_SCALES)]
    for part in ("cos", "sin"):
        for scale in GABOR_SCALES:
            bank += [filters.gabor(scale, a, part, elongation=1) for a in filters.ORIENTATIONS]
    planes = [ndimage.convolve(grey, one.kernel) for one in bank]
    planes += list(padded - grey) if len(padded) == 3 else []
    expected = [
        np.interp(plane, knots[ramp : ramp + 2], [0, 1]).reshape(len(grey) // 4, 4, -1, 4)
        for plane, knots in zip(planes, histograms.knots, strict=True)
        for ramp in range(4)
    ]
    np.testing.assert_allclose(histograms.cells(pixels)[1], np.mean(expected, (2, 4)), atol=0.02)


def test_rotation_invariant_cells_turn_with_the_image():
    pixels = ndimage.uniform_filter(noise(1, 1, 64, 64), (1, 1, 1, 4))
    histograms = learn_histograms([Batch(pixels, None)], 1.0, 1, rotation_invariant=True)
    turned = histograms.cells(np.rot90(pixels, axes=(2, 3)))
    np.testing.assert_allclose(turned, np.rot90(histograms.cells(pixels), axes=(2, 3)), atol=0.03)


@settings(max_examples=25)
@given(sides, sides)
def test_cells_become_pixels_bilinearly(height, width):
    scores = noise(2, height + 2, width + 2)
    first, second = map(bilinear, scores)
    np.testing.assert_allclose(enlarge(scores[0]), first, atol=1e-5)
    clear = np.abs(first - second) > 1e-5
    np.testing.assert_array_equal(best_classes(scores)[clear], (second > first)[clear])


def test_twenty_bands_are_averaged_to_the_sixteen_that_saved_models_have():
    pixels = np.random.default_rng(0).random((1, 20, 16, 16), np.float32)
    assert len(learn_histograms([Batch(pixels, None)], 1.0, 1).knots) == 41 + 16
