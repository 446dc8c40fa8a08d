"""Distances, pruning and the nearest neighbour, against the obvious computations."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import rel_entr
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.utils.estimator_checks import parametrize_with_checks

from spechist import FilterSelector, InputError, PerceptualComponents
from spechist.learning import neighbours as distances
from spechist.learning.neighbours import SMOOTHING, References
from spechist.published import greedy as criteria
from spechist.published.pruning import pruning_order

OBVIOUS = {
    "chi2": lambda p, q: -additive_chi2_kernel(p, q),
    "l1": lambda p, q: np.abs(p[:, None] - q).sum(2),
    "squared": lambda p, q: ((p[:, None] - q) ** 2).sum(2),
    "kl": lambda p, q: rel_entr(p[:, None] + SMOOTHING, q + SMOOTHING).sum(2),
}


def histograms(count, bins, seed):
    """Rows that sum to 1, with many empty bins."""
    return np.random.default_rng(seed).multinomial(12, np.ones(bins) / bins, count) / 12


def clusters(per_class=12, seed=0):
    rng = np.random.default_rng(seed)
    codes = rng.permutation(np.repeat([0, 1, 2], per_class))
    return rng.random((3, 6))[codes] + 0.6 * rng.random((len(codes), 6)), codes


def obvious_ratios(rows, codes, distance):
    matrix = OBVIOUS[distance](rows, rows) + np.diag(np.full(len(rows), np.inf))
    same = codes[:, None] == codes
    return np.where(same, matrix, np.inf).min(1) / np.where(same, np.inf, matrix).min(1)


@parametrize_with_checks(
    [
        PerceptualComponents(),
        PerceptualComponents("kl", prune_below=0.3),
        FilterSelector(),
        FilterSelector(1, criterion="perceptron"),
    ]
)
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


@pytest.mark.parametrize("distance", OBVIOUS)
@settings(derandomize=True, deadline=None, max_examples=25)
@given(st.integers(1, 9), st.integers(1, 40), st.integers(1, 30))
def test_distances_match_their_definitions(distance, n_rows, n_references, bins):
    p, q = histograms(n_rows, bins, 0), histograms(n_references, bins, 1)
    ours = References(q, distance).distances(p)
    np.testing.assert_allclose(ours, OBVIOUS[distance](p, q), rtol=1e-5, atol=1e-6)


def test_blocks_and_threads_change_nothing(monkeypatch):
    rows = histograms(70, 9, 0)
    references = References(rows[:21], "chi2")
    monkeypatch.setattr(distances, "BLOCK", 1)
    sizes = []
    joined = references.reduce(rows, lambda block, _: sizes.append(len(block)) or block, 3)
    assert max(sizes) == distances.LEAST_ROWS
    np.testing.assert_array_equal(joined, references.distances(rows))


def test_rows_of_another_width_never_reach_the_kernel():
    with pytest.raises(ValueError, match="do not match"):
        References(np.ones((2, 3)), "chi2").distances(np.ones((2, 4)))


@pytest.mark.parametrize("distance", ["chi2", "l1"])
@pytest.mark.parametrize("seed", range(3))
def test_pruning_matches_recomputing_every_ratio(distance, seed):
    rows, codes = clusters(seed=seed)
    left = list(range(len(rows)))
    for index, ratio in pruning_order(rows, codes, distance):
        ratios = obvious_ratios(rows[left], codes[left], distance)
        assert ratio == pytest.approx(ratios.min(), rel=1e-4)
        assert ratio == pytest.approx(ratios[left.index(index)], rel=1e-4)
        left.remove(index)
    assert sorted(codes[left]) == [0, 1, 2]


def test_pruning_stops_at_the_count_or_the_threshold():
    rows, codes = clusters()
    assert PerceptualComponents(prune_to=10).fit(rows, codes).counts_.sum() == 10
    assert PerceptualComponents(prune_to=1).fit(rows, codes).counts_.tolist() == [1, 1, 1]
    assert PerceptualComponents(prune_to=99).fit(rows, codes).counts_.tolist() == [12] * 3
    pruned = PerceptualComponents(prune_below=0.5).fit(rows, codes)
    assert 3 < len(pruned.kept_) < 36
    assert obvious_ratios(rows[pruned.kept_], codes[pruned.kept_], "chi2").min() > 0.5
    np.testing.assert_array_equal(pruned.counts_, np.bincount(codes[pruned.kept_]))


def test_copies_are_pruned_first_and_one_class_keeps_one():
    rows, codes = clusters()
    pruned = PerceptualComponents(prune_below=1e-6).fit([*rows, *rows], [*codes, *codes])
    assert sorted(pruned.kept_ % 36) == list(range(36))
    assert PerceptualComponents(prune_below=1).fit(rows, np.zeros(36)).counts_.tolist() == [1]


@pytest.mark.parametrize("distance", ["chi2", "l1"])
def test_the_mean_ratio_adds_a_filter_and_leaves_out_classes_of_one(distance, monkeypatch):
    monkeypatch.setattr(criteria, "BLOCK", 1)
    rows, codes = clusters()
    codes[0] = 3
    ours = criteria.mean_ratio(np.split(rows, 3, axis=1), codes, distance, 2)([1], [0, 2])
    expected = [obvious_ratios(own, codes, distance)[1:] for own in (rows[:, :4], rows[:, 2:])]
    np.testing.assert_allclose(ours, np.mean(expected, 1), rtol=1e-5)


def test_top_k_ranks_classes_by_their_nearest_component():
    (rows, codes), (unseen, _) = clusters(), clusters(seed=1)
    names = np.array(["c", "a", "b"])
    nearest = PerceptualComponents().fit(rows, names[codes])
    matrix = OBVIOUS["chi2"](unseen, rows)
    expected = names[np.argsort([matrix[:, codes == code].min(1) for code in range(3)], axis=0).T]
    np.testing.assert_array_equal(nearest.top_k(unseen, 2), expected[:, :2])
    by_probability = nearest.classes_[np.argsort(-nearest.predict_proba(unseen))]
    np.testing.assert_array_equal(by_probability, expected)


@pytest.mark.parametrize(
    "options", [{"distance": "cosine"}, {"prune_to": 0.3}, {"prune_below": float("nan")}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(InputError, match=next(iter(options))):
        PerceptualComponents(**options).fit(*clusters())
