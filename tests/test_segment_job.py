"""From the command line: train on scribbles, segment many images, measure and evaluate."""

import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from click.testing import CliRunner
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from mosaics import phases
from skimage import measure

import spechist
from spechist.cli import main
from spechist.files import tiled
from spechist.files.calibration import Calibration
from spechist.files.reading import read_calibration
from spechist.files.writing import write_image
from spechist.segmenter import scene
from spechist.segmenter.objects import ObjectFinder

IMAGES, TRUTH, STROKES = (
    np.array(own).clip(0, 255).astype(np.uint8)
    for own in zip(*(phases(seed, 0.3, 160) for seed in range(3)), strict=True)
)
MICRONS = {"resolution": (2, 4), "metadata": {"axes": "ZYX", "unit": "um", "spacing": 3}}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "images/deep", "strokes":
        Path(name).mkdir(parents=True)
    for name, image in zip(["a.png", "b.tif", "deep/c.png"], IMAGES, strict=True):
        write_image(f"images/{name}", image, Calibration.parse("2um") if "b" in name else None)
    for name, strokes in zip(["a_mask.png", "b.png"], STROKES, strict=False):
        write_image(f"strokes/{name}", 4 * strokes)


def run(words, status=0):
    result = CliRunner().invoke(main, words.split(), catch_exceptions=False)
    assert result.exit_code == status, result.stderr
    return result


def rows(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def model():
    assert "2 of 3 images" in run("train images --scribbles strokes -o m.spechist").stdout
    return spechist.load("m.spechist")


def test_a_folder_gives_labels_fractions_and_probabilities(model):
    table = rows(
        run("segment images --model m.spechist -o out --probabilities --format csv").stdout
    )
    for name, wanted in zip(["a", "b", "deep/c"], model.predict(IMAGES), strict=True):
        np.testing.assert_array_equal(tifffile.imread(f"out/{name}.tif"), wanted)
        own = [row for row in table if row["image"].startswith(f"images/{name}.")]
        assert [int(row["pixels"]) for row in own] == [np.sum(wanted == c) for c in (4, 8)]
        assert float(own[0]["area"]) == int(own[0]["pixels"]) * (4 if name == "b" else 1)
    assert np.mean(wanted == 4 * TRUTH[2]) > 0.96 and Path("out/overlays/a-overlay.png").exists()
    assert read_calibration("out/b.tif") == read_calibration("images/b.tif")
    chances = tifffile.imread("out/probabilities/a-probabilities.tif")
    np.testing.assert_array_equal(np.moveaxis(chances, 0, 2), model.predict_proba(IMAGES[:1])[0])
    assert "2 classes of pixel (4, 8)" in run("info m.spechist").stdout


def test_a_stack_with_one_slice_drawn_on_gives_a_calibrated_stack_and_objects():
    tifffile.imwrite("stack.tif", IMAGES, imagej=True, **MICRONS)
    tifffile.imwrite(
        "drawn.tif", STROKES * np.uint8([0, 1, 0])[:, None, None], imagej=True, **MICRONS
    )
    run("train stack.tif --scribbles drawn.tif -o m.spechist")
    run("segment stack.tif --model m.spechist -o labels.tif --objects objects.csv --probabilities")
    labels = tifffile.imread("labels.tif")
    assert labels.shape == TRUTH.shape and np.mean(labels == TRUTH) > 0.96
    assert tifffile.imread("labels-probabilities.tif").shape == (3, 2, 160, 160)
    with tifffile.TiffFile("labels.tif") as file:
        assert (file.imagej_metadata["slices"], file.imagej_metadata["max"]) == (3, 2)
    assert read_calibration("labels.tif") == Calibration(0.25, 0.5, "µm", 3)
    table = rows(Path("objects.csv").read_text("utf-8"))
    found = [row for row in table if (row["image"], row["class"]) == ("stack.tif[z=3]", "2")]
    things = measure.regionprops(measure.label(labels[2] == 2), spacing=(0.25, 0.5))
    wanted = sorted((*one.centroid, one.area, one.equivalent_diameter_area) for one in things)
    columns = "y", "x", "area", "equivalent_diameter"
    np.testing.assert_allclose([[float(row[c]) for c in columns] for row in found], wanted, 1e-6)
    assert {row["unit"] for row in table} == {"µm"}


def test_scribbles_on_some_images_label_all_and_keep_their_class():
    strokes = 4 * STROKES[0]
    strokes[5, 5] = 12 - 4 * TRUTH[0, 5, 5]
    write_image("strokes/a_mask.png", strokes)
    found = json.loads(
        run("segment images --scribbles strokes -o out --pixel-size 3nm --format json").stdout
    )
    assert len(found) == 6 and all(one["area"] == 9 * one["pixels"] for one in found)
    assert tifffile.imread("out/a.tif")[5, 5] == strokes[5, 5]


def test_masks_and_outputs_among_the_images_are_not_taken_for_images():
    for path in Path("strokes").iterdir():
        path.rename(f"images/{path.stem[0]}_mask.png")
    first, again = (run("segment images --scribbles images -o images/out").stdout for _ in range(2))
    assert first == again and first.count("\n") == 7


def test_a_bad_file_is_named_and_the_rest_are_finished(model):
    Path("images/broken.png").write_bytes(b"no picture")
    result = run("segment images --model m.spechist -o out", 1)
    assert "broken.png" in result.stderr and "deep/c.png" in result.stdout
    assert sorted(path.name for path in Path("out").glob("*.tif")) == ["a.tif", "b.tif"]


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("segment images --scribbles strokes -o images", "their own folder"),
        ("segment images --scribbles strokes -o out.tif", "is a folder"),
        ("segment images/a.png strokes/b.png images/b.tif --model m -o out", "rename one"),
        ("segment images --scribbles strokes -o out --objects strokes/b.png", "replace the input"),
        ("segment images --scribbles strokes -o out --objects out/a.tif", "replace an output"),
        ("segment images --scribbles strokes -o out --objects no/o.csv", "cannot be written"),
        ("segment images --scribbles strokes -o out --pixel-size 4", "a unit"),
        ("segment images --model m --anomaly -o out", "one image"),
        ("train images --scribbles strokes -o strokes/b.png", "replace the input"),
        ("train images --scribbles strokes -o m --method nearest", "--method does not go"),
        ("train images/deep --scribbles strokes -o m", "no image has the name"),
        ("evaluate images/a.png --scribbles strokes/a_mask.png", "at least two"),
    ],
)
def test_a_mistake_is_one_line_and_writes_nothing(words, cause):
    before = {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")}
    result = CliRunner().invoke(main, words.split())
    assert result.exit_code and cause in result.stderr and result.stderr.count("\n") == 1
    assert {path: path.is_dir() or path.read_bytes() for path in Path().rglob("*")} == before


def test_evaluation_scores_each_image_by_a_model_of_the_others():
    Path("images/a.png").rename("images/<b>&.png")
    Path("strokes/a_mask.png").unlink()
    write_image("strokes/<b>&.png", 4 * TRUTH[0])
    found = json.loads(
        run("evaluate images --scribbles strokes --report r.html --format json").stdout
    )
    drawn = np.array([TRUTH[0], STROKES[1]])
    said = np.array(
        [
            spechist.Segmenter().fit([IMAGES[1 - i]], [drawn[1 - i]]).predict([IMAGES[i]])[0]
            for i in range(2)
        ]
    )
    said, drawn = said[drawn > 0], drawn[drawn > 0]
    wanted = [
        np.sum((said == c) & (drawn == c)) / np.sum((said == c) | (drawn == c)) for c in (1, 2)
    ]
    assert [one["iou"] for one in found["classes"]] == pytest.approx(wanted)
    assert found["mean_iou"] == pytest.approx(np.mean(wanted))
    page = Path("r.html").read_text("utf-8")
    assert "drawn pixels differ" in page and "&lt;b&gt;&amp;.png" in page and "<b>&.png" not in page


def test_copies_are_held_out_together_and_a_class_that_no_other_image_has_is_missed():
    write_image("images/copy.png", IMAGES[0])
    strokes = 4 * STROKES[0]
    strokes[100:103, :50] = 2
    write_image("strokes/copy.png", strokes)
    found = json.loads(run("evaluate images --scribbles strokes --format json").stdout)
    assert "in 2 folds" in found["protocol"] and "Class 2 was missing" in found["caveats"][0]
    assert [one["iou"] > 0.7 for one in found["classes"]] == [False, True, True]


def test_a_cluster_writes_the_same_files(model):
    distributed = pytest.importorskip("distributed")
    words = "segment images --model m.spechist --format csv --objects {0}.csv -o {0}"
    here = run(words.format("here")).stdout
    settings = {"host": "127.0.0.1", "scheduler_port": 0, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **settings) as cluster:
        assert (
            run(f"{words.format('there')} --scheduler {cluster.scheduler_address}").stdout == here
        )
    for name in ".csv", "/deep/c.tif":
        assert Path(f"here{name}").read_bytes() == Path(f"there{name}").read_bytes()


def test_segmenting_imports_no_heavy_library(model):
    words = ["segment", "images/a.png", "--scribbles", "strokes/a_mask.png", "-o", "out.png"]
    run(" ".join(words))  # compiles
    script = f"import sys, spechist.cli as c; c.main({words}, standalone_mode=False)"
    script += "; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"sklearn", "matplotlib", "scipy", "numba"} & set(loaded)


@given(
    arrays(np.uint8, st.tuples(st.integers(1, 12), st.integers(1, 12)), elements=st.integers(0, 2)),
    st.integers(1, 5),
)
def test_objects_do_not_depend_on_the_strips(numbers, rows):
    finder, (height, width) = ObjectFinder(numbers.shape), numbers.shape
    for top in range(0, height, rows):
        finder.add(numbers[top : top + rows])
    wanted = [
        (
            one.intensity_max,
            one.area,
            *one.centroid,
            0 in one.bbox[:2] or one.bbox[2] == height or one.bbox[3] == width,
        )
        for one in measure.regionprops(measure.label(numbers), numbers)
    ]
    found = np.transpose(finder.objects()).round(9).tolist()
    assert sorted(found) == sorted(np.round(wanted, 9).tolist())


def test_an_image_of_many_blocks_is_the_same_from_a_tiled_file_and_from_dask(model, monkeypatch):
    da = pytest.importorskip("dask.array")
    monkeypatch.setattr(scene, "SIDE", 256)
    monkeypatch.setattr(tiled, "LEAST_PIXELS", 0)
    image = np.tile(IMAGES[2], (4, 5))
    tifffile.imwrite("large.tif", image, tile=(96, 96))
    run("segment large.tif --model m.spechist -o out.tif --probabilities -j 3")
    np.testing.assert_array_equal(tifffile.imread("out.tif"), model.predict([image])[0])
    [lazy] = model.predict_proba([da.from_array(image, 300)])
    assert lazy.numblocks == (3, 3, 1)
    chances = np.moveaxis(tifffile.imread("out-probabilities.tif"), 0, 2)
    np.testing.assert_array_equal(lazy.compute(), chances)
