"""Reviewing parts and teaching in a real viewer."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import spechist
from spechist.napari import samples


@pytest.fixture(scope="module")
def trained(window, tmp_path_factory):
    folder = tmp_path_factory.mktemp("parts")
    good, _ = samples.write_parts(folder)
    spechist.Inspector().fit(sorted(good.iterdir())).save(folder / "good.spechist")
    return folder


@pytest.fixture
def reviewing(user, trained):
    shutil.copytree(trained, ".", dirs_exist_ok=True)
    Path("new/cut.png").write_bytes(Path("new/hole-07.png").read_bytes()[:300])
    user.open_panel("Inspect")
    user.press("Model Open…", "good.spechist")
    assert "cut.png" in user.press("Parts Open…", "new")
    return user


def rows(panel):
    items = map(panel.table.topLevelItem, range(panel.table.topLevelItemCount()))
    return [[item.text(column) for column in range(3)] for item in items]


def select(user, row):
    user.panel.table.setCurrentItem(user.panel.table.topLevelItem(row))
    user.wait()
    return f"new/{rows(user.panel)[row][2]}"


def test_the_sample_has_its_hole_and_its_scratch_rejected_first(user):
    panel = user.open_panel("Inspect")
    for button in "Parts Open…", "Wrong verdict":
        panel.say()
        assert user.press(button).startswith("Open a model")
    user.press("Parts Try a sample")
    worst = {(verdict, name.split("-")[0]) for _, verdict, name in rows(panel)[:2]}
    assert worst == {("reject", "hole"), ("reject", "scratch")}


def test_parts_come_worst_first_with_the_librarys_maps(reviewing):
    scores = [float(row[0]) for row in rows(reviewing.panel)]
    assert len(scores) == 8 and scores == sorted(scores, reverse=True)
    for row in 7, 0:
        path = select(reviewing, row)
        [result] = spechist.load("good.spechist").inspect([path])
        assert (reviewing.data(Path(path).stem)[..., 0] == spechist.read_image(path)).all()
        assert (reviewing.data("map") == result.map).all()
        assert reviewing.data("defects").any() != result.passed
        reviewing.viewer.layers.remove("map")


def test_wrong_verdicts_teach_the_file_and_survive_a_failed_save(reviewing):
    user, before = reviewing, Path("good.spechist").read_bytes()
    good = select(user, 1)
    assert "marked as good" in user.press("Wrong verdict")
    bad = select(user, 7)
    assert "marked as bad" in user.press("Wrong verdict")
    user.stroke(1, (40, 40), (60, 70))
    mask = user.data("painted defect") > 0
    select(user, 0)
    user.press("Wrong verdict")
    assert "no longer marked" in user.press("Wrong verdict")
    assert Path("good.spechist").read_bytes() == before

    Path("good.spechist").rename("moved.spechist")
    assert "No such file" in user.press("Teach and save")
    shutil.copy("moved.spechist", "good.spechist")
    assert "Saved good.spechist" in user.press("Teach and save")
    wanted = spechist.load("moved.spechist").add([good], bad=[bad], bad_masks=[mask])
    scores = [one.score_samples([good, bad]) for one in (wanted, spechist.load("good.spechist"))]
    np.testing.assert_array_equal(*scores)
    assert ["pass", Path(good).name] in [row[1:] for row in rows(user.panel)]
    assert user.press("Teach and save").startswith("No part is marked")


def test_a_file_that_is_no_model_leaves_the_review_as_it_was(reviewing):
    before = rows(reviewing.panel)
    assert reviewing.press("Model Open…", "new/hole-07.png").startswith("new/hole-07.png: ")
    assert "choose the one of good parts" in reviewing.press("Model Train…", ".", "all.spechist")
    assert rows(reviewing.panel) == before
