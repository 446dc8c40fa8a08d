"""The covariance, outline and peaks, and the cascade that spares them."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy import linalg, ndimage
from subjects import scratched, tiles

import spechist
from spechist import ImageClassifier
from spechist.base.prediction import predict, unsure
from spechist.classifier.examples import Shelved, packed, unpacked
from spechist.classifier.shortcut import find_shortcut
from spechist.features.covariance import Covariance, log_euclidean
from spechist.features.extractor import Extractor
from spechist.features.outline import Outline
from spechist.features.peaks import Peaks
from spechist.images import Batch, Collection, Domain, Workers
from spechist.learning import whitening
from spechist.learning.calibration import from_pairs, novelty, reference, weigh


def batch(*images, masks=None):
    return Batch(np.array([np.atleast_3d(one).transpose(2, 0, 1) for one in images], "f4"), masks)


def figure(kind, colour, centre=(32, 32), size=16):
    y, x = np.abs(np.indices((64, 64)) - np.reshape(centre, (2, 1, 1)))
    inside = {"disc": np.hypot(y, x), "square": np.maximum(y, x), "diamond": y + x}[kind] < size
    return np.where(inside[..., None], colour, (0.2, 0.25, 0.6))


def test_log_euclidean_distances_are_those_of_matrix_logarithms():
    a, b = (np.cov(own) for own in np.random.default_rng(0).normal(size=(2, 5, 20)))
    expected = linalg.norm(linalg.logm(a + 0.1 * np.eye(5)) - linalg.logm(b + 0.1 * np.eye(5)))
    assert linalg.norm(log_euclidean(a, 0.1) - log_euclidean(b, 0.1)) == pytest.approx(expected)


def test_the_covariance_disregards_a_quarter_turn():
    brick, grass = (tile / 255 for tile in tiles(0, 1, ["brick", "grass"], 65)[0])
    found = Covariance().groups(batch(brick, np.rot90(brick), grass), 1)["covariances"]
    assert linalg.norm(found[0] - found[1]) < 0.1 * linalg.norm(found[0] - found[2])


@pytest.mark.parametrize("bands", [1, 2, 3, 12])
@pytest.mark.parametrize("shape", [(1, 1), (2, 70), (50, 61)])
def test_features_are_finite_and_named_at_any_shape(bands, shape):
    noise = np.random.default_rng(0).normal(size=(*shape, bands))
    masks = np.ones((2, *shape), bool)
    masks[0].flat[1:] = False
    pixels = batch(noise, 0 * noise, masks=masks)
    covariance, peaks = Covariance().groups(pixels, 1), Peaks().groups(pixels)
    for group in (covariance | peaks | Outline().groups(pixels.pixels, 1)).values():
        assert np.isfinite(group).all()
    assert len(Covariance().kinds(bands)) == covariance["means"].shape[1]
    assert len(Peaks().kinds(bands)) == peaks["any angle"].shape[1]
    assert sum(map(len, Peaks().kinds(bands).values())) == peaks["peaks"].shape[1]


def test_the_centred_outline_disregards_colour_place_and_size():
    images = (
        figure("disc", (1, 0, 0)),
        figure("disc", (0, 0.3, 0), (22, 40), 11),
        figure("square", (1, 0, 0)),
    )
    found = Outline().groups(batch(*images).pixels, 1)["centred contours"]
    assert linalg.norm(found[0] - found[1]) < 0.5 * linalg.norm(found[0] - found[2])


def test_kinds_of_object_are_known_in_other_colours():
    random, kinds = np.random.default_rng(0), ["disc", "square", "diamond"] * 3

    def objects():
        colours = random.uniform((0.5, 0, 0), (1, 1, 0.3), (9, 3))
        return [
            figure(k, c, random.uniform(26, 38, 2), random.uniform(12, 20))
            for k, c in zip(kinds, colours, strict=True)
        ]

    model = ImageClassifier().fit(objects(), kinds)
    assert "outline" in model.model_.families
    assert model.score(objects(), kinds) == 1


def test_a_dark_line_raises_its_own_peaks_unless_it_is_masked():
    tile = ndimage.gaussian_filter(tiles(0, 1, ["grass"], 128)[0][0] / 255, 2)
    marked = tile.copy()
    marked[60, 40:80] = 0
    peaks, masks = Peaks(), np.ones((2, 128, 128), bool)
    clean, found = peaks.groups(batch(tile, marked))["any angle"]
    assert list(peaks.kinds(1))[(found - clean).argmax()].startswith("dark lines")
    masks[:, 50:70, 30:90] = False
    clean, hidden = peaks.groups(batch(tile, marked, masks=masks))["peaks"]
    np.testing.assert_allclose(hidden, clean, atol=0.15)


def test_a_small_defect_anywhere_makes_a_class():
    model = ImageClassifier().fit(*scratched(0, 6))
    assert model.score(*scratched(1, 9)) > 0.9


def test_packed_movements_keep_their_sign_and_size():
    movements = np.random.default_rng(0).normal(size=1000).astype(np.float16)
    np.testing.assert_allclose(unpacked(packed(movements)), movements, rtol=0.125, atol=1e-5)


def test_shelved_features_are_close_and_do_not_drift():
    features = np.random.default_rng(0).normal(size=(30, 50)).astype(np.float16)
    features[:, 0] = 3
    once = Shelved.of(features)[:]
    np.testing.assert_allclose(once, features, atol=0.015)
    np.testing.assert_array_equal(Shelved.of(once)[:], once)


def test_pairs_put_the_threshold_one_spread_above_their_mean():
    known = np.array([0, 1, 1, 2, 2, 2, 3, 3, 4, 9.0])
    found = novelty(np.array([known.mean() + known.std()]), reference(from_pairs(known)))
    assert found == pytest.approx(0.95, abs=1e-3)


def test_a_varied_class_gets_a_handicap():
    codes = np.arange(90) % 3
    scores = np.eye(3)[codes] * (0.4, 0.9, 0.9) + np.random.default_rng(0).normal(0, 0.1, (90, 3))
    _, bias = weigh(scores[None], codes, np.full(3, 30), np.ones(1), np.ones(1))
    assert bias[0] > 0 > max(bias[1:])


@cache
def cascade():
    return ImageClassifier().fit(*tiles(0, 40))


def test_sure_images_stop_at_the_first_stage_and_others_get_the_whole_model(tmp_path):
    cascade().save(tmp_path / "model")
    model = spechist.load(tmp_path / "model").model_
    images = Collection.of(tiles(1, 10)[0] + tiles(1, 3, ["galaxies"])[0])
    stage, lead = model.first_stage
    first, whole, found = (
        predict(one, images, Workers(1)) for one in (stage, replace(model, shortcut=None), model)
    )
    later = unsure(first, lead)
    assert len(stage.experts) == 1
    assert later[-3:].all()
    assert later.mean() < 0.5
    np.testing.assert_allclose(
        found.novelty, np.where(later, whole.novelty, first.novelty), atol=1e-4
    )
    np.testing.assert_array_equal(
        found.probabilities.argmax(1)[:-3], whole.probabilities.argmax(1)[:-3]
    )


def test_the_cascade_reports_a_bad_file_and_progress_once(tmp_path):
    sources, failed, done = [tmp_path / "none.png", *tiles(1, 2, ["galaxies"])[0]], [], []
    workers = Workers(1, done.append, lambda index, _: failed.append(index))
    found = predict(cascade().model_, Collection.of(sources), workers)
    assert (failed, sum(done)) == ([0], 3)
    assert np.isnan(found.novelty).tolist() == [True, False, False]


def test_a_cue_that_only_recognises_the_same_objects_is_no_shortcut():
    codes, random = np.arange(200) % 4, np.random.default_rng(0)
    scores = np.eye(4)[codes] + random.normal(0, 0.05, (2, 200, 4))
    evidence = ["colour", "outline"], scores, random.random((2, 200)), codes, np.full(4, 50)
    assert find_shortcut(*evidence, lambda index: (scores[index], codes)).expert == 0
    assert find_shortcut(*evidence, lambda index: (scores[index], np.sort(codes))) is None


@pytest.mark.parametrize("rank", [0, 5, 700])
def test_the_axes_of_many_movements_are_those_of_a_singular_value_decomposition(rank):
    random = np.random.default_rng(rank)
    loadings = random.normal(size=(700, rank)) / np.arange(1, rank + 1)
    rows = (loadings @ random.normal(size=(rank, 900))).astype(np.float32)
    powers, axes = whitening._principal_axes(rows, 128)
    _, singular, exact = np.linalg.svd(rows, full_matrices=False)
    assert len(powers) == min(rank, 128)
    np.testing.assert_allclose(powers, singular[: len(powers)] ** 2, rtol=0.1)
    np.testing.assert_allclose(axes @ axes.T, np.eye(len(axes)), atol=2e-3)
    np.testing.assert_allclose(np.abs((axes[:5] * exact[: min(rank, 5)]).sum(1)), 1, atol=1e-3)


@pytest.mark.parametrize("bands", [1, 3])
@pytest.mark.parametrize("family", ["covariance", "outline"])
def test_an_image_gets_the_same_features_alone_and_in_any_chunk(family, bands):
    pixels = np.random.default_rng(0).random((70, bands, 61, 67), np.float32)
    extractor = Extractor.suited_to(Domain(bands, 1.0, (61, 67)), False)
    alone = [extractor.rows([family], Batch(one[None], None))[0] for one in pixels[::23]]
    np.testing.assert_array_equal(extractor.rows([family], Batch(pixels, None))[::23], alone)
