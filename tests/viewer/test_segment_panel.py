"""Painting in a real viewer."""

import csv
import threading
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from mosaics import mosaic

import spechist
from spechist.cli import main
from spechist.features.dense import Invariants
from spechist.files.writing import write_image
from spechist.images.samples import regions

IMAGE, TRUTH, STROKES = mosaic()


def paint(user, *at):
    for label, column in enumerate((65, 195, 325), 1):
        user.stroke(label, (*at, 30, column - 20), (*at, 220, column + 20))
    return user.wait()


def command(*words):
    done = CliRunner().invoke(main, words)
    assert done.exit_code == 0, done.output


@pytest.fixture
def painted(user):
    write_image("bands.png", IMAGE)
    user.open_panel("Segment")
    user.press("Images Open…", "bands.png")
    paint(user)
    return user


def test_the_sample_follows_strokes_off_the_main_thread_with_features_found_once(user, monkeypatch):
    threads, describe = [], Invariants.describe
    spy = lambda *given: threads.append(threading.current_thread()) or describe(*given)  # noqa: E731
    monkeypatch.setattr(Invariants, "describe", spy)
    [image] = user.viewer.open_sample("spechist", "mosaic")
    panel = user.open_panel("Segment")
    user.stroke(1, (30, 30), (480, 50))
    user.stroke(2, (30, 400), (480, 460))
    user.wait()
    two = user.data("textures result").copy()
    assert set(np.unique(two)) == {1, 2}

    user.stroke(3, (170, 160), (330, 250))
    user.wait()
    result, wrong = user.data("textures result"), user.data("textures result") != regions()
    assert wrong.mean() < 0.1
    assert len(threads) == 1 and threads[0] is not threading.main_thread()
    assert (result == spechist.segment(image.data, user.data("textures strokes"))).all()

    plain = user.viewer.screenshot(flash=False)
    panel.unsure.click()
    assert (user.viewer.screenshot(flash=False) != plain).any()
    unsure = user.data("textures uncertainty")
    assert unsure[wrong].mean() > 2 * unsure[~wrong].mean()

    user.viewer.layers["textures strokes"].undo()
    user.wait()
    assert (user.data("textures result") == two).all()


def test_a_stack_is_labelled_as_it_is_viewed_and_never_mixes_two_models(user):
    user.viewer.add_image(np.array([IMAGE, IMAGE[::-1], IMAGE[:, ::-1]]), name="z", scale=(4, 2, 2))
    user.open_panel("Segment")
    user.viewer.dims.set_current_step(0, 0)
    paint(user, 0)
    assert user.data("z result").any((1, 2)).tolist() == [True, False, False]
    user.viewer.dims.set_current_step(0, 2)
    user.wait()
    assert (user.data("z result")[2] == TRUTH[:, ::-1]).mean() > 0.8
    assert user.press("Images Label all slices") == "Every slice is labelled."
    assert user.data("z result").all()
    user.stroke(3, (2, 50, 40), (2, 90, 40))
    user.wait()
    assert user.data("z result").any((1, 2)).tolist() == [False, False, True]


def test_strokes_on_several_images_teach_one_model(user):
    user.open_panel("Segment")
    first = user.viewer.add_image(IMAGE, name="first")
    user.wait()
    user.stroke(1, (30, 45), (220, 85))
    user.stroke(2, (30, 175), (220, 215))
    user.viewer.add_image(IMAGE[:200], name="second")
    user.wait()
    user.stroke(3, (30, 305), (190, 345))
    user.wait()
    assert not first.visible
    user.panel.images.setCurrentIndex(0)
    user.panel.images.activated.emit(0)
    user.wait()
    assert first.visible and not user.viewer.layers["second result"].visible
    assert (user.data("first result") == TRUTH).mean() > 0.8


def test_models_and_strokes_are_those_of_the_command_line(painted):
    assert painted.press("Model Save…", "viewer.spechist") == "Saved viewer.spechist"
    painted.press("Strokes Save…", "bands_strokes.tif")
    command("train", "bands.png", "--scribbles", "bands_strokes.tif", "-o", "shell.spechist")
    ours, theirs = (spechist.load(f"{name}.spechist") for name in ("viewer", "shell"))
    [wanted] = theirs.predict([IMAGE[::-1]])
    assert (ours.predict([IMAGE[::-1]])[0] == wanted).all()

    painted.viewer.layers.clear()
    painted.viewer.add_image(IMAGE[::-1], name="new")
    painted.press("Model Open…", "shell.spechist")
    assert (painted.data("new result") == wanted).all()
    painted.press("Strokes Open…", "bands_strokes.tif")
    assert (
        painted.viewer.layers.selection.active.data == tifffile.imread("bands_strokes.tif")
    ).all()


def test_a_folder_is_labelled_and_measured_but_for_its_bad_file(painted):
    Path("in").mkdir()
    write_image("in/flipped.png", IMAGE[::-1])
    Path("in/cut.png").write_bytes(Path("bands.png").read_bytes()[:500])
    message = painted.press("Apply to a folder…", "in", "out")
    assert "1 image in out" in message and "cut.png" in message
    assert (tifffile.imread("out/flipped.tif") == TRUTH[::-1]).mean() > 0.8
    with Path("out/shares.csv").open(encoding="utf-8-sig") as file:
        assert sum(float(row["share"]) for row in csv.DictReader(file)) == pytest.approx(1, 1e-4)
    assert "their own folder" in painted.press("Apply to a folder…", "in", "in")


def test_bands_are_learnt_from_together(user):
    blank = np.zeros_like(IMAGE)
    tifffile.imwrite("two.tif", np.array([blank, IMAGE]), imagej=True, metadata={"axes": "CYX"})
    user.open_panel("Segment")
    user.press("Images Open…", "two.tif")
    paint(user)
    assert (user.data("two result") == spechist.segment("two.tif", user.data("two strokes"))).all()


def test_no_closing_or_deleting_loses_strokes(painted):
    layers = painted.viewer.layers
    painted.close_panel()
    painted.stroke(1, (10, 10), (10, 60))
    strokes = painted.data("bands strokes").copy()
    painted.open_panel("Segment")
    assert len(layers) == 4 and painted.data("bands result").all()

    layers.remove("bands strokes")
    assert "strokes are kept" in painted.wait()
    painted.press("2")
    assert (painted.data("bands strokes") == strokes).all()

    painted.close_panel()
    painted.stroke(3, (10, 330), (10, 380))
    strokes = painted.data("bands strokes").copy()
    painted.viewer.layers.clear()
    painted.open_panel("Segment")
    assert "last painted on bands" in painted.press("Images Open…", "bands.png")
    assert (painted.data("bands strokes") == strokes).all()


def test_wrong_layers_and_failed_saves_get_a_message_and_change_nothing(painted):
    viewer, panel, strokes = painted.viewer, painted.panel, painted.data("bands strokes").copy()
    picture = Path("bands.png").read_bytes()
    viewer.add_labels(np.ones((40, 50), int), name="small")
    assert "small is not learnt from" in painted.wait()
    panel.strokes.setCurrentText("small")
    panel.strokes.activated.emit(panel.strokes.currentIndex())
    assert painted.wait() == "small: 40 x 50 pixels, but bands has 250 x 390."
    assert panel.strokes.currentText() == "bands strokes"

    result = viewer.layers.selection.active = viewer.layers["bands result"]
    viewer.dims.ndisplay, viewer.dims.ndisplay = 3, 2
    result.mode = "paint"
    assert "cannot be painted on" in painted.wait() and result.mode == "pan_zoom"

    assert "cannot be written" in painted.press("Model Save…", "missing/model.spechist")
    assert "would replace the input" in painted.press("Strokes Save…", "bands.png")
    assert "exactly" in painted.press("Strokes Save…", "strokes.jpg")
    assert painted.press("Model Open…", "bands.png").startswith("bands.png: ")
    viewer.add_image([IMAGE, IMAGE[::2, ::2]], name="slide")
    assert "slide: a pyramid" in painted.wait()
    assert (painted.data("bands strokes") == strokes).all()
    assert Path("bands.png").read_bytes() == picture
    assert painted.press("Model Save…", "model.spechist") == "Saved model.spechist"


def test_every_button_of_an_empty_panel_says_what_is_missing(user):
    panel = user.open_panel("Segment")
    for button in "1", "Images Label all slices", "Strokes Open…", "Strokes Save…":
        panel.say()
        assert user.press(button).startswith("Open an image")
    for button in "Model Save…", "Apply to a folder…":
        panel.say()
        assert user.press(button).startswith("There is no model yet")
