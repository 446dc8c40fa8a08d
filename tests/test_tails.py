"""The tails of the dense representation, and the kernels under the inspector."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import ndimage

from spechist.engine import Bank, warp
from spechist.engine.matching import Grids, PeakJob, cell_peaks
from spechist.features.dense import Tails, gaussian_derivatives

RANDOM = np.random.default_rng(0)
KERNELS = [one.kernel for one in gaussian_derivatives(1, 2, 2)]
BANK = Bank(KERNELS)


@settings(max_examples=25)
@given(st.sampled_from([1, 7, 40, 259, 530]), st.integers(1, 70), st.integers(1, 3))
def test_peaks_match_convolution_and_a_maximum(height, width, octaves):
    plane, side = np.random.default_rng(width).random((height, width), np.float32), 1 << octaves
    padded = np.pad(plane, 8, "symmetric")
    responses = np.array([ndimage.convolve(padded, kernel)[8:-8, 8:-8] for kernel in KERNELS])
    signed = np.maximum([responses, -responses], 0)
    signed = np.pad(signed, [(0, 0), (0, 0), (0, -height % side), (0, -width % side)])
    cells = signed.reshape(2, len(KERNELS), -1, side, signed.shape[3] // side, side)
    np.testing.assert_allclose(
        cell_peaks([PeakJob(BANK, plane[None], octaves)], 2)[0][0], cells.max((3, 5)), atol=1e-3
    )


@settings(max_examples=25)
@given(st.integers(1, 5), st.integers(1, 6), st.integers(1, 37))
def test_the_nearest_cell_nearby_is_found(channels, height, width):
    query, *references = np.random.default_rng(width).random((3, channels, height, width))
    found = Grids(np.array(references)).distances(query)
    for index, y, x in np.ndindex(found.shape):
        nearby = references[index][:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2]
        least = np.square(nearby - query[:, y, x, None, None]).sum(0).min()
        assert found[index, y, x] == pytest.approx(least, abs=1e-5)


@pytest.mark.parametrize("shape", [(1, 1), (30, 41)])
def test_a_linear_warp_matches_scipy(shape):
    plane, matrix = RANDOM.random(shape), np.array([[0.8, 0.5, -6.2], [-0.5, 0.8, 9.7]])
    expected = ndimage.affine_transform(
        plane, matrix, output_shape=(35, 50), order=1, mode="nearest"
    )
    np.testing.assert_allclose(warp(plane, matrix, (35, 50), cubic=False), expected, atol=1e-4)


@pytest.mark.parametrize("bands", [1, 2, 3, 12])
def test_tails_disregard_exposure(bands):
    tails, pixels = Tails(), RANDOM.random((bands, 50, 67), np.float32)
    levels = tails.levels(pixels)
    shapes = list(zip(tails.widths(bands), (7, 4, 2), (9, 5, 3), strict=True))
    assert [level.shape for level in levels] == shapes
    for own, dimmed in zip(levels, tails.levels(pixels / 7), strict=True):
        np.testing.assert_allclose(own, dimmed, atol=1e-3)
