"""The quality engineer's commands: train, inspect, add, explain and evaluate on good parts."""

import csv
import io
import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
from mosaics import photograph
from scipy import ndimage
from sklearn.metrics import roc_auc_score
from test_command_line import SPECHIST, error, imported, run
from workpieces import cloth, marked

import spechist
from spechist.evaluation.inspection import aupro, auroc
from spechist.files.calibration import Calibration
from spechist.files.writing import write_image, write_strips
from spechist.inspector.results import Inspection

HOLE = np.s_[100:106, 40:46]


def save(path, pixels, *calibration):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    write_image(path, pixels, *calibration)


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    root = tmp_path_factory.mktemp("parts")
    for index in range(8):
        save(root / f"cloth/train/good/{index}.png", cloth(index))
    for index in range(3):
        save(root / f"cloth/test/good/{index}.png", cloth(20 + index))
        save(root / f"cloth/test/<b>hole/{index}.png", marked(cloth(30 + index), HOLE, 0))
        mask = marked(np.zeros((168, 168), np.uint8), HOLE, 255)
        save(root / f"cloth/ground_truth/<b>hole/{index}_mask.png", mask)
    run("train", root / "cloth", "-o", root / "model", "--keep-images")
    return root


@pytest.fixture(autouse=True)
def folder(prepared, tmp_path, monkeypatch):
    shutil.copytree(prepared, tmp_path, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    shutil.copy("cloth/test/good/0.png", "good.png")
    shutil.copy("cloth/test/<b>hole/0.png", "bad.png")


def records(*words, status):
    return json.loads(run("inspect", *words, "--format", "json", status=status).stdout)


def test_every_command_gives_the_same_verdict():
    good, bad = records("model", "good.png", "bad.png", status=3)
    assert (good["verdict"], good["defects"], bad["verdict"]) == ("pass", [], "reject")
    [result] = spechist.load("model").inspect(["bad.png"])
    assert bad["score"] == pytest.approx(result.score, abs=1e-4)
    assert [one["box"] for one in bad["defects"]] == [list(one.box) for one in result.defects]
    predicted = json.loads(
        run("predict", "model", "good.png", "bad.png", "--format", "json").stdout
    )
    assert [(one["unknown"], one["probability"]) for one in predicted] == [
        (False, None),
        (True, None),
    ]
    run("segment", "bad.png", "--model", "model", "--anomaly", "-o", "map.tif")
    np.testing.assert_array_equal(spechist.read_image("map.tif"), result.map)
    assert (
        f"Rejected, with a score of {result.score:.2f}"
        in run("explain", "model", "bad.png", "-o", "why.png").stdout
    )
    assert "aims to reject 5% of good parts. With 8" in run("info", "model").stdout


def test_the_exit_status_tells_rejects_from_unreadable_files():
    run("inspect", "model", "good.png")
    Path("cut.png").write_bytes(Path("good.png").read_bytes()[:200])
    result = run("inspect", "model", "cut.png", "bad.png", "good.png", "--format", "csv", status=1)
    rows = list(csv.DictReader(io.StringIO(result.stdout)))
    assert [(row["path"], row["verdict"]) for row in rows] == [
        ("bad.png", "reject"),
        ("good.png", "pass"),
    ]
    assert "cut.png" in result.stderr


def test_defects_are_measured_in_the_unit_of_the_file_or_the_option():
    save("scan.tif", spechist.read_image("bad.png"), Calibration.parse("0.5mm"))
    [[pixels], [own]] = (
        one["defects"] for one in records("model", "bad.png", "scan.tif", status=3)
    )
    assert (own["unit"], own["area"], own["x"]) == ("mm", pixels["area"] / 4, pixels["x"] / 2)
    run("inspect", "model", "scan.tif", "--pixel-size", "2um", "--defects", "all.csv", status=3)
    [row] = csv.DictReader(io.StringIO(Path("all.csv").read_text("utf-8")))
    assert (row["unit"], float(row["area"])) == ("µm", 4 * pixels["area"])


def test_overlays_of_equal_names_are_kept_apart_and_outline_rejects_alone():
    run("inspect", "model", "cloth/test", "-o", "out", status=3)
    outlined = {
        path.parent.name: bool((spechist.read_image(path) == (255, 45, 45)).all(2).any())
        for path in Path("out").glob("*/0*")
    }
    assert outlined == {"good": False, "<b>hole": True}
    shutil.copy("good.png", "bad-overlay.png")
    assert "would replace an input" in error(
        "inspect", "model", "bad.png", "bad-overlay.png", "-o", "."
    )


def test_a_stream_answers_each_line_at_once_and_a_bad_file_never_passes():
    from spechist.files.reading import Stack

    pages = [spechist.read_image(name) for name in ("good.png", "bad.png")]
    write_strips("stack.tif", 168, pages, stack=Stack("Z", (2,)))
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([*SPECHIST, "inspect", "model", "-"], **pipes) as process:
        answers = []
        for line in "good.png\r", "missing.png", "cloth", "stack.tif", "bad.png":
            print(line, file=process.stdin, flush=True)
            answers.append(json.loads(process.stdout.readline()))
        process.stdin.close()
    assert [one["verdict"] for one in answers] == ["pass"] + ["reject"] * 4
    assert ["error" in one for one in answers] == [False, True, True, False, False]
    assert [one["verdict"] for one in answers[3]["slices"]] == ["pass", "reject"]
    assert process.returncode == 1


def test_inspecting_imports_nothing_heavy():
    run("inspect", "model", "good.png")
    assert not imported("inspect", "model", "good.png") & {
        "sklearn",
        "matplotlib",
        "numba",
        "scipy",
    }


@pytest.mark.parametrize(
    "options", [[], ["--false-rejects", "0.02"]], ids=["classifier", "inspector"]
)
def test_either_kind_of_model_learns_from_its_mistakes(options):
    run("train", "cloth/train/good", "-o", "own", *options)
    save("stamped.png", marked(cloth(50), np.s_[20:26, 120:126], 40))
    run("inspect", "own", "stamped.png", status=3)
    bad = "--bad", "cloth/test/<b>hole", "--bad-masks", "cloth/ground_truth"
    assert "Added 4 images" in run("add", "own", "stamped.png", *bad).stdout
    run("inspect", "own", "stamped.png")
    run("inspect", "own", "bad.png", status=3)
    assert "9 distinct good parts, and 3 bad" in run("info", "own").stdout


def test_a_folder_of_like_parts_is_not_silently_made_a_class():
    assert "--bad for bad ones" in error("add", "model", "cloth/test/<b>hole")
    save("brick/0.png", photograph("brick")[:168, :168])
    assert "2 classes" in run("add", "model", "brick").stdout
    assert "not a model of good parts" in error("inspect", "model", "good.png")


@pytest.mark.parametrize("name", ["cracked", "tuesday", "bad"])
def test_an_inspector_takes_no_folder_for_good_parts_unasked(name):
    run("train", "cloth/train/good", "-o", "own", "--false-rejects", "0.02")
    shutil.copytree("cloth/test/<b>hole", name)
    before = Path("own").read_bytes()
    assert "--label good for good ones" in error("add", "own", name)
    assert Path("own").read_bytes() == before
    assert "Added 3 images" in run("add", "own", name, "--label", "good").stdout
    assert "Added 3 images" in run("add", "own", "cloth/test/good").stdout


def test_a_region_is_saved_in_the_model():
    save("region.png", marked(np.zeros((168, 168), np.uint8), np.s_[:80], 255))
    run("train", "cloth", "-o", "top", "--region", "region.png")
    run("inspect", "top", "bad.png")
    assert "good parts alone" in error("train", "cloth/test", "-o", "m", "--region", "region.png")


def test_an_old_model_asks_to_be_trained_again():
    old = Path(__file__).with_name("saved") / "1" / "one-class.spechist"
    assert "train it again" in error("inspect", old, "good.png")


def test_evaluation_reads_the_layout_and_its_report_keeps_names_as_text():
    found = json.loads(run("evaluate", "cloth", "--format", "json", "--report", "r.html").stdout)
    assert (found["auroc"], found["escapes"], found["false_rejects"]) == (1, 0, 0)
    assert found["aupro"] > 0.95
    page = Path("r.html").read_text("utf-8")
    assert "&lt;b&gt;hole" in page and "<b>hole" not in page and "ROC curve" in page


def test_the_scores_match_their_definitions():
    rng = np.random.default_rng(0)
    good, bad = rng.integers(9, size=30), rng.integers(3, 12, 20)
    assert auroc(good, bad) == pytest.approx(roc_auc_score([0] * 30 + [1] * 20, [*good, *bad]))
    mask = np.zeros((64, 64), bool)
    mask[4:8, 4:8] = mask[30:60, 20:50] = True
    evidence = rng.normal(size=(2, 8, 8)).astype("f4") + [[[0]], [[1]]] * mask[4::8, 4::8]
    results = [Inspection.of(own, None, 0, None, None, (64, 64)) for own in evidence]
    sound = np.append(results[0].map, results[1].map[~mask])
    levels, regions = np.quantile(sound, 1 - (np.arange(300) + 0.5) / 1000), ndimage.label(mask)[0]
    expected = np.mean([np.mean(results[1].map[regions == n][:, None] > levels) for n in (1, 2)])
    assert aupro(results, [None, mask]) == pytest.approx(expected, abs=0.01)
