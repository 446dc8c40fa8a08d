"""The inspector finds defects, raises no false alarm, and keeps its promises on the threshold."""

import copy
import io
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import photograph
from PIL import Image
from scipy import ndimage
from sklearn.base import clone, is_outlier_detector
from workpieces import bracket, cloth, cloth_inspector, marked

import spechist
from spechist.inspector import maps, training
from spechist.inspector.cells import Cells, cell_maxima, dilated, stretched
from spechist.inspector.threshold import confidence_bound, threshold

CRACK = np.arange(40, 120), np.arange(40, 120) // 2 + 30
STAIN = np.hypot(*(np.indices((168, 168)) - 90)) < 22


@cache
def bracket_inspector(moves):
    return spechist.Inspector().fit([bracket(index, moves=moves)[0] for index in range(10)])


def peak(result):
    return np.unravel_index(result.map.argmax(), result.map.shape)


def assert_found(result, place, slack=12):
    assert not result.passed
    assert np.hypot(*np.subtract(peak(result), place)) <= slack
    top, left, bottom, right = result.defects[0].box
    assert top <= place[0] < bottom and left <= place[1] < right


@pytest.mark.parametrize(
    ("where", "value", "place", "slack"),
    [
        (np.s_[90:93, 60:63], 30, (91, 61), 8),
        (np.s_[90:93, 60:63], 240, (91, 61), 8),
        (np.s_[1:5, 163:167], 20, (3, 165), 8),
        (CRACK, 70, (80, 70), 48),
        (STAIN, 130, (90, 90), 28),
    ],
    ids=["dark speck", "bright speck", "corner", "hairline", "weave lost"],
)
def test_defects_of_a_surface_are_found(where, value, place, slack):
    assert_found(cloth_inspector().inspect([marked(cloth(50), where, value)])[0], place, slack)


@cache
def coarse_inspector(name):
    pieces = [photograph(name)[y : y + 160, x : x + 160] for y in (0, 96) for x in (0, 176, 352)]
    return spechist.Inspector().fit(pieces)


@pytest.mark.parametrize("name", ["grass", "gravel"])
@pytest.mark.parametrize("mark", ["bright streak", "dark streak", "smoother"])
def test_a_coarse_surface_hides_neither_a_streak_nor_a_smear(name, mark):
    inspector, good = coarse_inspector(name), photograph(name)[300:460, 100:260]
    y, x = np.indices(good.shape) - 80
    streak, patch = (abs(y - x / 3) < 1.6) & (abs(x) < 50), np.hypot(y, x) < 20
    bad = {
        "bright streak": marked(good, streak, 255),
        "dark streak": marked(good, streak, 0),
        "smoother": np.where(patch, ndimage.gaussian_filter(good, 3), good),
    }[mark]
    assert inspector.inspect([good])[0].passed
    [result] = inspector.inspect([bad])
    assert not result.passed and ndimage.distance_transform_edt(bad == good)[peak(result)] <= 6
    assert mark in inspector.explain(bad).summary


def test_a_streak_that_is_masked_or_taught_as_good_passes():
    inspector, piece = coarse_inspector("grass"), photograph("grass")[300:460, 100:260]
    streaked = marked(piece, np.s_[79:82, 30:130], 255)
    mask = marked(np.ones(piece.shape, bool), np.s_[74:87, 25:135], False)
    assert inspector.inspect([streaked], masks=[mask])[0].passed
    assert copy.copy(inspector).add([streaked]).inspect([streaked[::-1]])[0].passed


def test_one_sheet_of_grass_is_enough_to_find_a_scratch():
    grass = photograph("grass")
    model = spechist.ImageClassifier().fit([grass[:256]], ["good"])
    anomaly = model.anomaly_map(marked(grass[256:], np.s_[100:103, 200:300], 255))
    assert anomaly[101, 250] > 1.5 and model.anomaly_map(grass[256:]).max() < 1


def test_a_blank_picture_never_passes():
    blanks = [np.full((168, 168), value, np.uint8) for value in (0, 130, 255)]
    assert cloth_inspector().predict(blanks).tolist() == [-1] * 3


def test_a_flawless_piece_of_another_material_or_colour_is_rejected():
    others = [photograph(name)[:168, :168] for name in ("brick", "retina", "tissue")]
    assert cloth_inspector().predict(others).tolist() == [-1] * 3
    dyed = [np.dstack([cloth(index)] * 3) / 255 * (1, 0.8, 0.5) for index in range(7)]
    inspector = spechist.Inspector().fit(dyed[:6])
    assert inspector.predict([dyed[6], dyed[6] * (1, 0.7, 1.3)]).tolist() == [1, -1]


def test_good_pieces_pass_in_any_exposure_and_peak_anywhere():
    pieces = [cloth(index) for index in range(100, 140)]
    results = cloth_inspector().inspect(pieces)
    assert sum(one.passed for one in results) >= 37
    dimmed = cloth_inspector().inspect([piece / 255 * 0.6 for piece in pieces])
    np.testing.assert_allclose([a.score for a in dimmed], [a.score for a in results], rtol=1e-3)
    assert sum(min(*peak(one), *(167 - np.array(peak(one)))) < 8 for one in results) < 20


@pytest.mark.parametrize("moves", [False, True])
def test_a_missing_a_misplaced_and_a_miscoloured_piece_are_found(moves):
    inspector = bracket_inspector(moves)
    assert (inspector.model_.framing.alignment is not None) == moves
    good = [bracket(index, moves=moves)[0] for index in range(20, 30)]
    assert (inspector.predict(good) == 1).sum() >= 9
    missing, place = bracket(31, moves=moves, pegs=(0, 1))
    assert_found(inspector.inspect([missing])[0], place(62, 113), 16)
    whole, place = bracket(32, moves=moves)
    y, x = place(110, 58)
    assert_found(
        inspector.inspect([marked(whole, np.s_[y - 6 : y + 6, x - 6 : x + 6], (200, 150, 40))])[0],
        (y, x),
    )
    y, x = place(62, 87)
    peg = (np.hypot(*(np.indices((176, 176)) - np.array([y, x])[:, None, None])) < 11) & (
        whole[..., 0] > whole[..., 2] + 80.0
    )
    assert_found(inspector.inspect([marked(whole, peg, (60, 200, 190))])[0], (y, x))


def test_a_surface_is_never_aligned():
    assert cloth_inspector().model_.framing.alignment is None
    assert spechist.Inspector().fit([cloth(0)]).model_.framing.alignment is None


@settings(max_examples=15)
@given(st.integers(1, 300), st.integers(1, 300), st.booleans())
def test_a_result_of_any_size_is_consistent(height, width, damaged):
    image = cloth(height, (height, width))
    image[height // 2 : height // 2 + 4 * damaged, : width // 2] = 0
    [result] = cloth_inspector().inspect([image])
    assert result.map.shape == (height, width) and result.map.dtype == np.float32
    assert result.map.max() == pytest.approx(result.score) and result.map.min() >= 0
    assert result.passed == (result.score <= 1) == (not result.defects)
    assert sum(one.area for one in result.defects) == np.count_nonzero(result.map > 1)


def test_a_long_strip_keeps_its_speck():
    strip = marked(cloth(7, (168, 9000)), np.s_[80:83, 7000:7003], 20)
    assert_found(cloth_inspector().inspect([strip])[0], (81, 7001), 8)


def test_a_large_part_is_judged_at_several_octaves():
    inspector = spechist.Inspector().fit([cloth(index, (700, 700)) for index in range(3)])
    assert [one.octave for one in inspector.model_.detectors] == [0, 1]
    speck = marked(cloth(9, (700, 700)), np.s_[500:503, 300:303], 20)
    assert_found(inspector.inspect([speck])[0], (501, 301))
    assert inspector.inspect([cloth(9, (700, 700))])[0].passed


def test_only_the_region_and_the_mask_are_judged():
    region = np.indices((168, 168))[1] < 100
    cluttered = [
        np.where(region, cloth(i), photograph("brick")[9 * i :][:168, :168]) for i in range(9)
    ]
    inspector = spechist.Inspector(region=region).fit(cluttered[:8])
    outside, inside = (marked(cluttered[8], np.s_[80:84, x : x + 4], 0) for x in (101, 94))
    clean, first, second = inspector.inspect([cluttered[8], outside, inside])
    assert clean.passed and first.score == clean.score and not first.map[~region].any()
    assert_found(second, (82, 96))
    hidden = ~ndimage.binary_dilation(STAIN, iterations=1)
    [result] = cloth_inspector().inspect([marked(cloth(60), STAIN, 0)], [hidden])
    assert result.passed and not result.map[~hidden].any()
    with pytest.raises(spechist.InputError, match="image 0: 50 x 40, and the region 168 x 168"):
        inspector.inspect([cloth(0, (40, 50))])


def test_copies_do_not_tighten_the_threshold():
    def jpeg(image):
        Image.fromarray(image).save(file := io.BytesIO(), "jpeg", quality=92)
        return np.asarray(Image.open(file))

    grass = photograph("grass")
    pieces = [grass[y : y + 170, x : x + 170] for y in (0, 170, 340) for x in (0, 170, 340)]
    plain = spechist.Inspector().fit(pieces[:5])
    doubled = spechist.Inspector().fit([*pieces[:5] * 2, *map(jpeg, pieces[:5])])
    assert doubled.model_.n_parts == plain.model_.n_parts == 5
    np.testing.assert_allclose(
        *(one.score_samples(pieces[5:]) for one in (plain, doubled)), rtol=0.25
    )


@pytest.mark.parametrize(("count", "share"), [(8, 0.05), (32, 0.05), (500, 0.01), (500, 0.2)])
def test_the_threshold_rejects_about_the_stated_share(count, share):
    draws = np.random.default_rng(0).gumbel(0, 0.45, (300, count))
    rejected = -np.expm1(-np.exp(-np.array([threshold(own, share) for own in draws]) / 0.45))
    assert 0.6 * share < rejected.mean() < 1.5 * share
    assert np.mean(rejected < confidence_bound(count, share)) > 0.85


def test_a_rejected_good_part_passes_once_added_and_so_does_its_like(tmp_path):
    stamped = [marked(cloth(index), np.s_[30:36, 30:36], 60) for index in (70, 71)]
    cloth_inspector().save(tmp_path / "model")
    inspector = spechist.load(tmp_path / "model")
    assert (
        inspector.score_samples(stamped).tolist()
        == cloth_inspector().score_samples(stamped).tolist()
    )
    assert inspector.predict(stamped).tolist() == [-1, -1]
    assert inspector.add(stamped[:1]).predict(stamped).tolist() == [1, 1]
    assert inspector.predict([marked(cloth(72), np.s_[120:126, 90:96], 60)]) == -1


@pytest.mark.parametrize("with_masks", [True, False])
def test_bad_parts_make_their_kind_stand_out(with_masks):
    def faint(index):
        mask = marked(np.zeros((168, 168), bool), np.s_[20 + 9 * (index % 12), 40:110], True)
        return (cloth(index) + 36 * mask).astype(np.uint8), mask

    bad, masks = zip(*map(faint, range(200, 205)), strict=True)
    taught = copy.copy(cloth_inspector()).add(bad=bad, bad_masks=masks if with_masks else None)
    tests = [faint(index)[0] for index in range(210, 218)], [cloth(index) for index in range(8)]
    before, after = (
        np.log(
            one.score_samples(tests[0]) / one.score_samples([cloth(i) for i in range(300, 308)])
        ).mean()
        for one in (cloth_inspector(), taught)
    )
    assert after > before + 0.1
    with pytest.raises(spechist.InputError, match="has it as a bad part"):
        taught.add(bad[:1])
    with pytest.raises(spechist.InputError, match="has it as a good part"):
        taught.add(bad=tests[1])


def test_parts_past_the_room_still_set_the_threshold(monkeypatch):
    monkeypatch.setattr(training, "KEPT", (6, 6))
    inspector = spechist.Inspector().fit([cloth(index, (48, 48)) for index in range(20)])
    assert (len(inspector.model_.parts.names), inspector.model_.n_parts) == (6, 20)
    inspector.add([cloth(index, (48, 48)) for index in range(20, 30)])
    assert (len(inspector.model_.parts.names), inspector.model_.n_parts) == (6, 30)


def test_the_model_depends_on_neither_order_nor_threads():
    pieces = [cloth(index, (60, 70)) for index in range(5)]
    first, second = spechist.Inspector(n_jobs=1).fit(pieces), spechist.Inspector().fit(pieces[::-1])
    np.testing.assert_array_equal(*(one.inspect([cloth(9)])[0].map for one in (first, second)))


def test_it_is_a_scikit_learn_outlier_detector():
    inspector, images = cloth_inspector(), [cloth(40), marked(cloth(41), STAIN, 0)]
    assert is_outlier_detector(inspector) and not hasattr(clone(inspector), "model_")
    assert np.sign(inspector.decision_function(images)).tolist() == [1, -1]
    assert inspector.predict(images).tolist() == [1, -1]
    for share in (0, 1, "few"):
        with pytest.raises(spechist.InputError, match=r"false.rejects"):
            spechist.Inspector(false_rejects=share).fit(images)


def test_a_classifier_of_one_class_gives_the_same_answers(monkeypatch):
    model = spechist.ImageClassifier().fit([cloth(index) for index in range(12)], ["ok"] * 12)
    images = [marked(cloth(40), np.s_[80:83, 80:83], value) for value in range(130, 0, -15)]
    results = cloth_inspector().inspect(images)
    assert {one.passed for one in results} == {True, False}
    assert [one.score for one in model.inspect(images)] == [one.score for one in results]
    assert (model.novelty(images) <= 0.95).tolist() == [one.passed for one in results]
    np.testing.assert_array_equal(model.anomaly_map(images[-1]), results[-1].map)
    why = model.explain(images[-1])
    assert why.novelty > 0.95 and why.diagnosis.place == peak(results[-1])
    monkeypatch.setattr(maps, "WHOLE_PIXELS", 0)
    monkeypatch.setattr(maps, "BLOCK_SIDE", 256)
    sheet = model.anomaly_map(marked(cloth(5, (600, 500)), np.s_[254:258, 254:258], 0))
    assert sheet[256, 256] > 1 and not (sheet[:220] > 1).any()


def test_a_turned_surface_passes_if_the_angle_is_not_to_matter():
    stripes = [
        np.uint8(cloth(index) / 2 + 60 + 30 * np.sin(np.arange(168) / 2 + index))
        for index in range(7)
    ]
    for invariant in (False, True):
        model = spechist.ImageClassifier(rotation_invariant=invariant).fit(stripes[:6], [1] * 6)
        assert model.inspect([stripes[6].T])[0].passed == invariant


def test_several_classes_map_what_none_of_them_shows():
    grass, brick = photograph("grass"), photograph("brick")
    model = spechist.ImageClassifier().fit([grass[:256], brick[:256]], ["grass", "brick"])
    galaxies, where = photograph("galaxies")[:256], np.s_[100:150, 200:250]
    for known in grass[256:], brick[256:]:
        assert np.median(model.anomaly_map(known)) < 1
        assert model.anomaly_map(marked(known, where, galaxies[where]))[where].max() > 1
        assert np.median(model.anomaly_map(galaxies)) > 2 * np.median(model.anomaly_map(known))
    with pytest.raises(spechist.InputError, match="not a model of good parts"):
        model.inspect([grass])


def test_grid_operations_match_scipy():
    planes = np.random.default_rng(0).random((2, 9, 14))
    np.testing.assert_array_equal(dilated(planes), ndimage.maximum_filter(planes, (1, 3, 3)))
    widest = ndimage.maximum_filter(planes[0], 4, origin=-2, mode="nearest")
    np.testing.assert_array_equal(cell_maxima(planes[0], 4), widest[::4, ::4])
    longer = stretched(planes, (9, 100))
    np.testing.assert_array_equal(longer[..., [0, 1, 2, -3, -1]], planes[..., [0, 1, 2, -3, -1]])
    with pytest.raises(spechist.InputError, match="do not fit"):
        Cells((planes, planes), 1, None)
