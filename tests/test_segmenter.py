"""The Segmenter on images whose truth is known."""

import dataclasses
import pickle

import numpy as np
import pytest
from mosaics import NAMES, mosaic, phases, photograph
from scipy import ndimage
from sklearn.base import clone
from sklearn.exceptions import NotFittedError

import spechist
from spechist import InputError, Segmenter
from spechist.images import Workers
from spechist.segmenter import regions, sampling, scene
from spechist.segmenter.labels import learn

IMAGE, TRUTH, SCRIBBLES = mosaic()


def iou(found, truth, label):
    return np.sum((found == label) & (truth == label)) / np.sum((found == label) | (truth == label))


def everything(seed):
    """Two textures, crossed by dark lines one pixel wide and strewn with bright particles."""
    y, x = np.indices((256, 384))
    truth = (1 + (x + 15 * np.sin(y / 30 + seed) > 192)).astype(np.uint8)
    grass, gravel = (photograph(name)[256 * seed :][:256, :384] for name in NAMES[1:])
    image = 60 + 0.5 * np.where(truth == 1, grass, gravel)
    lines = np.rint(y + 10 * np.sin(x / 40 + seed)) % 80 == 40
    particles = np.hypot((y + 5 * seed) % 80 - 10, (x + 20 * seed) % 60 - 30) < 4
    image[lines], image[particles], truth[lines], truth[particles] = 45, 200, 3, 4
    drawn = np.where(truth < 3, abs(x % 192 - 96) < 3, abs(x % 192 - 96) < 45)
    return image + np.random.default_rng(seed).normal(0, 4, y.shape), truth, truth * drawn


@pytest.fixture(scope="module")
def textures():
    return Segmenter().fit([IMAGE], [SCRIBBLES])


@pytest.fixture(scope="module")
def flat():
    image, _, strokes = phases(0)
    return Segmenter().fit([image], [strokes])


def test_lines_particles_and_textures_are_all_right_in_another_image():
    (image, _, strokes), (other, truth, _) = everything(0), everything(1)
    [found] = Segmenter().fit([image], [strokes]).predict([other])
    scores = [iou(found, truth, label) for label in range(1, 5)]
    assert min(scores) > 0.85, scores


def test_textures_that_differ_in_direction_alone_are_told_apart():
    streaks = ndimage.gaussian_filter(np.random.default_rng(0).random((200, 200)), (3, 1))
    strokes = np.zeros((200, 400), np.uint8)
    strokes[40:160, 90:110], strokes[40:160, 290:310] = 1, 2
    found = spechist.segment(np.hstack([streaks, streaks.T]), strokes)
    assert np.mean(found == 1 + (np.arange(400) >= 200)) > 0.95


@pytest.mark.parametrize(("gain", "offset"), [(0.4, 0), (1, 60), (2.5, -80), (200, 30_000)])
def test_other_brightness_and_contrast_change_next_to_nothing(textures, flat, gain, offset):
    for model, image in (textures, IMAGE[::-1]), (flat, phases(1)[0]):
        before, after = model.predict([image, gain * image.astype(float) + offset])
        assert np.mean(before == after) > 0.99


@pytest.mark.parametrize("gain", [1, 0.6])
@pytest.mark.parametrize("code", range(3))
def test_one_texture_may_fill_an_image(textures, code, gain):
    [found] = textures.predict([(gain * photograph(NAMES[code])[:256]).astype(np.uint8)])
    assert np.mean(found == code + 1) > 0.95


@pytest.mark.parametrize("share", [0, 0.05, 0.3, 0.8, 1])
def test_area_fractions_hold_whatever_the_share_of_a_phase(flat, share):
    image, truth, _ = phases(2, share)
    [found] = flat.predict([image])
    assert np.mean(found == truth) > 0.96 and abs(np.mean(found == 2) - share) < 0.015


def test_each_training_image_may_show_one_class_and_have_its_own_size():
    images = [photograph("grass")[:200, :150], photograph("gravel")[:120], IMAGE]
    labels = [np.full((200, 150), 5), np.full((120, 512), 9), None]
    [found] = Segmenter().fit(images, labels).predict([IMAGE[:, 150:]])
    assert np.mean(found == np.array([0, 0, 5, 9])[TRUTH[:, 150:]]) > 0.93


def test_one_band_of_many_may_carry_the_classes():
    image, truth, strokes = phases(0)
    bands = np.random.default_rng(0).normal(100, 4, (*image.shape, 6))
    bands[..., 4] = image
    assert np.mean(spechist.segment(bands, strokes) == truth) > 0.96


def test_corrections_fix_their_surroundings_and_harm_nothing_else():
    before, strokes = spechist.segment(IMAGE, SCRIBBLES), SCRIBBLES.copy()
    y, x = np.indices(TRUTH.shape)
    wrong = np.random.default_rng(0).permutation(np.argwhere(before != TRUTH))[:8]
    for row, column in wrong:
        dab = (np.hypot(y - row, x - column) < 5) & (TRUTH[row, column] == TRUTH)
        strokes[dab] = TRUTH[dab]
    after, dabs = spechist.segment(IMAGE, strokes), strokes != SCRIBBLES
    near = ndimage.binary_dilation(dabs, iterations=4)
    assert np.sum((after != TRUTH)[near & ~dabs]) < np.sum((before != TRUTH)[near & ~dabs])
    assert np.mean((after == TRUTH)[~near]) > np.mean((before == TRUTH)[~near]) - 0.004


def test_probabilities_add_up_and_agree_with_the_labels(textures, flat):
    for model, image in (textures, IMAGE), (flat, phases(1)[0]):
        [chances], [labels] = model.predict_proba([image]), model.predict([image])
        assert chances.shape == (*image.shape, len(model.classes_)) and chances.dtype == np.float32
        np.testing.assert_allclose(chances.sum(2), 1, atol=1e-5)
        assert np.mean(model.classes_[chances.argmax(2)] == labels) > 0.9999


def test_neither_order_nor_threads_nor_kept_features_change_a_model(tmp_path, monkeypatch):
    images, _, strokes = zip(phases(0), phases(1, 0.2, 200), phases(2, size=100), strict=True)
    Segmenter(n_jobs=1).fit(images, strokes).save(tmp_path / "a")
    monkeypatch.setattr(sampling, "KEPT_PIXELS", 0)
    Segmenter(n_jobs=3).fit(images[::-1], strokes[::-1]).save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()


def test_a_scene_computes_its_features_once(monkeypatch):
    kept = scene.Scene.of(IMAGE)
    first = learn([kept], [SCRIBBLES], Workers())[0].label(kept, Workers())
    monkeypatch.setattr(type(kept.features), "describe", None)
    np.testing.assert_array_equal(Segmenter().fit([kept], [SCRIBBLES]).predict([kept])[0], first)


def test_blocks_give_what_one_piece_gives(monkeypatch):
    image, _, strokes = everything(0)
    monkeypatch.setattr(regions, "KEPT_IN_ALL", 0.7)
    model = Segmenter().fit([image], [strokes]).model_
    assert model.cascade.passes and model.cascade.regions
    whole = scene.Scene.of(np.tile(image, (3, 2))[:745, :701])
    monkeypatch.setattr(scene, "SIDE", 256)
    blocks = scene.Scene.of(whole.raster, keep=False)
    vars(blocks).update(tone=whole.tone, overview=whole.overview)
    assert (len(whole.raster.blocks), len(blocks.raster.blocks)) == (1, 9)
    found, wanted = (model.label(one, Workers(), "probabilities") for one in (blocks, whole))
    np.testing.assert_allclose(found, wanted, atol=1e-4)


def test_a_saved_or_pickled_model_gives_the_same(tmp_path):
    image, _, strokes = everything(0)
    model = clone(Segmenter(n_jobs=1)).fit([image], [strokes])
    model.save(tmp_path / "model.spechist")
    for copy in spechist.load(tmp_path / "model.spechist"), pickle.loads(pickle.dumps(model)):
        assert isinstance(copy, Segmenter)
        np.testing.assert_array_equal(copy.predict_proba([image]), model.predict_proba([image]))


def test_a_model_whose_parts_do_not_fit_is_refused(textures, flat):
    for change in {"bands": 3}, {"cascade": flat.model_.cascade}:
        with pytest.raises(InputError, match="do not fit"):
            dataclasses.replace(textures.model_, **change)


@pytest.mark.parametrize(
    ("images", "labels", "cause"),
    [
        (IMAGE, [SCRIBBLES], r"pass \[image\]"),
        ([IMAGE], SCRIBBLES, r"pass \[labels\]"),
        ([], [], "nothing is labelled"),
        ([IMAGE, IMAGE], [SCRIBBLES], "1 label images for 2"),
        ([IMAGE, np.dstack([IMAGE] * 2)], [SCRIBBLES] * 2, "but image 1 has 2"),
        ([IMAGE] * 2, [SCRIBBLES, 255 * np.eye(4, 3, -1, "u1")[SCRIBBLES]], "coloured strokes"),
    ],
)
def test_bad_training_input_is_refused(images, labels, cause):
    with pytest.raises(InputError, match=cause):
        Segmenter().fit(images, labels)


def test_prediction_needs_a_model_of_the_same_bands(textures):
    with pytest.raises(NotFittedError):
        Segmenter().predict([IMAGE])
    with pytest.raises(InputError, match="image 0: 5 bands"):
        textures.predict([np.dstack([IMAGE] * 5)])


def test_grey_and_colour_may_be_mixed(textures):
    colour = np.dstack([IMAGE] * 3)
    mixed = Segmenter().fit([IMAGE, colour * [1, 0.9, 0.8]], [SCRIBBLES] * 2)
    for model in textures, mixed:
        assert all(np.mean(found == TRUTH) > 0.95 for found in model.predict([IMAGE, colour]))
    with pytest.raises(InputError, match="grey, but the training images are in colour"):
        Segmenter().fit([colour], [SCRIBBLES]).predict([IMAGE])
