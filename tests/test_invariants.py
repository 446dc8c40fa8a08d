"""The orientation-free channels against SciPy, and the properties that the segmenter relies on."""

import numpy as np
import pytest
from scipy import ndimage

from spechist.engine import invariants, pyramid
from spechist.features.dense import REACH, Invariants, opponents
from spechist.segmenter.exposure import Response

MEAN, SLOPE, BEND = np.array([1, 4, 1]) / 6, np.array([-0.5, 0, 0.5]), np.array([1.0, -2, 1])


def derivatives(plane):
    def filtered(down, across):
        return ndimage.correlate(plane.astype(float), np.outer(down, across), mode="mirror")

    dx, dy, dxy = filtered(MEAN, SLOPE), filtered(SLOPE, MEAN), filtered(SLOPE, SLOPE)
    dxx, dyy = filtered(MEAN, BEND), filtered(BEND, MEAN)
    low, high = np.moveaxis(
        np.linalg.eigvalsh(np.moveaxis([[dxx, dxy], [dxy, dyy]], (0, 1), (2, 3))), 2, 0
    )
    return dx + 1j * dy, high, low, (dxx - dyy) / 2 + 1j * dxy


@pytest.mark.parametrize("shape", [(1, 1), (1, 9), (2, 2), (7, 16), (33, 49)])
def test_the_kernels_match_plain_filters(shape):
    plane = np.random.default_rng(0).standard_normal(shape, np.float32)
    gradient, high, low, line = derivatives(plane)
    found, length = invariants.points(plane), np.abs(gradient)
    found[1:] *= np.abs(found[1:])
    np.testing.assert_allclose(found, [plane, length, high, low], atol=1e-5)
    edge = length * np.exp(2j * np.angle(gradient))
    wanted = [plane, plane**2, length, length * plane, *np.maximum([high, -low, low, -high], 0)]
    wanted += [edge.real, edge.imag, line.real, line.imag]
    np.testing.assert_allclose(
        invariants.moments(plane), pyramid.reduce(np.array(wanted)), atol=1e-5
    )


def rows_of(image, places):
    return pyramid.sample(Invariants().describe(opponents(image)), np.array(places))


IMAGE = ndimage.gaussian_filter(np.random.default_rng(0).normal(0, 30, (321, 321, 3)), (2, 1, 0))
CHANNELS = Invariants().channels(3)


def test_a_quarter_turn_changes_only_the_oriented_channels():
    before, after = rows_of(IMAGE, [[100, 37]]), rows_of(np.rot90(IMAGE), [[320 - 37, 100]])
    signs = [-1 if channel.oriented else 1 for channel in CHANNELS]
    np.testing.assert_allclose(after, before * signs, atol=2e-3)


def test_exposure_changes_the_channels_as_they_declare():
    places, offsets = [[100, 37], [160, 160]], np.array([5.0, 7, -2])
    change = Response.of(CHANNELS).to(3.0, opponents(offsets[None, None])[:, 0, 0])
    before, after = rows_of(10 * IMAGE, places), rows_of(30 * IMAGE + offsets, places)
    np.testing.assert_allclose(after, change(before), atol=0.02)


def test_nothing_past_the_reach_changes_a_pixel():
    places = [[row, 50] for row in range(REACH + 32, REACH + 64)]
    np.testing.assert_array_equal(
        rows_of(IMAGE, places), rows_of(IMAGE[32:], np.subtract(places, [32, 0]))
    )
