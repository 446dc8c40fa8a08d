"""Segmentation and anomaly maps from example images."""

from dataclasses import fields, replace

import numpy as np
import pytest
from mosaics import NAMES, ONE, anomaly_map, learn, model, mosaic, photograph
from sklearn.metrics import roc_auc_score

from spechist import InputError
from spechist.base.records import decode, encode
from spechist.classifier.local.fitting import extend_local
from spechist.classifier.local.model import LocalModel, label_pixels
from spechist.images import Collection, survey

IMAGE, TRUTH, _ = mosaic()
NOISE = np.random.default_rng(0).random((2000, 28, 28))


def accuracy(local, image=IMAGE):
    return np.mean(label_pixels(local, image, ONE) + 1 == TRUTH)


def arrays(local):
    encode(local, "local", found := {})
    return found


def test_a_model_labels_a_mosaic_of_other_pixels():
    assert accuracy(model()) > 0.96


def test_classes_may_be_named():
    names = label_pixels(model(), IMAGE, ONE, np.array(NAMES))
    assert names[100, [30, 200, 360]].tolist() == list(NAMES)


def test_dim_twelve_bit_data_does_as_well():
    local = learn([photograph(name)[:256].astype(np.uint16) * 4 for name in NAMES])
    assert accuracy(local, IMAGE.astype(np.uint16) * 4) == pytest.approx(accuracy(model()), 0.005)


def test_masked_pixels_teach_nothing():
    grass, mask = photograph("grass")[:256], np.indices((256, 512))[1] < 256
    images = [np.where(mask, photograph(name)[:256], grass) for name in NAMES]
    assert accuracy(learn(images, masks=[mask] * 3)) > 0.94


def test_rotation_invariance_recognises_a_turned_texture():
    stripes = np.repeat(NOISE[:5, 0].ravel()[None], 140, 0)
    images = [stripes, NOISE[:25].reshape(140, 140)]
    assert not label_pixels(learn(images, rotation_invariant=True), stripes.T, ONE).any()


def test_the_order_of_the_images_does_not_matter():
    images = [photograph(name)[y : y + 128] for name in NAMES for y in (0, 128)]
    codes = [0, 0, 1, 1, 2, 2]
    np.testing.assert_equal(arrays(learn(images, codes)), arrays(learn(images[::-1], codes[::-1])))


def test_classes_and_images_can_be_added():
    old = learn([photograph("brick")[:128], photograph("gravel")[:256]])
    new = Collection.of([photograph("grass")[:256], photograph("brick")[128:256]])
    grown = extend_local(old, new, np.array([1, 0]), np.array([0, 2]), survey(new, ONE), ONE)
    assert accuracy(grown) == pytest.approx(accuracy(model()), abs=0.01)


@pytest.mark.parametrize("n_classes", [1, 10, 1000])
def test_the_model_stays_small(n_classes):
    local = learn(NOISE, np.arange(len(NOISE)) % n_classes)
    assert local.n_classes == n_classes
    assert sum(array.nbytes for array in arrays(local).values()) < 500_000


@pytest.mark.parametrize(
    "images",
    [
        [np.zeros((9, 9)), np.zeros((9, 9))],
        [np.zeros((1, 1)), np.ones((1, 300))],
        [NOISE[:40].T * 1e9],
    ],
)
def test_odd_images_give_finite_maps(images):
    local = learn(images)
    assert np.isfinite(anomaly_map(local, images[0], ONE)).all()
    assert label_pixels(local, images[0], ONE).shape == images[0].shape[:2]


def test_a_pasted_patch_and_a_scratch_stand_out():
    local, good = learn([photograph("gravel")[:256]]), photograph("gravel")[256:]
    assert 0.8 < np.median(anomaly_map(local, good, ONE)) < 1.3
    patch, scratch = np.zeros((2, *good.shape), bool)
    patch[100:124, 301:325], scratch[60:62, 100:180] = True, True
    for where, value in ((patch, photograph("brick")[:256]), (scratch, np.uint8(250))):
        found = anomaly_map(local, np.where(where, value, good), ONE)
        assert found.dtype == np.float32 and roc_auc_score(where.ravel(), found.ravel()) > 0.97


def test_every_known_class_is_familiar_and_another_is_not():
    known = [np.median(anomaly_map(model(), photograph(name)[256:], ONE)) for name in NAMES]
    assert max(known) < 1.3 < 2 < np.median(anomaly_map(model(), photograph("galaxies"), ONE))


def test_the_edge_of_the_image_is_no_anomaly():
    found = anomaly_map(model(), photograph("grass")[256:], ONE)
    assert found[[0, -1]].mean() < 1.1 * found.mean()


def test_the_edge_of_a_mask_is_no_anomaly():
    hidden = np.indices((256, 512))[1] > 300
    found = anomaly_map(model(), np.ma.masked_array(photograph("grass")[256:], hidden), ONE)
    assert not found[hidden].any() and found[:, 280:].max() < 1.5


def test_another_scale_is_refused_but_a_dark_part_is_not():
    for image in (IMAGE.astype(float), IMAGE.astype(np.uint16)):
        with pytest.raises(InputError, match="one scale"):
            label_pixels(model(), image, ONE)
    raw = learn([photograph(name)[:256].astype(float) for name in NAMES])
    half_dark = np.hstack([np.full((250, 1200), 0.5), IMAGE])
    assert np.mean(label_pixels(raw, half_dark, ONE)[:, 1200:] + 1 == TRUTH) > 0.9


def test_the_model_is_plain_arrays():
    stored = {}
    copy = decode(encode(model(), "local", stored), LocalModel, "local", stored)
    np.testing.assert_array_equal(anomaly_map(copy, IMAGE, ONE), anomaly_map(model(), IMAGE, ONE))


@pytest.mark.parametrize("name", [field.name for field in fields(LocalModel)[2:]])
def test_arrays_that_do_not_fit_are_refused(name):
    with pytest.raises(InputError, match="local"):
        replace(model(), **{name: getattr(model(), name)[1:]})
