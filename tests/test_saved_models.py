"""Models saved in every released format still open, and answer as they did."""

import json

import numpy as np
import pytest
from saved_models import JOBS, SAVED, SHAPES, answers

import spechist
from spechist.features import views
from spechist.learning import discriminant, potts
from spechist.published.options import METHODS

PATHS = sorted(SAVED.glob("*/*.spechist"))
#: Processors round differently, and learning again magnifies that.
TOLERANCES = {
    "features": 1e-3,
    "faint": 0.02,
    "log probabilities": 0.02,
    "after add": 0.02,
    "areas": 0.011,
    "maps": 0.02,
    "after learning": 0.15,
}


def test_there_is_a_saved_model_of_each_kind():
    assert {path.stem for path in PATHS} >= {*SHAPES, *METHODS, *JOBS}


@pytest.mark.parametrize("path", PATHS, ids=lambda path: f"{path.parent.name}-{path.stem}")
def test_a_saved_model_answers_as_it_did_also_once_saved_again(path, tmp_path):
    spechist.load(path).save(tmp_path / "again")
    found = answers(spechist.load(tmp_path / "again"), path.stem)
    expected = json.loads(path.with_suffix(".json").read_text())
    assert found.keys() == expected.keys()
    for name in expected:
        tolerance = TOLERANCES.get(name, 5e-3)
        np.testing.assert_allclose(found[name], expected[name], tolerance, tolerance, err_msg=name)


def test_constants_that_saved_models_rely_on_and_small_images_do_not_show():
    assert (views.WINDOW_SIDE, potts.SHARPNESS, potts.MEDIUM) == (768, 8, (4, (4, 3, 2), 1))
    costs = discriminant.DECISIVE, discriminant.UNLIKELY, discriminant.EXCLUDED
    assert (discriminant.FLOOR, *costs) == (1e-5, 50, 64, 255)
