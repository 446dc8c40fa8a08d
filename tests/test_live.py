"""The segmenter that follows strokes."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from mosaics import ONE, mosaic

from spechist.images.raster import Raster
from spechist.segmenter import live

IMAGE, _, STROKES = mosaic()


@given(st.integers(0, 99), st.integers(1, 6))
def test_labels_and_uncertainty_are_those_of_sorting(seed, n_classes):
    shares = np.random.default_rng(seed).dirichlet(np.ones(n_classes), (5, 7)).astype(np.float32)
    shares[0, 0] = 0  # transparent
    labels = 100 * np.arange(1, n_classes + 1)
    ranked, shown = np.sort(np.dstack([np.zeros((5, 7)), shares])), shares.any(2)
    found = live.decided(shares, labels)
    np.testing.assert_array_equal(found.labels, labels[shares.argmax(2)] * shown)
    margin = ranked[..., -1] - ranked[..., -2]
    np.testing.assert_allclose(found.uncertainty, (1 - margin) * shown, atol=1e-6)


def test_painted_images_keep_their_features_when_room_runs_out(monkeypatch):
    monkeypatch.setattr(live, "KEPT_PIXELS", 2 * IMAGE.size)
    reads = []
    segmenter = live.LiveSegmenter(lambda key: reads.append(key) or IMAGE, ONE)
    segmenter.follow({"painted": STROKES})
    for key in "a", "a", "b", "painted", "a":
        segmenter.label(key)
    assert reads == ["painted", "a", "b", "a"]


def test_an_adopted_model_stands_until_new_strokes_show_two_classes():
    segmenter = live.LiveSegmenter(lambda _: IMAGE, ONE)
    segmenter.follow({0: STROKES})
    model = segmenter.model
    segmenter.adopt(model, {})
    segmenter.follow({0: STROKES * (STROKES == 1)})
    assert segmenter.model is model and not segmenter.taught_by
    segmenter.follow({0: STROKES * (STROKES < 3)})
    assert segmenter.model.classes.names == ("1", "2") and segmenter.taught_by == [0]


def test_a_stack_of_strokes_comes_back_as_it_was_painted():
    stack = np.array([STROKES * (STROKES == 2), 0 * STROKES, STROKES]).astype(np.int32) * 300
    assert list(live.painted_slices(stack)) == [(0,), (2,)]
    np.testing.assert_array_equal(live.read_strokes([Raster.of(IMAGE)] * 3, stack), stack)
