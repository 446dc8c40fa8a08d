"""Zhang (2005), sections 1.4 and 1.5. Its figures are correct rates, in percent."""

from __future__ import annotations

from functools import cache, partial

import numpy as np
from common import Labelled, duration, race, random_split

from spechist.filters import Filter, standard_bank
from spechist.published.greedy import select_filters
from spechist.published.options import THESIS_METHODS
from spechist.published.training import SELECTED, Recipe, train_decider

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
    codes = run.objects.labels
    histograms = cache(partial(run.histograms, run.objects, _views(2), standard_bank()))
    methods = *THESIS_METHODS, "nearest"

    def rates(views: int) -> list[float]:
        training = _views(views)
        chosen = run.kept(f"views-{views}", partial(_select, run, histograms(), codes, training))
        rows = joined(histograms(), chosen)
        return [_rates(run, method, rows, codes, training, 1)[0] for method in methods]

    table = [
        (views, *(f"{x:.2f}" for x in (theirs, *run.kept(f"1.1-{views}", partial(rates, views)))))
        for views, theirs in TABLE_1_1.items()
    ]
    show("Table 1.1, COIL-100 in grey.", ["Views", "Published perceptron", *methods], table)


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
    rates = partial(_rates, run, "perceptron", joined(histograms, chosen), codes)
    table = [
        (f"{split.sum()} / {(~split).sum()}", slashed(rates(split, 1, 3)), slashed(theirs))
        for split, theirs in zip(splits, TABLE_1_7.values(), strict=True)
    ]
    title = "Table 1.7, with stand-in textures: first / first three."
    show(title, ["Training / test images", "Ours", "Published"], table)


def grid_errors(run: Run) -> None:
    codes, training, bank = run.objects.labels, _views(8), _eight_view_filters(run)

    def errors(stride: int) -> list[np.ndarray]:
        rows = joined(run.histograms(run.objects, training, bank, stride))
        return [100 - _rates(run, one, rows, codes, training, 1, 5) for one in THESIS_METHODS[:2]]

    table = [(m, *map(slashed, run.kept(f"grid-{m}", partial(errors, m)))) for m in GRIDS]
    title = "Figure 1.8, COIL-100 with 8 views: error of the first / first five."
    show(title, ["Grid", "One perceptron", "One for each class"], table)


def grid_times(run: Run) -> None:
    known, bank = run.objects.subset(_views(8)), _eight_view_filters(run)
    seconds = race(
        {m: partial(run.transformer(known, bank, m).transform, known.images) for m in GRIDS}
    )
    table = [(m, duration(own / 800), f"{own / seconds[1]:.2f}") for m, own in seconds.items()]
    show("Figure 1.8: time for an image's histograms.", ["Grid", "Time", "Share"], table)


def _views(count: int) -> np.ndarray:
    """A mask of evenly spaced views out of each object's 72."""
    return np.arange(7200) % (72 // count) == 0


def _eight_view_filters(run: Run) -> list[Filter]:
    known, bank = run.objects.subset(_views(8)), standard_bank()

    def choose() -> list[int]:
        histograms = run.histograms(known, _views(2)[_views(8)], bank)
        return _select(run, histograms, known.labels, np.ones(len(histograms), bool))

    return [bank[index] for index in run.kept("views-8", choose)]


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
