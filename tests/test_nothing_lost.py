"""Training and adding drop nothing quietly, and copies do not vouch for each other."""

import copy
import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import sklearn
import tifffile
from click.testing import CliRunner
from gratings import data_set, grating, save
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, cross_val_score
from subjects import discs, fitted, tiles

from spechist import OCA, ImageClassifier, InputError, load
from spechist.classifier import experts, training
from spechist.cli import main
from spechist.evaluation.pool import gather
from spechist.files.datasets import read_examples
from spechist.images import Workers

TINTS = (1, 0.5, 0.5), (0.5, 0.76, 0.5)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def run(words):
    result = CliRunner().invoke(main, words.split(), catch_exceptions=False)
    assert not result.exit_code, result.output
    return result.stdout


def noisy(images):
    random = np.random.default_rng(0)
    return [(one + random.normal(0, 1.5, one.shape)).clip(0, 255).astype("u1") for one in images]


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 12)), min_size=1, max_size=40))
def test_no_fold_parts_a_group(items):
    codes, groups = (np.unique(own, return_inverse=True)[1] for own in np.array(items).T)
    folds = experts._folds(codes, groups)
    for held in folds:
        assert not set(groups[held]) & set(np.delete(groups, held))
    assert folds or not groups.any()


@pytest.mark.parametrize("later", [False, True])
def test_copies_do_not_make_known_images_unknown(later):
    images, labels = tiles(0, 8)
    if later:
        ImageClassifier().fit(images, labels).save("m")
        model = load("m").add(noisy(images), labels)
    else:
        model = ImageClassifier().fit(images + noisy(images), [*labels, *labels])
    assert np.mean(model.novelty(tiles(1, 20)[0]) > 0.95) < 0.25


def test_given_groups_stay_together_unless_a_class_is_all_one():
    images, labels = tiles(0, 4, ["brick", "grass"])
    examples = ImageClassifier().fit(images, labels, groups=[*"aab", None, *"cccc"]).model_.examples
    groups = examples.groups()[np.argsort(examples.names)].tolist()
    assert [groups.index(group) for group in groups] == [0, 0, 2, 3, 4, 5, 6, 7]


def test_evaluation_keeps_copies_on_one_side(tmp_path):
    images, labels = tiles(0, 3)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        save(tmp_path / label / f"{index}.png", image)
        save(tmp_path / label / f"{index}.jpg", image[:, ::-1])
    pool = gather(read_examples(tmp_path), [], Workers(1))
    stems = [name[:-4] for name in pool.images.names]
    assert len(set(zip(stems, pool.units, strict=True))) == len(set(pool.units)) == 9


def test_one_grey_file_stops_neither_colour_nor_evaluation(tmp_path):
    images, labels = discs(4, 0, TINTS)
    for index, (image, label) in enumerate(zip(images, labels, strict=True)):
        pixels = np.uint8(image.clip(0, 1) * 255) if image.dtype.kind == "f" else image
        save(tmp_path / "d" / str(label) / f"{index}.png", pixels if index else pixels[..., 1])
    run("train d -o m")
    assert load("m").model_.domain.bands == 3
    assert json.loads(run("evaluate d --format json --report r.html"))["accuracy"]["mean"] > 0.7
    run("evaluate d --method nearest"), run("evaluate d --method oca-pixels")


def test_a_grey_model_refuses_a_class_in_colour():
    with pytest.raises(InputError, match="in colour"):
        copy.copy(fitted()).add(discs(2, 0, TINTS)[0], ["red"] * 4)


def test_a_large_model_refuses_classes_that_it_cannot_tell_apart(monkeypatch):
    monkeypatch.setattr(training, "MAX_REMEMBERED", 20)
    model = ImageClassifier().fit(*tiles(0, 12, ["brick", "gravel"]))
    with pytest.raises(InputError, match="retrain"):
        model.add(tiles(0, 12, ["grass"])[0], ["a", "b"] * 6)
    assert model.classes_.tolist() == ["brick", "gravel"]


def test_two_threads_that_add_are_both_heard():
    model = ImageClassifier().fit(*tiles(0, 2, ["brick"]))
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: model.add(*tiles(0, 2, [name])), ["grass", "gravel"]))
    assert model.classes_.tolist() == ["brick", "grass", "gravel"]


def test_add_counts_what_it_added(tmp_path):
    run(f"train {data_set(tmp_path / 'd', {'a': 0, 'b': 90}, 2).name} -o m")
    before = (tmp_path / "m").read_bytes()
    assert run("add m d").startswith("Added 0 images") and (tmp_path / "m").read_bytes() == before
    data_set(tmp_path / "d", {"a": 0}, 5)
    assert run("add m d").startswith("Added 3 images")


def test_the_commands_work_through_stacks(tmp_path):
    for name, angles in {"d/a/1": [0] * 3, "d/b/1": [90] * 3, "new": [90, 0]}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        stack = [grating(angle, len(name) + index) for index, angle in enumerate(angles)]
        tifffile.imwrite(f"{name}.tif", np.array(stack), imagej=True, metadata={"axes": "ZYX"})
    assert "from 6 images" in run("train d -o m")
    rows = [
        (row["path"], row["label"]) for row in json.loads(run("predict m new.tif --format json"))
    ]
    assert rows == [("new.tif[z=1]", "b"), ("new.tif[z=2]", "a")]
    run("features new.tif -o f.csv")
    assert pd.read_csv("f.csv")["path"].tolist() == [name for name, _ in rows]


@pytest.mark.parametrize(
    "labels",
    [
        ["a", None, "b"],
        ["a", "", "b"],
        [1, np.nan, 2],
        pd.array(["a", None, "b"]),
        pd.array([1, None, 2]),
        pd.Categorical(["a", None, "b"]),
        pd.to_datetime(["2020", None, "2021"]),
        np.ma.masked_array([1, 1, 2], [0, 1, 0]),
        [1, 0.5, 2],
        [1, np.inf, 2],
    ],
)
def test_a_label_that_is_missing_or_continuous_is_named(labels):
    for model, X in (ImageClassifier(), tiles(0, 1)[0]), (OCA(), np.eye(3)):
        with pytest.raises(InputError, match=r"[Ll]abel 1 is"):
            model.fit(X, labels)


def test_masks_reach_the_score_in_cross_validation():
    images, labels = tiles(0, 4, ["brick", "grass"])
    images, masks = np.array(images) / 255, np.ones(np.shape(images), bool)
    images[:, :4], masks[:, :4] = np.nan, False
    with sklearn.config_context(enable_metadata_routing=True):
        model = ImageClassifier().set_fit_request(masks=True).set_score_request(masks=True)
        routed = {"masks": masks, "groups": [0, 1] * 4}
        scores = cross_val_score(model, images, labels, cv=GroupKFold(2), params=routed)
    assert scores.mean() > 0.8


def test_segmenting_takes_a_pointer_a_pixel_however_long_the_names():
    images, _ = tiles(0, 1, ["brick", "grass"])
    found = ImageClassifier().fit(images, ["b" * 99, "g" * 99]).segment(images[0])
    assert found.itemsize <= 8 and (found == "b" * 99).all()
