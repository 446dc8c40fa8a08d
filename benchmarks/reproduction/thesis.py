"""Zhang (2005), sections 1.4 and 1.5. Its figures are correct rates, in percent."""

from functools import partial

import numpy as np
from common import Labelled, duration, race, random_split

from spechist import FilterSelector
from spechist.filters import Filter, standard_bank
from spechist.published.banks import forty_filters
from spechist.published.greedy import select_filters
from spechist.published.options import THESIS_METHODS
from spechist.published.recipes import SELECTED, Recipe, train_decider

from .protocol import Run, correct, joined, show, slashed, summary

TABLE_1_1 = {36: 100.00, 18: 99.50, 8: 96.33, 4: 84.76}
#: Table, method, filters, classes that may be named; the published average, best and worst.
ON_FACES = [
    ("1.2", "perceptron", 6, 1, (95.4, 98.5, 90.5)),
    ("1.2", "perceptron", 6, 3, (98.9, 100, 96.0)),
    ("1.3", "perceptron", 1, 1, (66.29, 70.60, 60.12)),
    ("1.3", "perceptron", 2, 1, (87.11, 89.40, 84.46)),
    ("1.3", "perceptron", 3, 1, (91.14, 93.21, 87.86)),
    ("1.3", "perceptron", 4, 1, (93.78, 95.48, 91.13)),
    ("1.3", "perceptron", 5, 1, (94.27, 95.89, 90.54)),
    ("1.3", "perceptron", 39, 1, (95.20, 97.14, 92.14)),
    ("1.8", "svm-rest", 6, 1, (94.8, 98.0, 89.0)),
    ("1.8", "svm-pairs", 6, 1, (91.0, 95.0, 85.5)),
]
TABLES_1_4_AND_1_5 = {
    8: ((92.07, 94.20, 90.22), (98.70, 99.42, 97.86)),
    16: ((94.74, 95.83, 93.07), (99.32, 99.69, 98.70)),
    22: ((95.64, 96.73, 94.35), (99.52, 99.94, 99.11)),
    32: ((96.36, 97.42, 95.16), (99.62, 99.92, 99.14)),
}
#: Training patches, views and faces a class that make up the published totals.
TABLE_1_7 = {(8, 9, 2): (94.09, 99.73), (16, 18, 3): (97.97, 99.21), (32, 36, 5): (99.37, 99.92)}
GRIDS = 1, 2, 4, 6, 8, 12, 16


def objects(run: Run) -> None:
    _table_1_1(run, "grey", run.objects)


def colour_objects(run: Run) -> None:
    _table_1_1(run, "colour", run.colour_objects)


def four_views(run: Run) -> None:
    """How far the figure for 4 views moves with what the thesis leaves open."""
    codes, bank = run.objects.labels, standard_bank()
    histograms = run.histograms(run.objects, _views(2), bank)

    def rates(seed: int, angle: int) -> list[float]:
        training = np.roll(_views(4), angle // 5)
        rows = joined(histograms, _select(run, histograms, codes, training, seed=seed))
        return [_rates(run, "perceptron", rows, codes, training, 1)[0]]

    table = [
        (seed, angle, slashed(run.kept(f"four-{seed}-{angle}", partial(rates, seed, angle))))
        for seed, angle in ((0, 0), (1, 0), (2, 0), (0, 20), (0, 45), (0, 70))
    ]
    show("The perceptron on 4 grey views.", ["Selection's seed", "First view", "Correct"], table)


def faces(run: Run) -> None:
    """Every trial selects its filters afresh."""
    codes = run.faces.labels
    histograms = run.histograms(run.faces, random_split(codes, 1, 0), standard_bank())

    def trial(number: int) -> list[float]:
        training = random_split(codes, 5, number)
        order = _select(run, histograms, codes, training, 6, number)
        order += [index for index in range(39) if index not in order]
        return [
            _rates(run, method, joined(histograms, order[:count]), codes, training, top)[0]
            for _, method, count, top, _ in ON_FACES
        ]

    rates = run.repeat("faces", trial).T
    table = [
        (*row[:-1], summary(ours), slashed(row[-1]))
        for row, ours in zip(ON_FACES, rates, strict=True)
    ]
    header = ["Table", "Method", "Filters", "Among the first", "Ours", "Published"]
    show(f"Tables 1.2, 1.3, 1.8, ORL, {run.trials} trials: average / best / worst.", header, table)


def textures(run: Run) -> None:
    """Filters are selected once, on patches that no trial is scored on."""
    codes = run.textures.labels
    seen = random_split(codes, 8, 0)
    histograms = run.histograms(run.textures, seen, standard_bank())
    rows = joined(histograms, run.kept("patches", partial(_select, run, histograms, codes, seen)))

    def trial(size: int, number: int) -> np.ndarray:
        training = random_split(codes, size, number)
        used = training | ~seen
        return _rates(run, "perceptron", rows[used], codes[used], training[used], 1, 3)

    table = []
    for size, (first, three) in TABLES_1_4_AND_1_5.items():
        ours = [summary(rates) for rates in run.repeat(f"1.4-{size}", partial(trial, size)).T]
        table.append((size, ours[0], slashed(first), ours[1], slashed(three)))
    title = f"Tables 1.4, 1.5, on stand-in textures, {run.trials} trials: average / best / worst."
    show(title, ["Training patches", "First", "Published", "First three", "Published"], table)


def combined(run: Run) -> None:
    """Filters are selected on the smallest training set, which the others hold."""
    parts = run.textures, run.objects, run.faces
    codes = np.concatenate([part.labels + at for part, at in zip(parts, (0, 40, 140), strict=True)])
    everything = Labelled([image for part in parts for image in part.images], codes)
    splits = [
        np.r_[random_split(parts[0].labels, a, 0), _views(b), random_split(parts[2].labels, c, 0)]
        for a, b, c in TABLE_1_7
    ]
    histograms = run.histograms(everything, splits[0], standard_bank())
    chosen = run.kept("combined", partial(_select, run, histograms, codes, splits[0]))
    table = []
    for split, theirs in zip(splits, TABLE_1_7.values(), strict=True):
        choices = joined(histograms, chosen), joined(histograms)
        ours = [_rates(run, "perceptron", rows, codes, split, 1, 3) for rows in choices]
        table.append((f"{split.sum()} / {(~split).sum()}", *map(slashed, (*ours, theirs))))
    title = "Table 1.7, with stand-in textures: first / first three."
    show(title, ["Training / test images", "Selected filters", "All 39", "Published"], table)


def grid_errors(run: Run) -> None:
    codes, training, bank = run.objects.labels, _views(8), _eight_view_filters(run)

    def errors_of(rows: np.ndarray) -> list[np.ndarray]:
        return [100 - _rates(run, one, rows, codes, training, 1, 5) for one in THESIS_METHODS[:2]]

    def errors(stride: int) -> list[np.ndarray]:
        return errors_of(joined(run.histograms(run.objects, training, bank, stride)))

    def errors_on_own_filters(stride: int) -> list[np.ndarray]:
        histograms = run.histograms(run.objects, training, standard_bank(), stride)
        return errors_of(joined(histograms, _select(run, histograms, codes, training)))

    table = [(m, *map(slashed, run.kept(f"grid-{m}", partial(errors, m)))) for m in GRIDS]
    reselected = run.kept("grid-8-reselected", partial(errors_on_own_filters, 8))
    table.append(("8, with filters selected on it", *map(slashed, reselected)))
    title = "Figure 1.8, COIL-100 with 8 views: error of the first / first five."
    show(title, ["Grid", "One perceptron", "One for each class"], table)


def grid_times(run: Run) -> None:
    known, bank = run.objects.subset(_views(8)), _eight_view_filters(run)
    seconds = race(
        {m: partial(run.transformer(known, bank, m).transform, known.images) for m in GRIDS}
    )
    table = [(m, duration(own / 800), f"{own / seconds[1]:.2f}") for m, own in seconds.items()]
    show("Figure 1.8: time for an image's histograms.", ["Grid", "Time", "Share"], table)


def _table_1_1(run: Run, kind: str, objects: Labelled) -> None:
    """Bin edges come from the views at 0 and 180 degrees, which every training set holds."""
    codes = objects.labels
    forty = run.histograms(objects, _views(2), forty_filters())
    standard = forty[:, 1:]

    def thesis_rates(views: int) -> list[float]:
        training = _views(views)
        chosen = run.kept(f"views-{kind}-{views}", partial(_select, run, standard, codes, training))
        rows = joined(standard, chosen)
        return [_rates(run, method, rows, codes, training, 1)[0] for method in THESIS_METHODS]

    def nearest_rate(views: int) -> float:
        training = _views(views)
        # A filter's bands already stand together here, as if they were cells.
        selector = FilterSelector(SELECTED, filters=forty_filters(), bands=1, n_jobs=run.jobs)
        rows = selector.fit(joined(forty[training]), codes[training]).transform(joined(forty))
        return _rates(run, "nearest", rows, codes, training, 1)[0]

    table = []
    for views, theirs in TABLE_1_1.items():
        ours = run.kept(f"1.1-{kind}-{views}", partial(thesis_rates, views))
        ours.append(run.kept(f"nearest-{kind}-{views}", partial(nearest_rate, views)))
        table.append((views, *(f"{rate:.2f}" for rate in (theirs, *ours))))
    header = ["Views", "Published perceptron", *THESIS_METHODS, "nearest"]
    show(f"Table 1.1, COIL-100 in {kind}.", header, table)


def _views(count: int) -> np.ndarray:
    """A mask of evenly spaced views out of each object's 72."""
    return np.arange(7200) % (72 // count) == 0


def _eight_view_filters(run: Run) -> list[Filter]:
    known, bank = run.objects.subset(_views(8)), standard_bank()

    def choose() -> list[int]:
        histograms = run.histograms(known, _views(2)[_views(8)], bank)
        return _select(run, histograms, known.labels, np.ones(len(histograms), bool))

    return [bank[index] for index in run.kept("views-grey-8", choose)]


def _select(
    run: Run,
    histograms: np.ndarray,
    codes: np.ndarray,
    training: np.ndarray,
    count: int = SELECTED,
    seed: int = 0,
) -> list[int]:
    candidates = list(histograms[training].swapaxes(0, 1))
    steps = select_filters(
        candidates, codes[training], "perceptron", count=count, seed=seed, threads=run.jobs
    )
    return [step.filter for step in steps]


def _rates(
    run: Run, method: str, rows: np.ndarray, codes: np.ndarray, training: np.ndarray, *tops: int
) -> np.ndarray:
    decider = train_decider(Recipe(method), rows[training], codes[training], run.jobs)
    return correct(decider.scores(rows[~training]), codes[~training], *tops)
