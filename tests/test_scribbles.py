"""Segmentation from scribbles."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from mosaics import mosaic
from PIL import Image, ImageDraw

from spechist import InputError, segment

IMAGE, TRUTH, SCRIBBLES = mosaic()
COLOURS = np.array([[0, 0, 0, 0], [0, 0, 0, 255], [0, 200, 30, 255], [250, 0, 0, 128]], np.uint8)


@pytest.fixture(scope="module")
def labels():
    return segment(IMAGE, SCRIBBLES)


def noisy(regions):
    return (70 * regions + np.random.default_rng(0).normal(0, 8, regions.shape)).astype(np.uint8)


def test_a_stroke_in_each_texture_labels_the_mosaic(labels):
    assert labels.dtype == np.uint8 and np.mean(labels == TRUTH) > 0.97


def test_borders_do_not_follow_the_cells(labels):
    columns = np.nonzero(np.diff(labels, axis=1))[1]
    assert np.bincount(columns % 4).min() > len(columns) / 8


def test_labels_keep_their_values_and_type(labels):
    values = np.array([0, 5, 300, 70_000], np.int32)
    found = segment(IMAGE, values[SCRIBBLES])
    assert found.dtype == np.int32
    np.testing.assert_array_equal(found, values[labels])


def test_a_scribbled_pixel_keeps_its_label_against_the_evidence():
    scribbles = SCRIBBLES.copy()
    scribbles[230, 20] = 3
    assert segment(IMAGE, scribbles)[230, 20] == 3


@pytest.mark.parametrize(
    "image", [IMAGE / 255, IMAGE.astype(np.float32), IMAGE.astype(np.uint16) * 16]
)
def test_the_scale_of_the_pixels_does_not_matter(labels, image):
    assert np.mean(segment(image, SCRIBBLES) == labels) > 0.998


def test_colours_of_one_brightness_are_told_apart():
    palette = np.array([[0, 0, 0], [200, 90, 90], [90, 146, 90], [105, 105, 255]], np.uint8)
    assert np.mean(segment(palette[TRUTH], SCRIBBLES) == TRUTH) > 0.99


def test_a_border_follows_a_plain_edge():
    y, x = np.indices((200, 200))
    truth = 1 + (np.abs(y - 100) + np.abs(x - 100) < 75)
    scribbles = np.zeros_like(truth)
    scribbles[10, 10:190], scribbles[70:130, 100] = 1, 2
    assert np.mean(segment(noisy(truth), scribbles) == truth) > 0.985


@pytest.mark.parametrize("radius", [10, 20])
def test_small_things_are_found_from_a_few_of_them(radius):
    y, x = np.indices((256, 256))
    truth = 1 + (np.hypot(y % 64 - 32, x % 64 - 32) < radius)
    scribbles = np.zeros_like(truth)
    scribbles[64, 10:200], scribbles[32, 27:37], scribbles[27:37, 96] = 1, 2, 2
    found, wanted = segment(noisy(truth), scribbles) == 2, truth == 2
    assert (found & wanted).sum() / (found | wanted).sum() > 0.75


def test_strokes_in_an_array_or_a_file_are_numbered_by_colour(labels, tmp_path):
    Image.fromarray(COLOURS[SCRIBBLES]).save(tmp_path / "strokes.png")
    on_black = np.array([[0, 0, 0], [0, 0, 9], [0, 9, 0], [9, 0, 0]], np.uint8)[SCRIBBLES]
    grey = np.array([[0, 0], [0, 255], [90, 255], [255, 255]], np.uint8)[SCRIBBLES]
    Image.fromarray(grey).save(tmp_path / "grey.png")
    for strokes in (COLOURS[SCRIBBLES], tmp_path / "strokes.png", on_black, tmp_path / "grey.png"):
        np.testing.assert_array_equal(segment(IMAGE, strokes), labels)


def test_the_blended_edges_of_strokes_are_not_classes():
    layer = Image.new("RGBA", (4 * 390, 4 * 250))
    for code, colour in enumerate(["#1020c0", "#20a040", "#d03070"]):
        ImageDraw.Draw(layer).line([(220 + 520 * code, 150), (300 + 520 * code, 800)], colour, 30)
    strokes = np.asarray(layer.reduce(4))
    assert len(np.unique(strokes[..., :3].reshape(-1, 3), axis=0)) > 4
    found = segment(IMAGE, strokes)
    assert found.max() == 3 and np.mean(found == TRUTH) > 0.95


def test_transparent_pixels_are_unlabelled_and_may_hold_anything():
    hidden = np.zeros(IMAGE.shape, bool)
    hidden[180:, 100:300] = True
    found = segment(np.ma.masked_array(np.where(hidden, np.nan, IMAGE / 255), hidden), SCRIBBLES)
    assert not found[hidden].any() and np.mean((found == TRUTH)[~hidden]) > 0.96


@settings(max_examples=20)
@given(st.integers(1, 70), st.integers(1, 70), st.booleans())
def test_any_size_gets_the_scribbled_labels_and_no_others(height, width, flat):
    scribbles = np.zeros((height, width), np.uint8)
    scribbles[0, 0], scribbles[-1, -1] = 4, 9
    found = segment(IMAGE[:height, :width] * (not flat), scribbles)
    assert found.shape == scribbles.shape and found[-1, -1] == 9
    assert set(found.flat) == set(scribbles.flat) - {0}


@pytest.mark.parametrize(
    ("image", "scribbles", "cause"),
    [
        (IMAGE, SCRIBBLES.T, "shape"),
        (IMAGE, 0 * SCRIBBLES, "not 0"),
        (IMAGE, SCRIBBLES.astype(int) - 1, "found -1"),
        (IMAGE, SCRIBBLES / 2, "found 0.5"),
        (IMAGE, np.where(SCRIBBLES, np.inf, 0), "found inf"),
        (IMAGE, np.arange(IMAGE.size).reshape(IMAGE.shape), "1 to 255"),
        (IMAGE, np.full((*IMAGE.shape, 3), 255, np.uint8), "every pixel has a colour"),
        (np.where(TRUTH == 1, np.nan, 0.5), SCRIBBLES, "NaN"),
        (np.ma.masked_array(IMAGE, TRUTH == 2), SCRIBBLES, "class 2 lies on transparent"),
        ("missing.png", SCRIBBLES, "missing.png"),
    ],
)
def test_bad_input_is_refused(image, scribbles, cause):
    with pytest.raises(InputError, match=cause):
        segment(image, scribbles)
