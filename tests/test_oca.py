"""The OCA estimator, as its users meet it."""

import tracemalloc

import numpy as np
import pytest
from sklearn.datasets import load_digits, load_wine
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import parametrize_with_checks
from threadpoolctl import threadpool_limits

from spechist import OCA, InputError, SpectralHistogram
from spechist.subspace import principal
from spechist.subspace import problem as examples
from spechist.subspace.plots import plot_basis, plot_history


def blobs(n_rows=60, n=40, n_classes=4, seed=0, loud=15):
    """The classes differ in the first two features; the next three are loud noise."""
    y = np.arange(n_rows) % n_classes
    X = np.random.default_rng(seed).normal(size=(n_rows, n)) * 0.1
    X[:, :2] += np.c_[y % 2, y // 2]
    X[:, 2:5] *= loud
    return X, y


def accuracy(transformer, training, unseen):
    return make_pipeline(transformer, KNeighborsClassifier(1)).fit(*training).score(*unseen)


def assert_orthonormal(oca, d):
    np.testing.assert_allclose(oca.components_ @ oca.components_.T, np.eye(d), atol=1e-10)


@parametrize_with_checks([OCA(), OCA(solver="annealing", shrinkage="kmeans", max_iter=5)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("solver", ["lbfgs", "annealing"])
@pytest.mark.parametrize("init", ["lda", "pca", "random"])
@pytest.mark.parametrize(
    "levels", [{}, {"levels": ()}, {"factors": (2, 4)}, {"shrinkage": "kmeans"}], ids=str
)
def test_every_search_finds_the_classes(solver, init, levels):
    oca = OCA(3, solver=solver, init=init, epsilon=0.1, max_iter=100, random_state=0, **levels)
    assert accuracy(oca, blobs(loud=4), blobs(loud=4, seed=1)) > 0.95
    assert oca.performance_ > 0.95
    assert_orthonormal(oca, 3)


def test_it_beats_lda_and_its_own_start_on_unseen_digits():
    X, y = load_digits(return_X_y=True)
    halves = (X[::2], y[::2]), (X[1::2], y[1::2])
    others = LinearDiscriminantAnalysis(n_components=4), OCA(4, max_iter=0)
    assert accuracy(OCA(4), *halves) > 0.01 + max(accuracy(other, *halves) for other in others)


def test_panels_hold_better_on_unseen_digits():
    X, y = load_digits(return_X_y=True)
    halves = (X[:1200], y[:1200]), (X[1200:], y[1200:])
    gains = [accuracy(OCA(d), *halves) - accuracy(OCA(d, panels=1), *halves) for d in (3, 4, 6)]
    assert np.mean(gains) > 0


def test_a_table_in_unlike_units_is_rescaled_and_pixels_are_not():
    X, y = load_wine(return_X_y=True)
    oca = OCA(3).fit(X, y)
    basis = oca.components_ * oca.scale_
    np.testing.assert_allclose(basis @ basis.T, np.eye(3), atol=1e-6)
    units = 2.0 ** np.arange(13)
    other = OCA(3).fit(X * units, y).transform(X * units)
    np.testing.assert_allclose(other, oca.transform(X), atol=1e-6)
    assert (OCA(3, rescale=False).fit(X, y).scale_ == 1).all()
    assert (OCA(3, max_iter=0).fit(*load_digits(return_X_y=True)).scale_ == 1).all()


def test_features_of_unlike_scales():
    X, y = load_wine(return_X_y=True)
    for d in 2, 10:
        assert accuracy(OCA(d), (X[::2], y[::2]), (X[1::2], y[1::2])) > 0.95
    scales = np.r_[1, 1, 1e4, np.ones(97)]
    training, unseen = [(X * scales, y) for X, y in (blobs(n=100), blobs(n=100, seed=1))]
    assert accuracy(OCA(2), training, unseen) > 0.95


@pytest.mark.parametrize(("scale", "offset"), [(1e-30, 0), (1e60, 0), (1, 1e8)])
def test_units_do_not_matter(scale, offset):
    X, y = blobs()
    plain, other = OCA(2, max_iter=3).fit(X, y), OCA(2, max_iter=3).fit(X * scale + offset, y)
    np.testing.assert_allclose(other.components_, plain.components_, atol=1e-3)
    assert other.epsilon_ == pytest.approx(plain.epsilon_ * scale, rel=1e-3)


def test_on_spectral_histograms():
    def stripes(seed):
        y, random = np.arange(12) % 3, np.random.default_rng(seed)
        waves = np.sin(np.arange(32) * (0.4 + 0.5 * y[:, None, None]) + random.random((12, 1, 1)))
        return 0.5 + 0.2 * waves + 0.1 * random.random((12, 32, 32)), y

    assert accuracy(make_pipeline(SpectralHistogram(), OCA(2)), stripes(0), stripes(1)) == 1


@pytest.mark.parametrize("settings", [{}, {"solver": "annealing", "shrinkage": "kmeans"}], ids=str)
def test_order_copies_and_threads_change_nothing(settings):
    X, y = blobs(300, 400)
    shuffled = np.random.default_rng(0).permutation(np.r_[:300, :50])
    with threadpool_limits(1):
        one = OCA(3, max_iter=10, random_state=0, n_jobs=1, **settings).fit(X, y)
    with threadpool_limits(2):
        two = OCA(3, max_iter=10, random_state=0, n_jobs=2, **settings)
        two.fit(X[shuffled], y[shuffled])
    np.testing.assert_array_equal(one.components_, two.components_)


def test_a_validation_set_is_what_is_scored():
    (X, y), (X_val, y_val) = blobs(4), blobs(20, seed=1)
    oca = OCA(2, beta=1.0, epsilon=0.5).fit(X, y, X_val, y_val)
    distances = np.linalg.norm(oca.transform(X_val)[:, None] - oca.transform(X), axis=2)
    same = y_val[:, None] == y
    rho = np.where(same, np.inf, distances).min(1) / (distances[same] + 0.5)
    assert oca.performance_ == pytest.approx(np.mean(1 / (1 + np.exp(2 - 2 * rho))), abs=1e-4)


def test_a_given_basis_is_the_start():
    basis = np.random.default_rng(0).normal(size=(2, 100))
    components = OCA(2, init=basis, max_iter=0).fit(*blobs(n=100)).components_
    np.testing.assert_allclose(basis @ components.T @ components, basis, atol=1e-5)
    shrunk = OCA(2, init=np.eye(2, 100), levels=[10], max_iter=0).fit(*blobs(n=100))
    assert shrunk.history_[0].recognition_rate[0] == 1


def test_history_and_skipped_levels():
    oca = OCA(3, init="random", factors=(2, 3), target=0.8, random_state=0).fit(*blobs(loud=1))
    summary = [(own.level, own.size, own.stop) for own in oca.history_]
    assert summary == [(2, 14, "target"), (1, 20, "skipped"), (0, 40, "skipped")]
    lowest = oca.history_[0]
    assert lowest.performance[-2] < 0.8 <= lowest.performance[-1]
    assert lowest.distance[0] < 1e-5 < lowest.distance[-1]
    assert oca.performance_ == pytest.approx(lowest.performance[-1], abs=1e-5)
    drawn = plot_history(oca.history_).axes[0].lines[1].get_ydata()
    np.testing.assert_array_equal(drawn, lowest.recognition_rate)


def test_the_span_leaves_nothing_to_the_level_above():
    history = OCA(2, max_iter=2).fit(*blobs(n=100)).history_
    assert [(own.size, own.stop) for own in history] == [(59, "max_iter"), (100, "skipped")]


def test_the_basis_as_images():
    components = OCA(2).fit(*blobs()).components_
    shown = plot_basis(components, (5, 8)).axes[1].images[0].get_array()
    np.testing.assert_array_equal(shown, components[1].reshape(5, 8))
    with pytest.raises(InputError, match="40 values"):
        plot_basis(components, (5, 5))


def test_a_class_of_one_and_a_row_in_two_classes():
    X, y = blobs()
    training = np.vstack([X, X[0], X[1] + 3]), np.r_[y, 1, 9]
    assert accuracy(OCA(3), training, blobs(seed=1)) > 0.9


def test_constant_features_get_no_weight():
    X, y = blobs()
    X[:, 10:20] = 7
    assert abs(OCA(3).fit(X, y).components_[:, 10:20]).max() < 1e-3


@pytest.mark.parametrize("settings", [{}, {"solver": "annealing"}, {"levels": [20]}], ids=str)
def test_more_components_than_the_rows_span(settings):
    assert_orthonormal(OCA(12, max_iter=5, **settings).fit(*blobs(8)), 12)


def test_pixels_that_cancel_when_pooled():
    X = np.arange(8.0)[:, None] * [1, -1]
    oca = OCA(1, shrinkage="kmeans", levels=[1]).fit(X, np.arange(8) // 4)
    assert_orthonormal(oca, 1)


def test_large_data_needs_no_square_matrix(monkeypatch):
    monkeypatch.setattr(examples, "MAX_QUERIES", 300)
    monkeypatch.setattr(principal, "LARGEST_EXACT", 100)
    monkeypatch.setattr(principal, "LEADING", 32)
    OCA(2).fit(*blobs())  # the kernel is compiled outside the measurement
    for shape in (8000, 120), (120, 8000):
        X, y = blobs(*shape, loud=1)
        tracemalloc.start()
        oca = OCA(2, max_iter=3).fit(X, y)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert peak < 2 * X.nbytes
        assert oca.history_[-1].recognition_rate[-1] > 0.8


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"n_components": 41}, "n_components=41 is more"),
        ({"n_components": 0}, "n_components must be a whole number"),
        ({"solver": "newton"}, "lbfgs, annealing, not 'newton'"),
        ({"beta": np.nan}, "beta must be a number"),
        ({"epsilon": 0}, "epsilon is positive"),
        ({"levels": 2}, "levels, unless it is an array,"),
        ({"levels": (12, 20)}, "are 12, 20"),
        ({"levels": (20, 5)}, "no less than the 10 components"),
        ({"factors": (0.5,)}, "are 40"),
        ({"factors": (2,), "levels": (20,)}, "not both"),
        ({"init": np.eye(3, 40)}, r"shape \(3, 40\)"),
        ({"init": np.ones((10, 40))}, "not linearly independent"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(InputError, match=message):
        OCA(**settings).fit(*blobs())


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ((np.eye(3), [0, 0, 0]), "1 class"),
        ((np.eye(3), [0, 1, 2]), "two different examples"),
        ((np.eye(2)[[0, 0, 1, 1]], [0, 0, 1, 1]), "two different examples"),
        ((np.ones((4, 3)), [0, 0, 1, 1]), "every row of X is the same"),
        ((np.eye(3), [0, 0, 1], np.eye(3)), "together"),
        ((np.eye(3), list("aab"), np.eye(3), list("abc")), "the class 'c'"),
    ],
)
def test_bad_data(arrays, message):
    with pytest.raises(InputError, match=message):
        OCA(1).fit(*arrays)
