"""Trains and tests a method on each split of a pool."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ..base.prediction import Model, predict
from ..errors import InputError
from ..files.folders import some
from ..images import Workers
from ..models.methods import train_model
from .pool import Pool
from .scores import Answers, Evaluation
from .splits import Split, at_most, random_split

TRIALS = 5


def plan(pool: Pool, per_class: int | None, trials: int | None, seed: int) -> list[Split]:
    """A split for each trial. With a given test set, only the training images are drawn."""
    given = pool.held_out.any()
    trials = trials or (1 if given and per_class is None else TRIALS)
    randoms = np.random.default_rng(seed).spawn(trials)
    if given:
        train, test = np.flatnonzero(~pool.held_out), np.flatnonzero(pool.held_out)
        splits = [Split(at_most(train, pool.codes, per_class, one), test) for one in randoms]
    else:
        splits = [random_split(pool.codes, pool.units, per_class, one) for one in randoms]
    if not all(len(split.test) for split in splits):
        raise InputError("nothing is left to test on: a class needs two distinct images or groups")
    most = max(np.bincount(pool.codes[split.train]).max() for split in splits)
    if per_class and most < per_class:
        raise InputError(f"no class can spare {per_class} images for training; the most is {most}")
    return splits


def evaluate(
    pool: Pool,
    splits: list[Split],
    per_class: int | None,
    workers: Workers,
    method: str = "default",
    **options: Any,
) -> Evaluation:
    """Each trial learns everything, bin edges included, from its training images alone."""
    answers: list[Answers] = []
    models: list[Model] = []
    for trial, (train, test) in enumerate(splits):
        labels = pool.classes[pool.codes[train]]
        model = train_model(method, pool.images.subset(train), labels, workers, **options)
        model = _knowing_grey(model)
        probabilities = predict(model, pool.images.subset(test), workers).probabilities
        answers.append(Answers.of(trial, test, pool.codes[test], probabilities))
        models = models or [model]  # only the first is kept
    joined = Answers(*map(np.concatenate, zip(*answers, strict=True)))
    caveats = pool.caveats + _shortfalls(pool, splits, per_class)
    return Evaluation(pool, method, splits, joined, models[0], _protocol(pool, splits), caveats)


def _knowing_grey(model: Any) -> Model:
    """The one grey file of a colour set may be a test image."""
    domain = replace(model.domain, knows_grey=model.domain.bands == 3)
    if hasattr(model, "features"):  # a published method's hold its domain
        return replace(model, features=replace(model.features, domain=domain))
    return replace(model, domain=domain)


def _protocol(pool: Pool, splits: list[Split]) -> str:
    train, test = (_range([len(side) for side in sides]) for sides in zip(*splits, strict=True))
    kind = "trial" if pool.held_out.any() else "random split"
    trials = f"One {kind}," if len(splits) == 1 else f"{len(splits)} {kind}s, each"
    tested = f"a separate set of {test}" if pool.held_out.any() else f"{test} others"
    noun = "tiles" if pool.tiled else "images"
    sentence = f"{trials} trained on {train} {noun} of {len(pool.classes):,} classes"
    sentence += f" and tested on {tested}."
    if not pool.held_out.any() and len(np.unique(pool.units)) < len(pool.units):
        tiles = " Tiles were split by image in classes that have several."
        sentence += tiles if pool.tiled else " Each group stayed on one side."
    return sentence


def _range(counts: Sequence[int]) -> str:
    return " to ".join(f"{count:,}" for count in sorted({min(counts), max(counts)}))


def _shortfalls(pool: Pool, splits: list[Split], per_class: int | None) -> list[str]:
    trained, tested = (
        np.min([np.bincount(pool.codes[side], minlength=len(pool.classes)) for side in sides], 0)
        for sides in zip(*splits, strict=True)
    )
    shortfalls = {
        f"Trained on fewer than {per_class} images": trained < (per_class or 0),
        "Trained on, but with no separate image to test on": tested == 0,
    }
    return [f"{why}: {some(pool.classes[who])}." for why, who in shortfalls.items() if who.any()]
