"""Evaluation does not flatter, and its figures are the usual ones."""

import shutil

import numpy as np
import pytest
from gratings import data_set, grating, save
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy import sparse, stats
from sklearn import metrics

from spechist.errors import InputError
from spechist.evaluation.pool import Pool, gather
from spechist.evaluation.scores import Answers, Evaluation
from spechist.evaluation.splits import Split, random_split, units_of
from spechist.evaluation.trials import evaluate, plan
from spechist.files.datasets import read_examples
from spechist.images import Workers

ONE = Workers(1)
ANGLES = {"a": 0, "b": 90}
pairs = st.lists(st.tuples(st.integers(0, 3), st.integers(0, 9)), min_size=1, max_size=40)


def sides(pool, split, key=lambda name: name):
    return [{key(pool.images.names[index]) for index in side} for side in split]


@given(pairs, st.none() | st.integers(1, 5), st.integers(0, 9))
def test_no_unit_is_on_both_sides_and_every_class_is_trained(items, per_class, seed):
    labels, units = np.array(items).T
    codes = np.unique(labels, return_inverse=True)[1]
    train, test = random_split(codes, units, per_class, np.random.default_rng(seed))
    assert not set(units[train]) & set(units[test])
    assert set(codes[train]) == set(codes)
    assert np.bincount(codes[train]).max() <= (per_class or len(codes))


@given(st.lists(st.integers(2, 9), min_size=1, max_size=5), st.integers(1, 9))
def test_separate_images_give_the_asked_count_and_leave_one_to_test(sizes, per_class):
    codes = np.repeat(np.arange(len(sizes)), sizes)
    train, test = random_split(codes, np.arange(len(codes)), per_class, np.random.default_rng(0))
    assert np.bincount(codes[train]).tolist() == [min(per_class, size - 1) for size in sizes]
    assert len(train) + len(test) == len(codes)


@given(pairs)
def test_units_are_connected_components(items):
    first, second = np.array(items).T
    linked = (first[:, None] == first) | (second[:, None] == second)
    expected = sparse.csgraph.connected_components(linked)[1]
    units = units_of(first.tolist(), second.tolist())
    np.testing.assert_array_equal(units[:, None] == units, expected[:, None] == expected)


def test_a_copy_in_another_format_counts_once(tmp_path):
    data_set(tmp_path, ANGLES, 3)
    Image.open(tmp_path / "a/0.png").convert("RGB").save(tmp_path / "a/copy.bmp")
    pool = gather(read_examples(tmp_path), [], ONE)
    assert len(pool.images) == 6
    assert pool.caveats == ["Left out as exact copies of other images: a/copy.bmp."]


def test_one_image_under_two_labels_is_named(tmp_path):
    data_set(tmp_path, ANGLES, 3)
    shutil.copy(tmp_path / "a/0.png", tmp_path / "b/x.png")
    pool = gather(read_examples(tmp_path), [], ONE)
    assert len(pool.images) == 5
    assert "different labels: a/0.png, b/x.png" in pool.caveats[0]


def test_groups_stay_together_even_if_only_a_copy_joins_them(tmp_path):
    data_set(tmp_path, ANGLES, 6)
    examples = [one._replace(group=str(int(one.name[2]) // 2)) for one in read_examples(tmp_path)]
    pool = gather([*examples, examples[0]._replace(group="1")], [], ONE)
    for split in plan(pool, None, 8, 0):
        assert sorted(map(sorted, sides(pool, split, lambda name: name[2]))) == [
            list("0123"),
            list("45"),
        ]


def test_a_test_set_loses_what_training_has_seen(tmp_path):
    train = read_examples(data_set(tmp_path / "x", ANGLES, 2))
    data_set(tmp_path / "y", ANGLES | {"c": 45}, 2, seed=1)
    shutil.copy(tmp_path / "x/a/0.png", tmp_path / "y/a/0.png")
    test = read_examples(tmp_path / "y")
    train[3], test[3] = train[3]._replace(group="g"), test[3]._replace(group="g")
    pool = gather(train, test, ONE)
    (split,) = plan(pool, None, None, 0)
    assert sides(pool, split) == [{one.name for one in train}, {"a/1.png", "b/0.png"}]
    assert len(pool.caveats) == 3


def test_tiles_are_split_by_image_where_a_class_has_two(tmp_path):
    data_set(tmp_path, {"many": 0}, 3, side=50)
    data_set(tmp_path, {"lone": 90}, 1, side=50)
    pool = gather(read_examples(tmp_path), [], ONE, patch=16)
    assert len(pool.images) == 4 * 9
    assert pool.caveats[0].startswith("Tiles were not split by image")
    assert pool.caveats[0].endswith(": lone.")
    for split in plan(pool, 4, 5, 0):
        train, test = sides(pool, split, lambda name: name.split()[0])
        assert train & test == {"lone/0.png"}


def test_blank_and_transparent_tiles_are_left_out(tmp_path):
    for label, angle in ANGLES.items():
        pixels = np.dstack([grating(angle, 0, 32), np.full((32, 32), 255, np.uint8)])
        pixels[:16, :16, 0] = pixels[16:, 16:, 1] = 0
        save(tmp_path / label / "0.png", pixels)
    pool = gather(read_examples(tmp_path), [], ONE, patch=16)
    assert {name.split()[-1] for name in pool.images.names} == {"16,0", "0,16"}


def test_the_order_of_the_files_changes_no_split(tmp_path):
    examples = read_examples(data_set(tmp_path, ANGLES))
    pools = [gather(order, [], ONE) for order in (examples, examples[::-1])]
    first, second = ([sides(pool, split) for split in plan(pool, 2, 3, 7)] for pool in pools)
    assert first == second
    assert first[0] != first[1]


def test_what_cannot_be_measured_is_refused_or_said(tmp_path):
    examples = read_examples(data_set(tmp_path, ANGLES, 4))
    with pytest.raises(InputError, match="two classes"):
        gather(examples[:4], [], ONE)
    with pytest.raises(InputError, match="no image is as large"):
        gather(examples, [], ONE, patch=25)
    with pytest.raises(InputError, match="no class can spare 4"):
        plan(gather(examples, [], ONE), 4, 1, 0)
    with pytest.raises(InputError, match="nothing is left to test"):
        plan(gather([one._replace(group=one.label) for one in examples], [], ONE), None, 1, 0)
    pool = gather(examples[:5], [], ONE)
    assert evaluate(pool, plan(pool, 2, 1, 0), 2, ONE).caveats == [
        "Trained on fewer than 2 images: b.",
        "Trained on, but with no separate image to test on: b.",
    ]


def test_figures_match_scikit_learn():
    random = np.random.default_rng(0)
    truth, scores = random.choice(4, 200, p=[0.5, 0.3, 0.1, 0.1]), random.random((200, 4))
    scores[np.arange(200), truth] += 0.3
    guess, everything = scores.argmax(1), np.arange(200)
    pool = Pool(None, np.array(list("abcd")), truth, everything, np.zeros(200, bool), [])
    answers = Answers.of(0, everything, truth, scores)
    result = Evaluation(pool, "", [Split(everything, everything)], answers, None, "", [])
    assert [figure.mean for figure in result.figures(2).values()] == pytest.approx(
        [
            metrics.accuracy_score(truth, guess),
            metrics.balanced_accuracy_score(truth, guess),
            metrics.top_k_accuracy_score(truth, scores, k=2),
        ]
    )
    np.testing.assert_array_equal(result.confusion, metrics.confusion_matrix(truth, guess))
    precision, recall, *_ = metrics.precision_recall_fscore_support(truth, guess, average=None)
    ours = [(score.precision, score.recall) for score in sorted(result.class_scores())]
    np.testing.assert_allclose(ours, np.column_stack([precision, recall]))
    wilson = stats.binomtest(int((truth == guess).sum()), 200).proportion_ci(method="wilson")
    assert result.interval() == pytest.approx(tuple(wilson), abs=1e-4)


def test_a_tie_is_not_counted_as_right_twice():
    answers = Answers.of(0, np.arange(3), np.arange(3), np.full((3, 3), 1 / 3))
    assert answers.rank.tolist() == [0, 1, 2]
