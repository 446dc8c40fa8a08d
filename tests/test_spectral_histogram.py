import pickle
import tracemalloc

import naive
import numpy as np
import pytest
from gratings import grating, save
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

from spechist import InputError, SpectralHistogram, filters

BANK = [filters.intensity(), filters.difference("x"), filters.gabor(6, 0), filters.gabor(6, 90)]
LABELS = [0, 90] * 6
IMAGES = [grating(angle, seed, 20 + seed) for seed, angle in enumerate(LABELS)]


def test_a_row_is_the_filters_histograms_side_by_side():
    model = SpectralHistogram(BANK, bins=7, stride=2, grid=(2, 3)).fit(IMAGES)
    exact = [
        naive.histograms(IMAGES[5] / 255, one.kernel, edges, 2, (2, 3))
        for one, edges in zip(model.filters_, model.bin_edges_, strict=True)
    ]
    assert np.abs(model.transform(IMAGES)[5] - np.ravel(exact)).sum() < 0.1


def test_flat_regions_and_straight_edges_do_not_fall_on_a_bin_edge():
    blocks = np.random.default_rng(0).random((6, 5, 5)) < 0.3
    images = np.pad(np.kron(blocks, np.ones((1, 12, 12))), [(0, 0), (40, 40), (40, 40)])
    model = SpectralHistogram().fit(images)
    responses = [naive.response(images[0], one.kernel).ravel() for one in model.filters_]
    exact = [
        np.bincount(edges.searchsorted(own), minlength=11) / own.size
        for edges, own in zip(model.bin_edges_, responses, strict=True)
    ]
    assert np.abs(model.transform(images)[0] - np.ravel(exact)).sum() / 39 < 0.005


def test_a_stride_by_scale_grows_with_the_filter():
    model = SpectralHistogram(stride="scale").fit(IMAGES)
    assert [model.representation_.strides[index] for index in (0, 4, 38)] == [1, 2, 4]
    np.testing.assert_allclose(model.transform(IMAGES).reshape(12, 39, -1).sum(2), 1, atol=1e-6)


def test_each_band_has_its_own_histograms():
    stack = np.random.default_rng(0).random((3, 20, 24, 5))
    whole = SpectralHistogram(BANK).fit_transform(stack).reshape(3, 5, 4, 11)
    stack[..., 3] **= 3
    stack[0, ..., 3] = stack[0, ..., 3].mean()
    changed = SpectralHistogram(BANK).fit_transform(stack).reshape(3, 5, 4, 11)
    assert (np.abs(whole - changed)[0].sum((1, 2)) > 3).tolist() == [0, 0, 0, 1, 0]


def test_masked_pixels_neither_count_nor_matter():
    model = SpectralHistogram(BANK, grid=(1, 2)).fit(IMAGES)
    image, mask = IMAGES[0] / 255, np.indices((20, 20))[1] < 10
    rows = model.transform([image, np.where(mask, image, np.nan)], masks=[mask, mask])
    np.testing.assert_array_equal(rows[0], rows[1])
    np.testing.assert_allclose(rows[0].reshape(4, 2, 11).sum(2), [[1, 0]] * 4, atol=1e-6)


def test_a_constant_image_falls_in_one_bin():
    rows = SpectralHistogram().fit_transform([np.full((9, 30), 0.7), np.full((1, 1), 0.2)])
    assert set(np.unique(rows)) == {0, 1}


def test_edges_do_not_depend_on_the_order_or_the_threads():
    first = SpectralHistogram(BANK, n_jobs=1).fit(IMAGES)
    second = SpectralHistogram(BANK, n_jobs=3).fit(IMAGES[::-1])
    np.testing.assert_array_equal(first.bin_edges_, second.bin_edges_)


def test_grid_search_over_a_pipeline_of_ragged_images():
    pipeline = make_pipeline(SpectralHistogram(BANK), KNeighborsClassifier(1))
    search = GridSearchCV(pipeline, {"spectralhistogram__bins": [5, 9]}, cv=2)
    assert search.fit(IMAGES, LABELS).best_score_ == 1


def test_features_have_names_in_a_data_frame():
    model = SpectralHistogram(BANK, bins=3, grid=2).set_output(transform="pandas")
    names = clone(model).fit_transform(IMAGES).columns
    assert (names[0], names[-1]) == ("intensity_cell0,0_bin0", "Gcos(6,90)_cell1,1_bin2")


def test_a_used_model_pickles():
    model = SpectralHistogram(BANK).fit(IMAGES)
    rows = model.transform(IMAGES)
    np.testing.assert_array_equal(pickle.loads(pickle.dumps(model)).transform(IMAGES), rows)


def test_files_stream_through(tmp_path):
    paths = [save(tmp_path / "a.png", grating(0, 0, 400))] * 100
    model = SpectralHistogram(BANK[:2], n_jobs=1).fit(paths[:1])
    model.transform(paths[:1])
    tracemalloc.start()
    model.transform(paths)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 100 * 400 * 400 / 3


@pytest.mark.parametrize(
    "options",
    [{"bins": 1}, {"bins": 10**9}, {"stride": 0}, {"stride": "fast"}, {"grid": (2, 0)}],
)
def test_bad_settings_are_refused(options):
    with pytest.raises(InputError, match=r"whole number|limit"):
        SpectralHistogram(**options).fit(IMAGES)


def test_transform_needs_fit():
    with pytest.raises(NotFittedError):
        SpectralHistogram().transform(IMAGES)
