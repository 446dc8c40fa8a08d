"""Models saved in every format so far still open, and answer as they did."""

import json

import numpy as np
import pytest
from saved_models import NAMES, SAVED, answers, tiles

import spechist
from spechist.files.archive import VERSION
from spechist.published.options import METHODS

PATHS = sorted(SAVED.glob("*/*.spechist"))


def test_the_current_format_has_one_of_each_kind():
    kinds = {path.stem for path in PATHS if path.parent.name == str(VERSION)}
    assert kinds == {"colour", "turning", "projected", "centres", *METHODS}


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_answers_as_it_did(path):
    model, colour = spechist.load(path), path.stem == "colour"
    found, expected = answers(model, colour), json.loads(path.with_suffix(".json").read_text())
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0.02, atol=0.02, err_msg=name)
    if isinstance(model, spechist.ImageClassifier):
        model.add(tiles([200], colour)[:1], ["wall"])
        assert set(model.classes_) >= {"wall", *NAMES[:2]}
