import copy
from dataclasses import replace

import numpy as np
import pytest
from mosaics import mosaic, photograph
from scipy import ndimage
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import cross_val_score
from subjects import discs, fitted, tiles

import spechist
from spechist import ImageClassifier, InputError
from spechist.classifier import experts as learning
from spechist.classifier import training
from spechist.learning import calibration as evidence
from spechist.learning import calibration as novelty
from spechist.learning import ridge

TEST = tiles(1, 30)


def saved(model, path):
    model.save(path)
    return path.read_bytes()


def test_it_recognises_textures_it_has_not_seen():
    assert fitted().score(*TEST) > 0.97
    np.testing.assert_allclose(fitted().predict_proba(TEST[0]).sum(1), 1)


def test_one_image_a_class_is_enough():
    assert ImageClassifier().fit(*tiles(0, 1)).score(*TEST) > 0.9


def test_it_finds_that_place_or_colour_is_what_matters():
    assert ImageClassifier().fit(*discs(4, 0)).score(*discs(20, 1)) == 1
    colours = (1, 0.5, 0.5), (0.5, 0.76, 0.5)  # equally bright
    model = ImageClassifier().fit(*discs(4, 0, colours))
    assert model.score(*discs(20, 1, colours)) == 1
    assert model.model_.describe()[1].startswith("It relies on: colour")


def test_unused_features_are_not_computed(monkeypatch):
    assert not {"shape", "outline"} & set(fitted().model_.families)
    monkeypatch.delattr("spechist.features.shape.Layout.shape_groups")
    monkeypatch.delattr("spechist.features.outline.Outline.groups")
    assert fitted().predict(TEST[0][:1]) == "brick"


def test_rotation_invariance():
    def striped(wavelength, angle, seed):
        noise = np.random.default_rng(seed).normal(size=(100, 100))
        streaks = ndimage.gaussian_filter(noise, (wavelength, 1))
        return (
            0.5 + 0.1 * ndimage.rotate(streaks / streaks.std(), angle, reshape=False)[20:84, 20:84]
        )

    lengths = [1, 2, 5] * 5
    model = ImageClassifier(rotation_invariant=True)
    model.fit([striped(length, 0, seed) for seed, length in enumerate(lengths)], lengths)
    turned = [striped(length, 25 * seed, 99 + seed) for seed, length in enumerate(lengths)]
    assert model.score(turned, lengths) == 1


def test_the_model_depends_on_neither_order_nor_threads(tmp_path):
    from gratings import save

    images, labels = tiles(0, 4)
    paths = [save(tmp_path / f"{index}.png", image) for index, image in enumerate(images)]
    first = ImageClassifier(n_jobs=1).fit(paths, labels)
    second = ImageClassifier(n_jobs=3).fit(paths[::-1], labels[::-1])
    assert saved(first, tmp_path / "a") == saved(second, tmp_path / "b")


def test_dim_twelve_bit_data_trains_like_full_range():
    def dimmed(images):
        return [np.round(image * (4095 / 255)).astype(np.uint16) for image in images]

    images, labels = tiles(0, 8)
    dim = ImageClassifier().fit(dimmed(images), labels)
    assert dim.score(dimmed(TEST[0]), TEST[1]) >= fitted().score(*TEST) - 0.012


def test_another_resolution_and_a_wider_view_are_both_recognised():
    images, labels = tiles(1, 5)
    assert fitted().score([ndimage.zoom(image, 3, order=1) for image in images], labels) > 0.85
    assert fitted().score(*tiles(1, 2, side=200)) == 1


def test_a_mask_chooses_the_subject():
    image = np.hstack([photograph("brick")[300:364, :64], photograph("grass")[300:364, :64]])
    left = np.indices(image.shape)[1] < 64
    assert fitted().predict([image, image], masks=[left, ~left]).tolist() == ["brick", "grass"]


def test_constant_and_tiny_images_train():
    images = [np.zeros((1, 1)), np.full((1, 9), 0.1), np.ones((3, 2)), np.full((2, 2), 0.9)]
    assert ImageClassifier().fit(images, [0, 0, 1, 1]).predict(images).tolist() == [0, 0, 1, 1]


def test_a_small_class_is_not_starved():
    (many, _), (few, _) = tiles(0, 200, ["gravel"], 24), tiles(0, 5, ["grass"], 24)
    model = ImageClassifier().fit(many + few, ["gravel"] * len(many) + ["grass"] * 5)
    assert model.score(*tiles(1, 100, ["grass"], 24)) > 0.8
    assert model.score(*tiles(1, 100, ["gravel"], 24)) > 0.8


def test_identical_images_with_different_labels_are_named():
    images, labels = tiles(0, 2)
    with pytest.raises(InputError, match=r"image 0 \(brick\) and image 6 \(grass\)"):
        ImageClassifier().fit([*images, images[0] / 255], [*labels, "grass"])


@pytest.mark.parametrize(
    ("labels", "cause"), [([0], "shape"), ([0, None], "missing"), ([1, "a"], "all text")]
)
def test_bad_labels_are_refused(labels, cause):
    with pytest.raises(InputError, match=cause):
        ImageClassifier().fit(TEST[0][:2], labels)


def test_it_is_a_scikit_learn_classifier():
    assert cross_val_score(ImageClassifier(), *tiles(0, 4), cv=2).min() > 0.8
    with pytest.raises(NotFittedError):
        ImageClassifier().predict(TEST[0])


def test_strangers_are_novel_and_known_images_are_not():
    assert np.mean(fitted().novelty(TEST[0]) > 0.95) < 0.2
    assert np.mean(fitted().novelty(tiles(1, 20, ["galaxies"])[0]) > 0.95) > 0.9


@pytest.mark.parametrize("count", [1, 2, 30])
def test_one_class_gives_novelty_alone(count):
    model = ImageClassifier().fit(*tiles(0, count, ["gravel"]))
    good, bad = (model.novelty(tiles(1, 20, [name])[0]) for name in ("gravel", "brick"))
    assert np.mean(good[:, None] < bad) > 0.95
    assert np.mean(good > 0.95) < 0.2
    assert model.predict_proba(TEST[0][:2]).tolist() == [[1], [1]]


@pytest.mark.parametrize("count", [5, 50, 5000])
def test_novelty_is_the_share_of_known_images_below(count):
    random = np.random.default_rng(0)
    draws = [
        novelty.novelty(random.normal(size=200), novelty.reference(random.normal(size=count)))
        for _ in range(100)
    ]
    assert np.mean(draws) == pytest.approx(0.5, abs=0.04)
    assert np.mean(np.array(draws) > 0.95) == pytest.approx(0.05, abs=0.025)


def test_weighing_recovers_true_weights_and_drops_noise():
    random = np.random.default_rng(0)
    scores = random.normal(0, 0.2, (3, 4000, 5))
    codes = (8 * scores[0] + 3 * scores[1] + random.gumbel(size=(4000, 5))).argmax(1)
    weights, bias = evidence.weigh(scores, codes, np.full(5, 800), np.ones(3), np.ones(3))
    np.testing.assert_allclose(weights, [8, 3, 0], rtol=0.1)
    np.testing.assert_allclose(bias, 0, atol=0.05)


def test_adding_is_like_training_afresh(tmp_path):
    ImageClassifier().fit(*tiles(0, 5, ["grass", "gravel"])).save(tmp_path / "model")
    model = spechist.load(tmp_path / "model").add(*tiles(0, 8))
    assert len(model.model_.examples) == 24
    np.testing.assert_allclose(
        model.predict_proba(TEST[0]), fitted().predict_proba(TEST[0]), atol=1e-6
    )


def test_a_failed_addition_leaves_the_model_whole():
    model = copy.copy(fitted())
    with pytest.raises(InputError, match="different labels"):
        model.add(tiles(0, 1)[0], ["a", "b", "c"])
    with pytest.raises(InputError, match="same type"):
        model.add(TEST[0][:1], [3])
    assert model.model_ is fitted().model_


def test_a_set_too_large_to_remember_is_projected_and_still_grows(monkeypatch, tmp_path):
    monkeypatch.setattr(training, "MAX_REMEMBERED", 40)
    monkeypatch.setattr(ridge, "MAX_LANDMARKS", 40)
    model = ImageClassifier().fit(*tiles(0, 10, ["brick", "gravel"]))
    model.add(*tiles(0, 45)).save(tmp_path / "model")
    model = spechist.load(tmp_path / "model")
    assert model.model_.memory is None
    assert {one.voter.n_landmarks for one in model.model_.experts} == {40}
    model.add(*tiles(0, 20, ["galaxies"]))
    assert model.score(*tiles(1, 20, ["brick", "galaxies", "grass", "gravel"])) > 0.95
    assert model.explain(TEST[0][0]).winner == "brick"


def test_very_many_classes_are_told_by_their_means(monkeypatch, tmp_path):
    monkeypatch.setattr(training, "MAX_REMEMBERED", 40)
    monkeypatch.setattr(learning, "MAX_LANDMARKS", 40)
    monkeypatch.setattr(learning, "MANY_CLASSES", 2)
    ImageClassifier().fit(*tiles(0, 30)).save(tmp_path / "model")
    model = spechist.load(tmp_path / "model")
    assert {type(one.voter).__name__ for one in model.model_.experts} == {"Centroids"}
    assert model.score(*TEST) > 0.95
    assert np.median(model.novelty(tiles(1, 9, ["galaxies"])[0])) > 0.95
    assert model.add(*tiles(0, 9, ["galaxies"])).score(*tiles(1, 9, ["galaxies"])) > 0.85


def test_a_model_holds_pixels_only_on_request():
    assert not fitted().model_.examples.thumbnails.size
    model = ImageClassifier(keep_images=True).fit(*tiles(0, 2)).add(*tiles(1, 1))
    assert model.model_.examples.thumbnails.shape == (9, 96, 96, 1)


def test_a_model_that_does_not_fit_together_is_refused():
    model = fitted().model_
    expert = model.experts[0]
    astray = replace(expert.metric, columns=expert.metric.columns + 10**6)
    for changes in (
        {"classes": model.classes[:2]},
        {"experts": ()},
        {"experts": (replace(expert, metric=astray),)},
        {"memory": None},
        {"extractor": replace(model.extractor, octaves=5)},
    ):
        with pytest.raises(InputError):
            replace(model, **changes)


def test_it_segments_with_its_own_classes():
    image, truth, _ = mosaic()
    labels = fitted().segment(image)
    assert np.mean(labels == fitted().classes_[truth - 1]) > 0.9
    assert fitted().anomaly_map(image).shape == image.shape
