"""The pyramid's kernels against SciPy."""

import numpy as np
import pytest
from scipy import ndimage

from spechist.engine import pyramid

SHAPES = [(1, 1), (1, 7), (2, 3), (3, 2), (17, 64), (50, 101)]


def planes_of(shape):
    return np.random.default_rng(0).random((3, *shape), np.float32)


@pytest.mark.parametrize("shape", SHAPES)
def test_smoothing_and_halving_are_the_binomial_filter(shape):
    wanted = planes = planes_of(shape)
    for axis in (1, 2):
        wanted = ndimage.correlate1d(wanted, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="mirror")
    if 2 not in shape:  # two pixels are too few to mirror twice over
        np.testing.assert_allclose(pyramid.smooth(planes), wanted, atol=1e-6)
    assert (pyramid.reduce(planes) == pyramid.smooth(planes)[:, ::2, ::2]).all()


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("octaves", [0, 1, 2, 5])
def test_enlarging_and_sampling_are_bilinear(shape, octaves):
    small, places = pyramid.reduce(planes_of(shape), octaves), np.indices(shape)
    wanted = np.array(
        [
            ndimage.map_coordinates(one, places / 2**octaves, order=1, mode="nearest")
            for one in small
        ]
    )
    np.testing.assert_allclose(pyramid.expand(small, octaves, shape), wanted, atol=1e-6)
    last = pyramid.expand(small, octaves, (1, shape[1]), shape[0] - 1)
    np.testing.assert_allclose(last, wanted[:, -1:], atol=1e-6)
    sampled = pyramid.sample([(octaves, small)], places.reshape(2, -1).T)
    np.testing.assert_allclose(sampled.T.reshape(wanted.shape), wanted, atol=1e-6)
