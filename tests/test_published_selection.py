"""Greedy filter selection, its priors, and the classifiers that scikit-learn trains."""

import numpy as np
import pytest
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from spechist import FilterSelector, InputError, PerceptualComponents, SpectralHistogram, filters
from spechist.learning.calibration import softmax
from spechist.published import learners
from spechist.published.greedy import greedy_steps, prior_weights

CRITERIA = "ratio", "perceptron"


def two_clues():
    """Five filters of two bins and four classes. Filters 1 and 3 each tell one bit of the class."""
    rng = np.random.default_rng(0)
    codes = np.arange(80) % 4
    shares = rng.random((80, 5))
    shares[:, 1] = 0.2 + 0.6 * (codes % 2) + 0.05 * shares[:, 1]
    shares[:, 3] = 0.2 + 0.6 * (codes // 2) + 0.05 * shares[:, 3]
    return np.stack([shares, 1 - shares], 2).reshape(80, 10), codes


def blobs(n_classes):
    rng = np.random.default_rng(n_classes)
    codes = np.arange(60) % n_classes
    rows = rng.random((n_classes, 7))[codes] + rng.random((60, 7))
    return rows, codes, 2 * rng.random((200, 7))


@pytest.mark.parametrize("criterion", CRITERIA)
def test_the_informative_filters_are_chosen_on_any_number_of_threads(criterion):
    rows, codes = two_clues()
    one, three = (FilterSelector(2, criterion=criterion, n_jobs=n).fit(rows, codes) for n in (1, 3))
    assert sorted(one.selected_) == [1, 3]
    np.testing.assert_array_equal(one.errors_, three.errors_)
    np.testing.assert_array_equal(one.transform(rows), rows[:, [2, 3, 6, 7]])


@pytest.mark.parametrize(("criterion", "tolerance"), [("ratio", None), ("perceptron", 0.3)])
def test_selection_stops_when_the_rest_is_noise(criterion, tolerance):
    selector = FilterSelector(criterion=criterion, tolerance=tolerance).fit(*two_clues())
    assert sorted(selector.selected_) == [1, 3]


def test_the_weights_choose_but_the_error_is_reported_unweighted():
    costs, weights = np.array([2.0, 3.0, 5.0]), np.array([1, 1, 0.1])
    steps = greedy_steps(lambda chosen, left: costs[chosen].sum() + costs[left], weights)
    assert list(steps) == [(2, 5.0), (0, 7.0), (1, 10.0)]


def test_the_named_priors():
    bank = [filters.intensity(), filters.difference("x", 2), *filters.standard_bank()]
    preferred = prior_weights("rotation-invariant", bank) == 1
    assert preferred.tolist() == [one.name[0] in "iL" for one in bank]
    assert (np.diff(prior_weights("small", bank[:11:2])) > 0).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": "small"}, "needs the filters"),
        ({"prior": [1, 2]}, "each of the 5 filters"),
        ({"criterion": "fisher"}, "criterion is one of"),
        ({"bands": 3}, "10 columns"),
    ],
)
def test_bad_settings_are_named(options, message):
    with pytest.raises(InputError, match=message):
        FilterSelector(**options).fit(*two_clues())


def test_the_ratio_needs_two_samples_of_some_class():
    with pytest.raises(InputError, match="two or more samples"):
        FilterSelector().fit(two_clues()[0][:4], [0, 1, 2, 3])


def test_a_filter_is_chosen_in_every_band_and_cell():
    images = np.random.default_rng(0).random((12, 16, 16, 3))
    images[6:].sort(axis=2)
    bank, labels = [filters.intensity(), filters.difference("x")], np.arange(12) // 6
    selector = FilterSelector(1, filters=bank, bands=3)
    pipeline = make_pipeline(SpectralHistogram(bank, grid=(2, 1)), selector, PerceptualComponents())
    names = pipeline.fit(images, labels)[:-1].get_feature_names_out()
    assert selector.filters_ == bank[1:]
    assert len(names) == 3 * 2 * 11 and all("_Dx_" in name for name in names)
    with pytest.raises(InputError, match="pass bands=3"):
        pipeline.set_params(filterselector__bands=None).fit(images, labels)


@pytest.mark.parametrize("n_classes", [2, 5])
def test_a_stored_perceptron_is_the_one_that_was_trained(n_classes, monkeypatch):
    rows, codes, unseen = blobs(n_classes)
    trained, fit = [], MLPClassifier.fit
    monkeypatch.setattr(MLPClassifier, "fit", lambda *a: trained.append(fit(*a)) or a[0])
    with learners.steady():
        one = learners.train_perceptron(rows, codes, 0)
        each = learners.train_perceptron_per_class(rows, codes, 0)
    scaled = learners.Scaling.learn(rows, codes).apply(unseen)
    first, *others = (network.predict_proba(scaled) for network in trained)
    assert one.hidden_weights.shape == (1, 7, 40)
    np.testing.assert_allclose(softmax(one.scores(unseen)), first, atol=1e-5)
    outputs = 1 / (1 + np.exp(-each.scores(unseen)))
    np.testing.assert_allclose(outputs, np.array(others)[..., 1].T, atol=1e-5)


@pytest.mark.parametrize("pairwise", [False, True])
@pytest.mark.parametrize("n_classes", [2, 3, 5])
def test_stored_machines_agree_with_scikit_learn(n_classes, pairwise):
    rows, codes, unseen = blobs(n_classes)
    machines = learners.train_machines(rows, codes, pairwise)
    scale = learners.Scaling.learn(rows, codes).apply
    reference = SVC(kernel="linear", C=learners.PENALTY, break_ties=True)
    reference = (reference if pairwise else OneVsRestClassifier(reference)).fit(scale(rows), codes)
    assert len(machines.biases) == (n_classes * (n_classes - 1) // 2 if pairwise else n_classes)
    assert (machines.scores(unseen).argmax(1) == reference.predict(scale(unseen))).all()


def test_ctrl_c_inside_back_propagation_is_not_swallowed(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr(MLPClassifier, "_backprop", interrupt)
    with pytest.raises(KeyboardInterrupt):
        learners.train_perceptron(*blobs(3)[:2], 0)
