"""Arrays, masks and tiles on their way to batches."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from spechist import InputError, SpectralHistogram, filters
from spechist.base.prediction import Prediction, predict
from spechist.images import Collection, Domain, Tile, Workers, batches, map_batches, survey

RNG = np.random.default_rng(0)
GREY = RNG.integers(0, 256, (6, 20, 24), np.uint8)
COLOUR = RNG.integers(0, 256, (6, 20, 24, 3), np.uint8)
MASK = RNG.random((20, 24)) > 0.3
ONE = Workers(1)


def planes(images, masks=None, domain=None, workers=ONE):
    collection = Collection.of(images, masks)
    domain = domain or survey(collection, ONE).domain
    return map_batches(lambda batch, _: batch.pixels, collection, domain, workers)


def digests(images, masks=None):
    return survey(Collection.of(images, masks), ONE).digests.tolist()


def saved(path, pixels):
    Image.fromarray(pixels).save(path)
    return path


@settings(max_examples=40)
@given(arrays(np.uint8, array_shapes(min_dims=2, max_dims=2)), st.booleans())
def test_a_picture_is_the_same_in_every_type(grey, coloured):
    picture = np.dstack([grey, grey[::-1], grey // 2]) if coloured else grey
    forms = [
        picture,
        picture * np.uint16(257),
        (picture * np.uint16(257)).astype(">u2"),
        picture * np.uint32(0x01010101),
        picture / np.float32(255),
        picture / 255,
        (picture / 255).tolist(),
        np.asfortranarray(picture),
    ]
    expected = np.moveaxis(np.atleast_3d(picture), 2, 0) / np.float32(255)
    for found in planes(forms):
        np.testing.assert_array_equal(found, expected, strict=True)
    assert len(set(digests(forms))) == 1
    assert len({survey(Collection.of([np.array(form)]), ONE).domain for form in forms}) == 1


def test_digests_tell_shapes_and_masks_apart_but_not_grey_from_grey_in_colour():
    flat = np.full((4, 6), 9, np.uint8)
    masks = [None, None, np.eye(4, 6), None, np.ones((4, 6))]
    found = digests([flat, flat.T, flat, np.dstack([flat] * 3), flat], masks)
    assert len(set(found[:3])) == 3 and found[0] == found[3] == found[4]


@pytest.mark.parametrize("hidden", [np.nan, np.inf, -3e38, 255.0])
@pytest.mark.parametrize("bands", [1, 3])
def test_masked_values_have_no_effect(hidden, bands):
    clean = COLOUR[0] / 255
    dirty, domain = np.where(MASK[..., None], clean, hidden), Domain(bands, 1.0, (20, 24))
    expected, found = planes([clean, dirty], [MASK, MASK], domain)
    np.testing.assert_array_equal(found, expected)
    np.testing.assert_allclose(found[:, ~MASK][:, 0], found[:, MASK].mean(1), rtol=1e-5)
    assert len(set(digests([clean, dirty], [MASK, MASK]))) == 1


def test_masks_come_as_arrays_files_transparency_or_masked_arrays(tmp_path):
    ink = MASK * np.uint8(255)
    sources = [
        (GREY[0], MASK),
        (GREY[0], ink.tolist()),
        (GREY[0], saved(tmp_path / "mask.png", np.dstack([ink] * 3))),
        (saved(tmp_path / "cut-out.png", np.dstack([GREY[0], ink])), None),
        (tmp_path / "cut-out.png", np.ones_like(MASK)),
        (np.ma.array(GREY[0], mask=~MASK), None),
    ]
    images = Collection.of(*zip(*sources, strict=True))
    for index in range(len(images)):
        np.testing.assert_array_equal(images.picture(index).mask, MASK, strict=True)


@pytest.mark.parametrize(
    ("images", "masks", "reason"),
    [
        ([], None, "no images"),
        (None, None, "expected a list"),
        ("a.png", None, r"a.png: .*\[image\]"),
        (GREY[0], None, "one image"),
        (COLOUR[0], None, "one image"),
        (COLOUR[0].tolist(), None, "one image"),
        (COLOUR.transpose(0, 3, 1, 2), None, "image 5: .*channels first"),
        ([GREY], None, "channels first, or is a stack"),
        ([COLOUR], None, "image 0: not an image"),
        ([GREY[0], GREY[0][:0]], None, "image 1: not an image"),
        ([GREY[0] * 1j], None, "complex128"),
        ([GREY[0], [[1.0, 2.0], [3.0]]], None, "differ in length"),
        ([Image.fromarray(GREY[0])], None, "a path or an array, not Image"),
        ([GREY[0] / 255, np.where(MASK, 0.5, np.nan)], None, "^image 1: holds NaN"),
        ([np.where(MASK, np.nan, 0.5)], [MASK], "holds NaN"),
        ([np.where(MASK, 0.5, -3e38)], None, "holds values past"),
        ([GREY[0]], [MASK & False], "every pixel is masked"),
        ([GREY[0]], [MASK.T], r"mask of image 0 has shape \(24, 20\)"),
        (GREY, MASK, "20 masks for 6 images"),
        ([np.broadcast_to(np.uint8(0), (20_000, 20_000))], None, "past the limit"),
        ([Tile(GREY[0], 10, 0, 16)], None, "row 10, column 0: a tile of 16 pixels does not fit"),
    ],
)
def test_what_is_no_list_of_images_is_refused(images, masks, reason):
    with pytest.raises(InputError, match=reason):
        planes(images, masks)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (50, 1), (2, 3), (300, 200)])
def test_constant_and_tiny_images_have_histograms(shape):
    model = SpectralHistogram(filters.standard_bank()[::8]).fit(GREY)
    rows = model.transform([np.full(shape, 0.5), RNG.random(shape)])
    np.testing.assert_allclose(rows.reshape(2, 5, -1).sum(2), 1, rtol=1e-5)


@settings(max_examples=25)
@given(st.lists(st.sampled_from([(3, 5), (8, 8), (150, 200)]), max_size=150), st.integers(1, 5))
def test_results_keep_their_order_and_each_image_is_counted_once(shapes, threads):
    images, counts = [np.full(shape, i, np.uint8) for i, shape in enumerate(shapes)], []
    found = planes(images, None, Domain(1, 1.0, (8, 8)), Workers(threads, counts.append))
    assert [(round(255 * one[0, 0, 0]), one.shape[1:]) for one in found] == list(enumerate(shapes))
    assert sum(counts) == len(shapes)


def test_a_lone_image_gets_all_threads_and_many_get_one_each():
    def shares(count):
        images = Collection.of([np.zeros((200, 200), np.uint8)] * count)
        domain = Domain(1, 1.0, (1, 1))
        return map_batches(lambda b, threads: [threads] * len(b.pixels), images, domain, Workers(2))

    assert (shares(1), shares(2), shares(3)) == ([2], [1, 1], [1, 1, 2])


@pytest.fixture
def spoiled(tmp_path):
    """Seven images, of which 1, 3 and 6 are bad."""
    (tmp_path / "empty.png").touch()
    good, blank = GREY[:4] / 255, np.full((20, 24), np.nan)
    bad = tmp_path / "empty.png", tmp_path / "missing.png"
    return Collection.of([good[0], bad[0], good[1], blank, good[2], good[3], bad[1]])


def test_a_survey_names_every_bad_image_in_one_line(spoiled):
    with pytest.raises(InputError, match=r"^3 images .*empty.png.*image 3.*missing.png[^\n]*$"):
        survey(spoiled, Workers(2))


class Brightness:
    classes, domain = np.array(["dark", "light"]), Domain(1, 1.0, (20, 24))

    def rows(self, batch, threads):
        return batch.pixels.mean((2, 3))

    def decide(self, rows, threads=1):
        return Prediction(np.hstack([1 - rows, rows]), rows[:, 0])


@pytest.mark.parametrize("block", [1, 3, 100])
def test_prediction_reports_bad_images_and_finishes_the_rest(spoiled, monkeypatch, block):
    monkeypatch.setattr("spechist.base.prediction.PREDICTION_BLOCK", block)
    monkeypatch.setattr("spechist.base.prediction.DECIDED", 1)
    reported, counts = [], []
    workers = Workers(2, counts.append, lambda index, error: reported.append((index, str(error))))
    probabilities, novelty = predict(Brightness(), spoiled, workers)
    assert [index for index, _ in reported] == [1, 3, 6] and sum(counts) == 7
    assert all(text.startswith(spoiled.names[index]) for index, text in reported)
    assert np.isnan(probabilities[[1, 3, 6]]).all() and np.isnan(novelty[[1, 3, 6]]).all()
    np.testing.assert_allclose(novelty[[0, 2, 4, 5]], GREY[:4].mean((1, 2)) / 255, rtol=1e-5)


def test_without_a_listener_a_bad_image_raises(spoiled):
    with pytest.raises(InputError, match=r"empty\.png"):
        predict(Brightness(), spoiled, ONE)


def test_shuffled_tiles_decode_each_file_once(tmp_path, monkeypatch):
    paths = [saved(tmp_path / f"{index}.png", GREY[index]) for index in range(3)]
    places = [(i, y, x) for y in range(12) for x in range(12) for i in range(3)]
    read, opened = batches.read_masked, []
    monkeypatch.setattr(batches, "read_masked", lambda path: opened.append(path) or read(path))
    found = planes([Tile(paths[i], y, x, 8) for i, y, x in places], domain=Brightness.domain)
    expected = planes([GREY[i, y : y + 8, x : x + 8] for i, y, x in places])
    np.testing.assert_array_equal(found, expected)
    assert opened == paths


@pytest.mark.parametrize("bands", [1, 3])
def test_large_pictures_are_converted_one_at_a_time_and_without_spare_copies(monkeypatch, bands):
    monkeypatch.setattr(batches, "LARGE_PIXELS", 1 << 20)
    images = Collection.of([np.tile(COLOUR[0], (100, 100, 1))] * 4)
    tracemalloc.start()
    map_batches(lambda batch, _: [0], images, Domain(bands, 1.0, (20, 24)), Workers(4))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1.2 * 2000 * 2400 * 4 * bands


@pytest.mark.parametrize("shape", [(5, 9, 9), (32, 64, 64), (200, 145, 145), (103, 610, 340)])
def test_channels_first_are_refused_however_many(shape):
    cube = np.broadcast_to(np.uint8(1), shape)
    with pytest.raises(InputError, match="channels first"):
        Collection.of([cube]).picture(0)
    assert Collection.of([np.moveaxis(cube, 0, 2)]).picture(0).pixels.shape[2] == shape[0]
