"""The page of an inspector's evaluation: scores, the ROC curve, and its worst mistakes."""

import os
from functools import partial
from typing import Any

import numpy as np

from ..engine import resample
from ..evaluation.inspection import InspectionEvaluation
from ..images import Batch, Workers, map_batches
from ..images.collection import load_mask
from ..inspector.cells import dilated
from ..inspector.model import InspectorModel
from ..inspector.overlay import overlay
from .html import write_page
from .pictures import address

#: The most of each kind of mistake that the page shows, and their pictures' longer side.
SHOWN, SIDE = 8, 512
BINS = 40
TRUTH = 40, 220, 255


def write_inspection_report(
    evaluation: InspectionEvaluation, title: str, path: str | os.PathLike[str], workers: Workers
) -> None:
    """The charts hold every trial, and the pictures the first."""
    scores, is_bad = evaluation.scores[0], evaluation.is_bad
    order = np.argsort(scores, kind="stable")
    galleries = {
        "escapes": order[(is_bad & (scores <= 1))[order]],
        "false_rejects": order[(~is_bad & (scores > 1))[order]][::-1],
        "caught": order[(is_bad & (scores > 1))[order]][::-1],
    }
    shown = {name: own[:SHOWN] for name, own in galleries.items()}
    shown["caught"] = galleries["caught"][:: -(-len(galleries["caught"]) // SHOWN) or 1]
    good, bad = evaluation.scores[:, ~is_bad].ravel(), evaluation.scores[:, is_bad].ravel()
    write_page(
        "inspection.html",
        path,
        title=title,
        evaluation=evaluation,
        figures=evaluation.figures(),
        counts={name: len(own) for name, own in galleries.items()},
        galleries={
            name: [_card(evaluation, i, workers) for i in own] for name, own in shown.items()
        },
        roc=_roc(good, bad),
        **_histograms(good, bad),
    )


def _histograms(good: np.ndarray, bad: np.ndarray) -> dict[str, Any]:
    """Over a logarithmic axis from 0 to 1, with the threshold on an edge."""
    octaves = np.log2(np.append(good, bad) + 1e-30)
    low = int(np.clip(np.floor(octaves.min()), -4, -1))
    high = int(np.clip(np.ceil(octaves.max()), 1, 4))
    edges = np.linspace(low, high, (high - low) * (BINS // (high - low)) + 1)
    counts = [np.histogram(np.log2(own + 1e-30).clip(low, high), edges)[0] for own in (good, bad)]
    shares = np.array([own / own.sum() for own in counts])
    ticks = {f"{2.0**power:g}": (power - low) / (high - low) for power in range(low, high + 1)}
    return {"bars": (shares / shares.max()).tolist(), "ticks": ticks}


def _roc(good: np.ndarray, bad: np.ndarray) -> list[list[float]]:
    """The shares of good and bad parts rejected, as the threshold falls."""
    levels = np.unique(np.append(good, bad))
    levels = np.append(levels[:: -(-len(levels) // 1000)][::-1], -1)
    shares = [1 - np.searchsorted(np.sort(own), levels, "right") / len(own) for own in (good, bad)]
    return [[0, 0], *np.transpose(shares).tolist()]


def _card(evaluation: InspectionEvaluation, index: int, workers: Workers) -> dict[str, Any]:
    model, image = evaluation.model, evaluation.images.subset([index])
    draw = partial(_picture, model, evaluation.masks[index])
    [picture] = map_batches(draw, image, model.domain, workers)
    return {"name": image.names[0], "score": evaluation.scores[0, index], "picture": picture}


def _picture(model: InspectorModel, mask: Any, batch: Batch, threads: int) -> list[str]:
    [result] = model.judge(batch, threads)
    picture = overlay(batch.pixels[0], result.map, model.domain.peak, SIDE)
    if mask is not None:
        truth = dilated(resample(load_mask(mask, str(mask)), picture.shape[:2]) > 0)
        picture[dilated(dilated(truth)) & ~truth] = TRUTH
    return [address(picture, "jpeg", pil_kwargs={"quality": 82})]
