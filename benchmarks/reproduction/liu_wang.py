"""Liu and Wang (2001), section 4. Their figures are error rates, in percent."""

from functools import partial
from itertools import islice

import numpy as np
from common import Labelled, duration, load, race, random_split
from sklearn.pipeline import make_pipeline

from spechist import PerceptualComponents, SpectralHistogram
from spechist.filters import GABOR_SCALES, ORIENTATIONS, gabor
from spechist.learning.neighbours import References
from spechist.published.banks import forty_filters, seven_filters
from spechist.published.classifier import PublishedClassifier
from spechist.published.greedy import greedy_steps, mean_ratio
from spechist.published.recipes import BINS

from .protocol import Run, correct, joined, show, slashed, summary

TABLE_1 = {
    1: (21.01, 15.60, 27.74),
    2: (13.49, 10.08, 18.02),
    4: (8.32, 6.08, 10.79),
    6: (6.23, 4.47, 8.71),
    8: (5.11, 3.97, 6.83),
    12: (4.03, 3.08, 5.77),
    16: (3.42, 2.50, 4.74),
    24: (2.76, 1.88, 3.63),
    32: (2.40, 1.72, 3.36),
}
TABLE_2 = {
    "1": (22.73, 8.36),
    "2": (11.17, 8.36),
    "3": (5.31, 1.18),
    "5": (2.97, 0.78),
    "11": (2.81, 0.39),
    "40": (6.80, 1.48),
    "8, no intensity": (3.44, 0.78),
}
#: How the 1,280 components are pruned; those left a class, and the errors, in the paper.
TABLE_3 = [
    ({"prune_to": 40}, (1, 29.53, 15.70)),
    ({"prune_to": 80}, (2, 17.27, 7.11)),
    ({"prune_to": 128}, (3.2, 8.67, 2.42)),
    ({"prune_to": 256}, (6.4, 3.67, 1.41)),
    ({"prune_to": 426}, ()),
    ({"prune_to": 1280}, (32, 3.44, 0.78)),
    ({"prune_below": 1.0}, (4.3, 7.19, 1.72)),
    ({"prune_below": 0.8}, (5.9, 3.90, 0.78)),
    ({"prune_below": 0.5}, (10.98, 3.44, 1.10)),
]
TABLE_4 = {
    1: (30.15, 25.28, 36.67),
    2: (16.01, 7.81, 22.50),
    3: (8.04, 2.86, 17.14),
    4: (3.88, 0.42, 9.58),
    5: (2.06, 0.00, 5.50),
}
#: The paper prunes on one split, which is too few to see a change of one point.
PRUNING_TRIALS = 20


def textures(run: Run) -> None:
    _by_training_size(run, "Table 1, on stand-in textures", run.textures, TABLE_1)


def faces(run: Run) -> None:
    _by_training_size(run, "Table 4, ORL", run.faces, TABLE_4)


def selection(run: Run) -> None:
    codes, bank = run.textures.labels, forty_filters()
    training = random_split(codes, 32, 0)
    histograms = run.histograms(run.textures, training, bank)

    def best(count: int, first: int) -> list[int]:
        candidates = list(histograms[training, first:].swapaxes(0, 1))
        ratio = mean_ratio(candidates, codes[training], "chi2", run.jobs)
        steps = greedy_steps(ratio, np.ones(len(candidates)))
        return [first + step.filter for step in islice(steps, count)]

    order = best(11, 0)
    choices = [*(order[:count] for count in (1, 2, 3, 5, 11)), list(range(40)), best(8, 1)]
    rows = [
        (name, slashed(_errors(joined(histograms, chosen), codes, training)[1:]), slashed(theirs))
        for chosen, (name, theirs) in zip(choices, TABLE_2.items(), strict=True)
    ]
    names = ", ".join(bank[index].name for index in order)
    title = f"Table 2, on stand-in textures: error of the first / first two. Chosen: {names}."
    show(title, ["Filters", "Ours", "Published"], rows)


def pruning(run: Run) -> None:
    codes, trials = run.textures.labels, min(run.trials, PRUNING_TRIALS)
    rows = _seven(run, run.textures)
    splits = [random_split(codes, 32, trial) for trial in range(trials)]
    table = [
        (
            *(f"`{name}={value}`" for name, value in limit.items()),
            slashed(np.mean([_errors(rows, codes, split, **limit) for split in splits], 0)),
            slashed(theirs),
        )
        for limit, theirs in TABLE_3
    ]
    title = "components a class / error of the first / of the first two"
    header = ["Pruning", "Ours", "Published"]
    show(f"Table 3, on stand-in textures, {trials} trials: {title}.", header, table)


def pixel_subsets(run: Run) -> None:
    """The paper gives neither its subset nor its filters, so three grids stand beside it."""
    codes = run.textures.labels
    training = random_split(codes, 32, 0)
    known, unseen = run.textures.subset(training), run.textures.subset(~training)
    runners = {
        f"{stride} x {stride}": partial(
            PublishedClassifier(filters="forty", stride=stride, n_jobs=run.jobs)
            .fit(*known)
            .predict_proba,
            unseen.images,
        )
        for stride in (1, 2, 4)
    }
    seconds = race(runners)
    rows = [
        (
            grid,
            slashed(correct(runner(), unseen.labels, 1, 2)),
            f"{duration(seconds[grid])} ({seconds[grid] / seconds['1 x 1']:.2f})",
        )
        for grid, runner in runners.items()
    ]
    rows += [("Published, all pixels", "96.56 / 98.91", "30.5 s (1.00)")]
    rows += [("Published, a subset", "91.82 / 98.05", "7.11 s (0.23)")]
    title = "Pixel subsets, on stand-in textures: 1,280 patches here, 320 in the paper."
    show(title, ["Grid", "Correct first / first two", "Time (share)"], rows)


def digits(run: Run) -> None:
    mnist = load(run.data, "mnist")
    training = random_split(mnist.labels, 200, 0)
    # A cosine Gabor answers alike to an image turned upside down, so it takes a 6 for a 9.
    sines = [gabor(scale, angle, "sin") for scale in GABOR_SCALES[1:] for angle in ORIENTATIONS]
    rows = []
    for name, bank, grid in (
        ("seven", seven_filters(), 1),
        ("forty", forty_filters(), 1),
        ("forty and 24 sine Gabors", forty_filters() + sines, 1),
        ("forty, in 2 x 2 cells", forty_filters(), 2),
    ):
        histogram = SpectralHistogram(bank, bins=BINS, grid=grid, n_jobs=run.jobs)
        model = make_pipeline(histogram, PerceptualComponents(n_jobs=run.jobs))
        rate = model.fit(*mnist.subset(training)).score(*mnist.subset(~training))
        rows.append((name, f"{100 * rate:.2f}", "93"))
    title = "Digits, on a stand-in subset of MNIST: correct rate, 2,000 to train and 2,000 to test."
    show(title, ["Filters", "Ours", "Published"], rows)


def _seven(run: Run, labelled: Labelled) -> np.ndarray:
    return joined(run.histograms(labelled, random_split(labelled.labels, 1, 0), seven_filters()))


def _by_training_size(run: Run, title: str, labelled: Labelled, published: dict) -> None:
    rows, codes = _seven(run, labelled), labelled.labels
    distances = References(rows, "chi2").distances(rows)  # once, for every trial

    def rate(size: int, trial: int) -> float:
        training = random_split(codes, size, trial)
        nearest = codes[training][distances[training].argmin(0)]
        return 100 * np.mean((nearest == codes)[~training])

    table = [
        (size, summary(np.array([rate(size, n) for n in range(run.trials)]), errors=True), theirs)
        for size, theirs in zip(published, map(slashed, published.values()), strict=True)
    ]
    header = ["Training images", "Ours", "Published"]
    show(f"{title}, {run.trials} trials: average / best / worst error.", header, table)


def _errors(rows: np.ndarray, codes: np.ndarray, training: np.ndarray, **limit: float) -> list:
    """Components a class, then the error of the first and of the first two."""
    nearest = PerceptualComponents(n_jobs=1, **limit).fit(rows[training], codes[training])
    rates = correct(-nearest.class_distances(rows[~training]), codes[~training], 1, 2)
    return [nearest.counts_.mean(), *(100 - rates)]
