"""``spechist segment``, and the files that it writes."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from click.testing import CliRunner
from mosaics import ONE, anomaly_map, model, mosaic
from PIL import Image

from spechist import InputError, read_image, segment
from spechist.classifier.model import ClassifierModel
from spechist.cli import main
from spechist.files.writing import write_image, write_strips
from spechist.models import registry as models

IMAGE, TRUTH, SCRIBBLES = mosaic()
CLASSES = np.array(["=1+1", r"$\frac$", "砂利"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_image("image.png", IMAGE)
    write_image("marks.png", SCRIBBLES.astype(np.uint16) * 1000)
    old = SimpleNamespace(TAG="classifier", classes=CLASSES, local=model(), inspector=None)
    old.anomaly_sweep = lambda raster: ClassifierModel.anomaly_sweep(old, raster)
    monkeypatch.setattr(models, "read_model", lambda _: old)


def run(words):
    return CliRunner().invoke(main, ["segment", "image.png", *words.split()])


def test_scribbles_give_labels_shares_and_an_overlay():
    shares = json.loads(run("--scribbles marks.png -o out.png --format json").stdout)
    labels = read_image("out.png")
    np.testing.assert_array_equal(labels, segment("image.png", "marks.png"))
    assert [own["label"] for own in shares] == [1000, 2000, 3000]
    for own in shares:
        assert own["share"] == pytest.approx(np.mean(labels == own["label"]), abs=1e-6)
    assert read_image("out-overlay.png").shape[1] > labels.shape[1]


def test_the_overlay_takes_the_colours_of_the_strokes():
    colours = np.array([[0, 0, 0, 0], [0, 0, 255, 255], [0, 255, 0, 255], [255, 0, 0, 255]], "u1")
    write_image("strokes.png", colours[SCRIBBLES])
    assert "#00ff00" in run("--scribbles strokes.png -o out.tif --overlay seen.png").stdout
    assert read_image("seen.png")[100, [30, 200, 360]].argmax(1).tolist() == [2, 1, 0]


def test_a_model_labels_from_one_and_its_names_stay_text():
    write_image("image.png", np.dstack([IMAGE, np.uint8(255) * (TRUTH != 2)]))
    lines = run("--model m -o out.png --format csv").stdout.splitlines()
    assert lines[0] == "label,class,pixels,share" and lines[1].startswith('1,"\'=1+1",')
    assert np.mean(read_image("out.png") == TRUTH * (TRUTH != 2)) > 0.97


def test_an_anomaly_map_is_written_exactly_and_its_peak_is_named():
    (found,) = json.loads(run("--model m --anomaly -o out.tif --format json").stdout)
    values = anomaly_map(model(), IMAGE, ONE)
    np.testing.assert_array_equal(read_image("out.tif"), values)
    assert values[found["row"], found["column"]] == values.max()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("-o out.png", "either"),
        ("--scribbles marks.png --model m -o out.png", "either"),
        ("--scribbles marks.png --anomaly -o out.tif", "needs --model"),
        ("--scribbles marks.png -o marks.png", "replace the input"),
        ("--scribbles marks.png -o out.png --overlay image.png", "replace the input"),
        ("--scribbles marks.png -o out.png --overlay ./out.png", "replace the output"),
        ("--scribbles marks.png -o out.jpg", "exactly"),
        ("--model m --anomaly -o out.png", "exactly"),
        ("--scribbles marks.png -o out.png --overlay out.txt", "no image format"),
        ("--scribbles marks.png -o nowhere/out.png", "cannot be written"),
        ("--scribbles none.png -o out.png", "none.png"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(words, cause):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    result = run(words)
    assert result.exit_code and cause in result.stderr and result.stderr.count("\n") == 1
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("name", ["out.png", "out.tif"])
def test_strips_make_one_image(name):
    write_strips(name, len(IMAGE), np.split(IMAGE, [7, 100]))
    np.testing.assert_array_equal(Image.open(name), IMAGE)


def test_a_failure_half_way_leaves_the_old_file():
    def strips():
        yield IMAGE[:100]
        raise InputError("damaged")

    with pytest.raises(InputError, match="damaged"):
        write_strips("image.png", len(IMAGE), strips())
    np.testing.assert_array_equal(read_image("image.png"), IMAGE)
