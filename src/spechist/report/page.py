"""Chooses what the page shows, within bounds that keep it small, and fills in the template."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from ..evaluation.scores import Evaluation
from ..evaluation.splits import members
from ..images import Workers
from . import likeness
from .html import write_page
from .pictures import kernel_picture, thumbnails

#: The map names up to this many classes. Past that, a portrait needs this share of each side.
NAMED, ROOM = 12, (0.035, 0.06)
#: The most of each that the page shows.
MISTAKES, SUSPECTS, PAIRS, FILTERS, PORTRAITS, CELLS = 12, 8, 8, 96, 120, 3000


class Cluster(NamedTuple):
    """A class on the map."""

    code: int
    portrait: int  # its most central image
    crest: list[float]  # where its portrait stands, clear of most of its points
    points: list[tuple[int, float, float, bool]]  # image, x, y, and whether any trial erred on it


def write_report(
    evaluation: Evaluation, title: str, path: str | os.PathLike[str], workers: Workers, top: int = 3
) -> None:
    """Write the page atomically. ``workers.progress`` hears of one pass over the images."""
    contents = _contents(evaluation, workers)
    write_page("page.html", path, title=title, figures=evaluation.figures(top), **contents)


def _contents(evaluation: Evaluation, workers: Workers) -> dict[str, Any]:
    pool, model = evaluation.pool, evaluation.model
    rows, rates = likeness.sketches(model, pool.images, workers), likeness.error_rates(evaluation)
    clusters = _clusters(rows, pool.codes, rates > 0)
    mistakes = likeness.worst_mistakes(evaluation, rows, MISTAKES)
    suspects = likeness.suspects(evaluation, rows)
    scores, code_of = evaluation.class_scores(), {c: i for i, c in enumerate(pool.classes.tolist())}
    portrayed = [clusters[code_of[score.label]] for score in scores[:PORTRAITS]]
    shown = [cluster.portrait for cluster in portrayed]
    shown += [index for one in mistakes for index in (one.image, one.lookalike, one.sibling)]
    shown += [index for one in suspects[:SUSPECTS] for index in (one.image, *one.neighbours)]
    return {
        "evaluation": evaluation,
        "roc": evaluation.roc(),
        "tested": len(np.unique(evaluation.answers.image)),
        "classes": list(code_of),
        "code_of": code_of,
        "codes": pool.codes,
        "names": pool.images.names,
        "scores": scores,
        "clusters": clusters,
        "landmarks": portrayed if len(clusters) <= NAMED else _apart(portrayed),
        "named": len(clusters) <= NAMED,
        "mistakes": mistakes,
        "mistaken": int((rates > 0).sum()),
        "suspects": suspects[:SUSPECTS],
        "suspected": len(suspects),
        "thumbnails": thumbnails(pool.images, shown, model.domain, replace(workers, progress=None)),
        "kernels": [(one, kernel_picture(one.kernel)) for one in model.filters[:FILTERS]],
        **_confusions(evaluation.confusion),
    }


def _clusters(rows: np.ndarray, codes: np.ndarray, erred: np.ndarray) -> list[Cluster]:
    shown, places = likeness.flatten(rows, codes)
    clusters = []
    for code, own in enumerate(members(codes[shown])):
        centre = own[np.linalg.norm(places[own, None] - places[own], axis=2).sum(1).argmin()]
        points = [(shown[at], *places[at].tolist(), erred[shown[at]]) for at in own]
        near = own[(np.abs(places[own] - places[centre]) < (0.03, 0.1)).all(1)]
        crest = [float(places[centre, 0]), float(places[near, 1].min())]
        clusters.append(Cluster(code, int(shown[centre]), crest, points))
    return clusters


def _apart(clusters: list[Cluster]) -> list[Cluster]:
    """Those whose portraits cover no earlier one."""
    kept: list[Cluster] = []
    for one in clusters:
        if all((np.abs(np.subtract(one.crest, other.crest)) > ROOM).any() for other in kept):
            kept.append(one)
    return kept


def _confusions(counts: np.ndarray) -> dict[str, Any]:
    """The fullest cells as (truth, guess, count, share), and the worst off its diagonal."""
    truth, guess = counts.nonzero()
    filled = counts[truth, guess]
    columns = truth, guess, filled, filled / counts.sum(1)[truth]
    cells = sorted(zip(*(own.tolist() for own in columns), strict=True), key=lambda c: -c[2])
    return {
        "cells": cells[:CELLS],
        "faint_cells": len(cells[CELLS:]),
        "pairs": [cell for cell in cells if cell[0] != cell[1]][:PAIRS],
    }
