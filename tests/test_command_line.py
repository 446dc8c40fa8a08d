"""The commands, as a user runs them."""

import csv
import io
import json
import os
import pty
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner
from gratings import data_set, grating, save

import spechist
from spechist import photographs
from spechist.cli import COMMANDS, main
from spechist.models.methods import METHODS

ANGLES = {"007": 0, "NA": 90, "=1+1": 45, "[red]<b>": 135}
SPECHIST = [sys.executable, "-m", "spechist"]


def run(*words, status=0):
    result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def error(*words, status=1):
    result = run(*words, status=status)
    (line,) = (line for line in result.stderr.splitlines() if not line.startswith("Compiling"))
    assert line.startswith("Error: ")
    assert not result.stdout
    return line


def predictions(*words):
    return json.loads(run("predict", *words, "--format", "json").stdout)


def imported(*words):
    command = [sys.executable, "-X", "importtime", *SPECHIST[1:], *map(str, words)]
    log = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    return {line.split("|")[-1].strip().split(".")[0] for line in log.splitlines()}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return data_set(tmp_path_factory.mktemp("data"), ANGLES)


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    return data_set(tmp_path_factory.mktemp("new"), ANGLES, 2, seed=1)


@pytest.fixture(scope="module")
def model(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.spechist"
    run("train", data, "-o", path)
    return path


@pytest.mark.parametrize("name", COMMANDS)
def test_help_has_examples_that_parse(name):
    examples = run(name, "--help").stdout.split("Examples:")[1].replace("\\\n", "")
    lines = [line for line in examples.splitlines() if line.split()[:2] == ["spechist", name]]
    assert lines
    for line in lines:
        words = shlex.split(line.split(" > ")[0], comments=True)[2:]
        main.get_command(None, name).make_context(name, words)


@pytest.mark.parametrize("words", [["--help"], ["train", "--help"], ["predict", "--help"]])
def test_help_imports_nothing_heavy(words):
    modules = imported(*words)
    assert "click" in modules
    assert not modules & {"numpy", "rich"}


def test_a_warm_prediction_imports_nothing_heavy(model, new):
    run("predict", model, new / "NA/0.png")
    modules = imported("predict", model, new / "NA/0.png")
    assert "numpy" in modules
    assert not modules & {"sklearn", "scipy", "matplotlib", "numba", "rich", "jinja2"}


def test_train_then_predict(model, new):
    records = predictions(model, new, "--top", 9)
    assert len(records) == 8
    for record in records:
        assert record["label"] == Path(record["path"]).parent.name
        shares = [one["probability"] for one in record["top"]]
        assert shares == sorted(shares, reverse=True)
        assert sum(shares) == pytest.approx(1, abs=1e-4)


def test_a_list_in_any_order_on_any_threads_gives_the_same_model(data, model, tmp_path):
    root = shutil.copytree(data, tmp_path / "data")
    rows = [f"{path.relative_to(root)},{path.parent.name}" for path in root.glob("*/*")]
    (root / "list.csv").write_text("\n".join(["path,label", *sorted(rows, reverse=True)]))
    run("train", root / "list.csv", "-o", tmp_path / "model", "-j", 1)
    assert (tmp_path / "model").read_bytes() == model.read_bytes()


def test_a_model_does_not_say_where_its_images_were(data, model):
    for encoding in ("utf-8", "utf-32-le"):  # of the JSON, and of NumPy's text
        assert str(data.parent).encode(encoding) not in model.read_bytes()
    assert "[red]<b>".encode("utf-32-le") in model.read_bytes()


def test_names_stay_text(model, new, tmp_path):
    table = run("predict", model, new, "--format", "csv", "--top", 2).stdout
    assert table.startswith("path,label,probability,novelty,unknown,label_2,probability_2\n")
    labels = {row["label"] for row in csv.DictReader(io.StringIO(table))}
    assert labels == {"007", "NA", "'=1+1", "[red]<b>"}
    assert ',"007",' in table
    odd = shutil.copy(new / "[red]<b>/0.png", tmp_path / "two\nlines\x1b[2J.png")
    _, line = run("predict", model, odd, "--threshold", 1).stdout.splitlines()
    assert line.split()[:2] == [f"{tmp_path}/two\\nlines\\x1b[2J.png", "[red]<b>"]


def test_a_stranger_is_unknown_and_still_has_a_nearest_class(model, tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (24, 24), np.uint8)
    path = save(tmp_path / "noise.png", noise)
    (record,) = predictions(model, path)
    assert record["unknown"]
    assert f"unknown (nearest: {record['label']})" in run("predict", model, path).stdout
    assert not predictions(model, path, "--threshold", 1)[0]["unknown"]


def test_one_class_gives_novelty(tmp_path):
    good = data_set(tmp_path, {"good": 0}, 30) / "good"
    run("train", good, "-o", tmp_path / "model")
    paths = [save(tmp_path / f"{angle}.png", grating(angle, 999)) for angle in (0, 60)]
    usual, odd = predictions(tmp_path / "model", *paths)
    assert usual["label"] == "good"
    assert usual["novelty"] < odd["novelty"]
    assert odd["unknown"]


@pytest.fixture
def spoiled(data, tmp_path):
    root = shutil.copytree(data, tmp_path / "spoiled")
    (root / "NA/cut.png").write_bytes((root / "NA/0.png").read_bytes()[:200])
    (root / "NA/empty.png").touch()
    (root / "007/words.jpg").write_text("not an image")
    return root, [root / "007/words.jpg", root / "NA/cut.png", root / "NA/empty.png"]


def test_predict_reports_each_bad_file_and_finishes_the_rest(model, spoiled, tmp_path):
    root, bad = spoiled
    (tmp_path / "void").mkdir()
    result = run(
        "predict", model, tmp_path / "void", root, "gone.png", "--format", "json", status=1
    )
    named = [line.split(": ")[1] for line in result.stderr.splitlines()]
    assert named == list(map(str, [tmp_path / "void", *bad, "gone.png"]))
    assert len(json.loads(result.stdout)) == 24


def test_train_names_every_bad_file_and_keeps_the_old_model(spoiled, tmp_path):
    root, bad = spoiled
    (tmp_path / "model").write_text("old")
    line = error("train", root, "-o", tmp_path / "model")
    assert all(str(path) in line for path in bad)
    assert (tmp_path / "model").read_text() == "old"


@pytest.mark.parametrize("words", [["train", "-o"], ["evaluate", "--report"], ["features", "-o"]])
def test_outputs_are_checked_before_any_image_is_read(spoiled, tmp_path, words):
    (root, _), (name, flag) = spoiled, words
    assert "cannot be written" in error(name, root, flag, tmp_path / "no/such.csv")
    listing = root / "list.csv"
    listing.write_text("path,label\nNA/0.png,a\nNA/cut.png,b\n")
    assert "would replace the input" in error(name, listing, flag, listing)
    (tmp_path / "link.csv").symlink_to(root / "NA/0.png")
    assert "would replace the input" in error(name, listing, flag, tmp_path / "link.csv")


def test_mistakes_in_a_command_are_one_line(data, new, tmp_path):
    assert "--output" in error("train", data, status=2)
    assert "No such command" in error("trian", status=2)
    assert "--trials" in error("evaluate", data, "--trials", 0, status=2)
    assert "no such folder" in error("evaluate", tmp_path / "gone")
    assert "expected a folder" in error("evaluate", new / "NA/0.png")
    assert "0.png" in error("predict", new / "NA/0.png", new)
    assert "nearest" in error("train", data, "-o", tmp_path / "m", "--prune-to", 3)
    assert ".npy or .csv" in error("features", data, "-o", tmp_path / "f.xlsx")


def test_add_needs_no_old_images(tmp_path, new):
    old, path = data_set(tmp_path / "old", {"007": 0, "NA": 90}), tmp_path / "model"
    run("train", old, "-o", path)
    shutil.rmtree(old)
    more = data_set(tmp_path / "more", {"=1+1": 45, "unsorted": 135})
    run("add", path, more / "=1+1")
    before = path.read_bytes()
    run("add", path, *more.glob("unsorted/*"), "--label", "[red]<b>", "-o", tmp_path / "larger")
    assert path.read_bytes() == before
    records = predictions(tmp_path / "larger", new)
    assert all(record["label"] == Path(record["path"]).parent.name for record in records)


def test_add_keeps_numbers_as_numbers(tmp_path):
    images = [grating(angle, seed) for angle in (0, 90) for seed in range(3)]
    spechist.ImageClassifier().fit(images, [1, 1, 1, 2, 2, 2]).save(tmp_path / "model")
    more = data_set(tmp_path / "more", {"10": 45, "010": 135}, 3)
    assert "numbers" in error("add", tmp_path / "model", more)
    run("add", tmp_path / "model", more / "10")
    facts = json.loads(run("info", tmp_path / "model", "--format", "json").stdout)
    assert facts["classes"] == [1, 2, 10]


@pytest.mark.parametrize("failure", [KeyboardInterrupt(), OSError(28, "No space left on device")])
def test_a_failure_while_saving_leaves_the_old_model(model, new, tmp_path, monkeypatch, failure):
    def fail(descriptor):
        raise failure

    path = shutil.copy(model, tmp_path / "model")
    monkeypatch.setattr(os, "fsync", fail)
    result = run("add", path, new, status=1 if isinstance(failure, OSError) else 130)
    assert result.stderr.endswith(("No space left on device\n", "Interrupted.\n"))
    assert path.read_bytes() == model.read_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_a_closed_pipe_ends_quietly(model, new):
    reader, writer = os.pipe()
    os.close(reader)
    ended = subprocess.run(
        [*SPECHIST, "predict", model, new], stdout=writer, stderr=subprocess.PIPE
    )
    os.close(writer)
    assert ended.stderr == b""


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_results_that_do_not_fit_are_an_error(model):
    with Path("/dev/full").open("w") as full:
        ended = subprocess.run([*SPECHIST, "info", model], stdout=full, stderr=subprocess.PIPE)
    assert (ended.returncode, ended.stderr) == (1, b"Error: No space left on device\n")


def test_a_bar_is_drawn_on_a_terminal():
    script = (
        "import time; from spechist.cli.terminal import progress\n"
        "with progress('[red]', 4) as advance: advance(2); time.sleep(2)"
    )
    screen, terminal = pty.openpty()
    environment = os.environ | {"TERM": "xterm"}
    subprocess.run([sys.executable, "-c", script], stderr=terminal, env=environment, check=True)
    os.close(terminal)
    drawn = os.read(screen, 1 << 16).decode(errors="replace")
    os.close(screen)
    assert "[red]" in drawn
    assert "50%" in drawn


def test_info_speaks_in_words(model):
    text = run("info", model).stdout
    assert "4 classes (007, =1+1, NA, [red]<b>)" in text
    assert "grey, typically 24 x 24 pixels" in text


def test_features_are_the_transformer_s(data, new, tmp_path, monkeypatch):
    monkeypatch.setattr("spechist.cli.features.BLOCK_VALUES", 1000)
    for name in ("f.npy", "f.csv"):
        run("features", new, "-o", tmp_path / name, "--edges-from", data, "--bins", 7)
    header, *rows = csv.reader((tmp_path / "f.csv").read_text().splitlines())
    paths = [row[0] for row in rows]
    transformer = spechist.SpectralHistogram(bins=7).fit(list(data.glob("*/*")))
    np.testing.assert_array_equal(np.load(tmp_path / "f.npy"), transformer.transform(paths))
    values = np.array([row[1:] for row in rows], float)
    np.testing.assert_allclose(values, np.load(tmp_path / "f.npy"), atol=1e-8)
    assert header[1:] == list(transformer.get_feature_names_out())
    listed = csv.DictReader((tmp_path / "f.npy.paths.csv").read_text().splitlines())
    assert [row["path"] for row in listed] == paths


def test_evaluate_on_random_splits(data):
    text = run("evaluate", data, "--train-per-class", 2, "--trials", 2).stdout
    assert "2 random splits, each trained on 8 images of 4 classes and tested on 16 others" in text
    assert "accuracy           100.0 %  (worst 100.0 %, best 100.0 %)" in text
    assert "top-3 accuracy" in text


def test_evaluate_on_a_root_with_a_test_folder(data, new, tmp_path):
    shutil.copytree(data, tmp_path / "train")
    shutil.copytree(new, tmp_path / "test")
    (tmp_path / "test/NA/0.png").rename(tmp_path / "test/007/misfiled.png")
    figures = json.loads(run("evaluate", tmp_path, "--format", "json").stdout)
    assert figures["trials"] == [7 / 8]
    assert figures["classes"][0]["label"] == "007"
    assert figures["classes"][0]["mistaken_for"] == "NA"


@pytest.mark.parametrize("method", list(METHODS)[1:])
def test_every_published_method_trains_and_predicts(data, tmp_path, method):
    quick = [] if method == "oca-pixels" else ["--filters", "seven", "--select", 0]
    run("train", data, "-o", tmp_path / "model", "--method", method, *quick)
    records = predictions(tmp_path / "model", data)
    assert all(record["label"] == Path(record["path"]).parent.name for record in records)
    assert not any(record["unknown"] for record in records)
    assert "default method" in error("add", tmp_path / "model", data)


def test_a_cluster_gives_the_same_results(data, new, model, tmp_path):
    distributed = pytest.importorskip("distributed")
    run("features", new, "-o", tmp_path / "here.npy")
    with distributed.LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        remote = "--scheduler", cluster.scheduler_address
        run("train", data, "-o", tmp_path / "model", *remote)
        run("features", new, "-o", tmp_path / "there.npy", *remote)
        assert predictions(model, new, *remote) == predictions(model, new)
    assert (tmp_path / "model").read_bytes() == model.read_bytes()
    assert (tmp_path / "there.npy").read_bytes() == (tmp_path / "here.npy").read_bytes()


def test_the_demo_and_the_commands_that_it_and_the_manual_suggest(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text = run("demo").stdout
    accuracy = next(line for line in text.splitlines() if line.startswith("accuracy"))
    assert float(accuracy.split()[1]) > 95
    root = tmp_path / "spechist-demo"
    assert "Six photographs" in (root / "report.html").read_text()
    tiles = {path.stem: spechist.read_image(path) for path in root.glob("*/brick/*.png")}
    assert len(list(root.glob("*/brick/*.png"))) == 64
    whole = np.block([[tiles[f"{row}-{column}"] for column in range(8)] for row in range(8)])
    np.testing.assert_array_equal(
        whole, spechist.read_image(photographs.folder() / "brick/brick.png")
    )
    suggested = [shlex.split(line)[1:] for line in text.splitlines() if " spechist-demo" in line]
    assert len(suggested) > 3
    assert len(list(root.glob("parts/overlays/*"))) == 6
    assert [line.split()[1] for line in text.splitlines() if "parts/test/" in line] == [
        *["reject"] * 3,
        *["pass"] * 3,
    ]
    for words in suggested[1:]:
        run(*words, status=3 * (words[0] == "inspect"))
    manual = (Path(__file__).parents[1] / "docs/command-line.md").read_text()
    examples = [line for line in manual.splitlines() if line.startswith("spechist ")]
    assert examples
    for line in examples:
        run(*shlex.split(line)[1:])


def test_the_demo_leaves_other_files_alone(data):
    assert "holds other files" in error("demo", "-o", data)


def test_the_photographs_are_small_and_credited():
    paths = list(photographs.folder().glob("*/*"))
    assert sum(path.stat().st_size for path in paths) < 1e6
    credits = (photographs.folder().parent / "CREDITS.md").read_text()
    assert all(f"| {path.parent.name} |" in credits for path in paths)
