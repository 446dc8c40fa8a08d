from unittest import mock

import naive
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import photograph
from scipy import ndimage

from spechist import filters
from spechist.engine import Bank, costs, learn_edges, resample, tiling, warp

seeds = st.integers(0, 2**32 - 1)
shapes = st.tuples(st.integers(1, 70), st.integers(1, 70))
strides = st.integers(1, 9) | st.sampled_from([12, 16, 35, 131])
odd = st.integers(0, 12).map(lambda reach: 2 * reach + 1)
STANDARD = [one.kernel for one in filters.standard_bank()]
either_method = pytest.mark.parametrize("tap_cost", [0, np.inf], ids=["direct", "Fourier"])


def bank_at(tap_cost, kernels, stride, shape):
    bank = Bank(kernels, stride)
    with mock.patch.object(costs, "TAP_COST", tap_cost):
        bank.responses(np.zeros((1, *shape)))  # settles the method
    return bank


@either_method
@given(seeds, shapes, st.lists(st.tuples(odd, odd), min_size=1, max_size=9), strides)
def test_responses_are_mirrored_convolutions(tap_cost, seed, shape, sizes, stride):
    random = np.random.default_rng(seed)
    kernels = [random.normal(size=size) * 10.0 ** random.integers(-4, 4) for size in sizes]
    kernels = [one + random.choice([0, 1, 1, -1]) * np.flip(one) for one in kernels]  # even or odd
    image = random.random(shape, np.float32)
    samples = np.ix_(*(naive.sampled(side, stride) for side in shape))
    for ours, kernel in zip(
        bank_at(tap_cost, kernels, stride, shape).responses(image[None])[0], kernels, strict=True
    ):
        exact = naive.response(image, kernel)[samples]
        np.testing.assert_allclose(ours, exact, atol=1e-2 * np.linalg.norm(kernel))


@pytest.mark.parametrize("blocks", [1, *tiling.RADICES, 18, 20, 30, 288])
@pytest.mark.parametrize("upright", [False, True])
def test_every_transform_length(blocks, upright, monkeypatch):
    length = tiling.BLOCK * blocks
    sides = (length, 16) if upright else (16, length)
    monkeypatch.setattr("spechist.engine.groups.fourier_cost", lambda *_: (0, *sides))
    monkeypatch.setattr(costs, "TAP_COST", np.inf)
    random = np.random.default_rng(blocks)
    image, kernel = random.random((5, length - 4), np.float32), random.normal(size=(3, 5))
    image, kernel = (image.T, kernel.T) if upright else (image, kernel)
    ours = Bank([kernel]).responses(image[None])[0, 0]
    np.testing.assert_allclose(ours, naive.response(image, kernel), atol=2e-2)


@either_method
@settings(max_examples=40)
@given(seeds, shapes, strides, st.integers(2, 25), st.booleans())
def test_histograms_count_the_right_pixels(tap_cost, seed, shape, stride, bins, masked):
    random = np.random.default_rng(seed)
    # Whole numbers against edges halfway between them leave rounding no say.
    image = random.integers(0, 6, shape).astype(np.float32)
    kernels = [random.integers(-1, 2, size) + 0.0 for size in ((1, 1), (3, 3), (5, 3))]
    edges, grid = np.arange(bins - 1) - bins // 2 + 0.5, tuple(random.integers(1, 5, 2).tolist())
    mask = random.random(shape) < 0.6 if masked else None
    ours = bank_at(tap_cost, kernels, stride, shape).histograms(
        image[None], np.tile(edges, (3, 1)), grid, mask[None] if masked else None
    )
    exact = [naive.histograms(image, kernel, edges, stride, grid, mask) for kernel in kernels]
    np.testing.assert_allclose(ours[0], exact, atol=1e-6)


@either_method
@pytest.mark.parametrize("stride", [1, 3, 8])
def test_each_image_of_a_batch_counts_under_its_own_small_mask(tap_cost, stride):
    random, shape = np.random.default_rng(stride), (530, 610)  # several tiles, some masked whole
    images, masks = random.integers(0, 6, (3, *shape)), np.zeros((3, *shape), bool)
    masks[0, 7:40, 590:], masks[1, 300:, 33:50], masks[2, ::131, ::97] = True, True, True
    kernel, edges = random.integers(-1, 2, (5, 3)) + 0.0, np.arange(-4.5, 5)
    ours = bank_at(tap_cost, [kernel], stride, shape).histograms(images, edges[None], (2, 1), masks)
    for image, mask, own in zip(images, masks, ours[:, 0], strict=True):
        exact = naive.histograms(image + 0.0, kernel, edges, stride, (2, 1), mask)
        np.testing.assert_allclose(own, exact, atol=1e-6)


def test_on_a_wide_grid_only_its_own_pixels_are_filtered():
    image = photograph("gravel")[:300, :400] / 255
    padded = Bank(STANDARD, 16).padded_responses(image[None])[0]
    samples = np.ix_(naive.sampled(300, 16), naive.sampled(400, 16))
    exact = [naive.response(image, kernel)[samples] for kernel in STANDARD]
    np.testing.assert_allclose(padded[..., :25], exact, atol=1e-5)


@pytest.mark.parametrize("name", ["gravel", "noise"])
@pytest.mark.parametrize("shape", [(32, 32), (61, 130), (500, 420)])
def test_the_standard_bank_is_within_a_hundredth(name, shape):
    noise = np.random.default_rng(0).integers(0, 256, (512, 512))
    image = (noise if name == "noise" else photograph(name))[: shape[0], : shape[1]] / 255
    exact = np.array([naive.response(image, kernel).ravel() for kernel in STANDARD])
    edges = learn_edges(exact, 11, 1.0)
    ours = Bank(STANDARD).histograms(image[None], edges, threads=2)[0, :, 0]
    counts = [np.bincount(own.searchsorted(x), minlength=11) for own, x in zip(edges, exact)]  # noqa: B905
    assert np.abs(ours - np.array(counts) / image.size).sum(1).mean() < 0.01


@pytest.mark.parametrize("edges", [[0.0], [0.5], [0.5, 0.5001], [-1e9, 0.5, 1e9], [1e-12, 2e-12]])
def test_values_far_past_the_edges_stay_on_their_side(edges):
    image = np.array([[-1e15, -2e9, edges[0], 2e9, 1e15]], np.float32)
    ours = Bank([np.ones((1, 1))]).histograms(image[None], np.array([edges]))[0, 0, 0]
    np.testing.assert_allclose(ours, [0.6, *[0] * (len(edges) - 1), 0.4])


def test_a_result_depends_on_neither_batch_nor_threads():
    images = np.random.default_rng(0).random((3, 300, 520), np.float32)
    bank, edges = Bank(STANDARD[::5]), np.tile(np.linspace(-0.02, 0.02, 6), (8, 1))
    together = bank.histograms(images[::-1], edges, (2, 3), threads=3)[::-1]
    alone = [bank.histograms(image[None], edges, (2, 3))[0] for image in images]
    np.testing.assert_array_equal(together, alone)


def test_a_kernel_may_be_larger_than_any_cached_tile():
    random = np.random.default_rng(0)
    image, kernel = random.random((40, 1500), np.float32), random.normal(size=(3, 601))
    ours = Bank([kernel]).responses(image[None])[0, 0]
    np.testing.assert_allclose(ours, naive.response(image, kernel), atol=0.1)


def test_edges_increase_and_stay_clear_of_tied_responses():
    edges = learn_edges(np.repeat([[0.0, 0.0, 0.0, 0.5]], 50, axis=1), 9, 1.0)[0]
    assert np.diff(edges).min() > 0
    assert np.abs(edges[:, None] - [0, 0.5]).min() > 1e-5


@given(seeds, shapes, shapes, st.sampled_from([-np.inf, 0.0]))
def test_resampling_is_a_product_of_tents(seed, source, target, floor):
    planes = np.random.default_rng(seed).normal(size=(2, *source)).astype(np.float32)
    down, across = map(naive.tents, source, target, strict=True)
    exact = down @ np.maximum(planes, floor) @ across.T
    np.testing.assert_allclose(resample(planes, target, floor=floor), exact, atol=1e-5)


def test_warping_agrees_with_splines_on_a_smooth_picture():
    plane = ndimage.gaussian_filter(np.random.default_rng(0).random((60, 50)), 3)
    matrix = np.array([[0.9, 0.3, 5.2], [-0.2, 0.8, 12.7]])
    exact = ndimage.affine_transform(plane, matrix, output_shape=(35, 30))
    np.testing.assert_allclose(warp(plane, matrix, (35, 30)), exact, atol=1e-4)
