"""Every published method from images to a saved model; eigenfaces; the principal views."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone
from sklearn.decomposition import PCA

import spechist
from spechist import InputError, filters
from spechist.engine import Bank
from spechist.images import Batch, Collection, Domain, Workers
from spechist.models.methods import train_model
from spechist.published.banks import eigenfilters
from spechist.published.classifier import PublishedClassifier
from spechist.published.options import METHODS
from spechist.published.pixels import Pixels
from spechist.published.view import plot_principal_views, principal_views

BANK = [filters.difference("x"), filters.difference("y"), filters.laplacian_of_gaussian(1)]


def pictures(seed, bands=()):
    """Noise that is sorted along its rows, along its columns, or laid over stripes."""
    noise = np.random.default_rng(seed).random((3, 6, 20, 24, *bands))
    stripes = noise[2] / 2
    stripes[:, ::2] += 0.5
    images = [*np.sort(noise[0], axis=2), *np.sort(noise[1], axis=1), *stripes]
    return images, np.repeat(["rows", "columns", "stripes"], 6)


@cache
def fitted(method):
    bank = None if method == "oca-pixels" else BANK
    return PublishedClassifier(method, filters=bank, n_jobs=1).fit(*pictures(0))


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_and_survives_the_model_file(method, tmp_path):
    images, labels = pictures(1)
    assert fitted(method).score(images, labels) == 1
    fitted(method).save(tmp_path / "model.npz")
    loaded = spechist.load(tmp_path / "model.npz")
    assert loaded.method == method and method in loaded.model_.describe()[0]
    assert (loaded.predict_proba(images) == fitted(method).predict_proba(images)).all()


@pytest.mark.parametrize("method", METHODS)
def test_file_order_and_threads_do_not_change_the_model(method, tmp_path):
    images, labels = pictures(0)
    fitted(method).save(tmp_path / "a")
    clone(fitted(method)).set_params(n_jobs=3).fit(images[::-1], labels[::-1]).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


@pytest.mark.parametrize("method", [name for name in METHODS if "oca" not in name])
def test_one_blank_image_a_class_gives_finite_probabilities(method):
    images = np.full((2, 8, 8), 0.25) * [[[1]], [[2]]]
    model = clone(fitted(method)).fit(images, [3, 7])
    np.testing.assert_allclose(model.predict_proba(images).sum(1), 1)


@pytest.mark.parametrize("method", ["oca-pixels", "oca-histograms"])
def test_oca_takes_copies_and_refuses_one_image_a_class(method):
    images, labels = pictures(0)
    doubled = clone(fitted(method)).fit(images[::3] * 2, [*labels[::3]] * 2)
    assert doubled.score(images[::3], labels[::3]) == 1
    with pytest.raises(InputError, match="two different examples"):
        clone(fitted(method)).fit(images[::6], labels[::6])


def test_saved_models_predict_without_scikit_learn(tmp_path):
    for method in METHODS:
        fitted(method).save(tmp_path / method)
    script = """if True:
        import pathlib, sys, numpy
        from spechist import images
        from spechist.base import prediction
        from spechist.models import registry as models
        for path in pathlib.Path(sys.argv[1]).iterdir():
            one = images.Collection.of([numpy.eye(20, 24)])
            prediction.predict(models.read_model(path), one, images.Workers())
        print(sorted({"sklearn", "scipy", "matplotlib"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script, tmp_path]).strip() == b"[]"


def test_only_selected_filters_stay_in_a_colour_model():
    model = PublishedClassifier(filters=BANK, select=1, prune_to=9).fit(*pictures(0, [3]))
    assert len(model.filters_) == 1 and model.model_.decider.rows.shape == (9, 3 * 16)
    assert model.score(*pictures(1, [3])) == 1


def test_a_prior_steers_the_choice():
    model = PublishedClassifier(filters=BANK, select=1, prior=[1e9, 1e9, 1]).fit(*pictures(0))
    assert model.filters_ == BANK[2:]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("forest", {}, "method is one of default, nearest"),
        ("default", {"bins": 8}, "bins is for method nearest"),
        ("perceptron", {"prune_to": 3}, "prune_to is for method nearest, not perceptron"),
        ("nearest", {"rotation_invariant": True}, "is for method default"),
        ("nearest", {"filters": "nine"}, "filters is one of seven"),
        ("nearest", {"select": -1}, "at least 0"),
        ("nearest", {"select": 0, "prior": "small"}, "keeps every filter"),
        ("nearest", {"eigenfaces": 18}, "18 different images"),
    ],
)
def test_options_that_cannot_apply_are_refused(method, options, message):
    images, labels = pictures(0)
    with pytest.raises(InputError, match=message):
        train_model(method, Collection.of(images), labels, Workers(), **options)


@pytest.mark.parametrize(
    ("labels", "message"),
    [([0] * 18, "two or more"), ([0, 1], "18 images"), (["a"] * 17 + [np.nan], "missing")],
)
def test_bad_labels_are_refused(labels, message):
    with pytest.raises(InputError, match=message):
        PublishedClassifier().fit(pictures(0)[0], labels)


@pytest.mark.parametrize(
    ("method", "field", "change"),
    [
        ("nearest", "rows", lambda rows: rows[:, 1:]),
        ("nearest", "rows", lambda rows: rows * np.nan),
        ("nearest", "counts", lambda counts: counts + 1),
        ("perceptron", "hidden_biases", lambda biases: biases[:, 1:]),
        ("svm-pairs", "weights", lambda weights: weights[0]),
        ("oca-pixels", "basis", lambda basis: basis[1:]),
    ],
)
def test_a_model_whose_parts_do_not_fit_cannot_be_built(method, field, change):
    model = fitted(method).model_
    with pytest.raises(InputError):
        changed = {field: change(getattr(model.decider, field))}
        replace(model, decider=replace(model.decider, **changed))


def test_an_eigenface_s_central_response_is_the_projection():
    rng = np.random.default_rng(0)
    images = (rng.random((8, 3)) * [4, 2, 1] @ rng.random((3, 99)) / 7).reshape(8, 11, 9)
    kernels = [one.kernel for one in eigenfilters(images, 2)]
    central = Bank(kernels).responses(images)[:, :, 5, 4]
    projections = PCA(2).fit_transform(images.reshape(8, -1))
    for ours, theirs in zip(central.T, projections.T, strict=True):
        assert abs(np.corrcoef(ours, theirs)[0, 1]) > 0.999


def test_eigenfaces_classify():
    model = PublishedClassifier(eigenfaces=2).fit(*pictures(0))
    assert [one.name for one in model.filters_] == ["eigenface 1", "eigenface 2"]
    assert model.score(*pictures(1)) == 1


@settings(derandomize=True, deadline=None, max_examples=50)
@given(*[st.integers(1, 9)] * 4)
def test_other_sizes_are_averaged_onto_the_grid(height, width, rows, columns):
    image = np.random.default_rng(0).random((height, width), np.float32)
    fine = image.repeat(rows, 0).repeat(columns, 1).reshape(rows, height, columns, width)
    pixels = Pixels((rows, columns), Domain(1, 1, (rows, columns)))
    ours = pixels.rows(Batch(image[None, None], None), 1)
    np.testing.assert_allclose(ours[0], fine.mean((1, 3)).ravel(), atol=1e-5)


def test_large_images_get_a_coarser_grid():
    assert Pixels.fitting(Domain(1, 1, (1024, 4096))).shape == (64, 256)


def test_textures_cluster_among_histograms_and_not_among_pixels(tmp_path):
    noise = np.random.default_rng(0).random((40, 24, 24))
    noise[20:] = (noise[20:] + np.roll(noise[20:], 1, 2)) / 2
    views = principal_views(noise, BANK)
    gaps = [abs(view[:20, 0].mean() - view[20:, 0].mean()) / view[:20, 0].std() for view in views]
    assert gaps[0] < 1 and gaps[1] > 5
    figure = plot_principal_views(views, ["$\\nonsense$"] * 20 + ["_b"] * 20)
    figure.savefig(tmp_path / "views.png")
    assert [text.get_text() for text in figure.legends[0].get_texts()] == ["$\\nonsense$", "_b"]
