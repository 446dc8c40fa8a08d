"""Training images to a `LocalModel`, and more of them into one that exists."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ...engine.windows import coverage, pool
from ...features.local import WINDOW, LocalHistograms, learn_histograms
from ...images import Batch, Collection, Domain, Survey, Workers
from ...images.threads import spread
from .model import LocalModel, from_factor, to_factor
from .patches import in_groups, sample_patches

#: Knots come from at most this many patches.
KNOT_PATCHES = 32
#: Windows overlap, so every other one along each axis says nearly all.
STEP = 2
#: A class with this many windows has a covariance of its own, which sharpens the anomaly map.
ENOUGH_WINDOWS = 480


class Statistics(NamedTuple):
    """What a model holds, in a form that adds up."""

    prototypes: np.ndarray
    codes: np.ndarray
    counts: np.ndarray
    shared: np.ndarray  # covariances
    own: dict[int, np.ndarray]


def learn_local(
    images: Collection,
    codes: np.ndarray,
    surveyed: Survey,
    workers: Workers,
    *,
    rotation_invariant: bool = False,
) -> LocalModel:
    """Learn from a bounded sample of the images, whose ``codes`` number their classes from 0."""
    patches, owners = sample_patches(images, codes, surveyed, workers, int(codes.max()) + 1)
    some = patches[:: -(-len(patches) // KNOT_PATCHES)]
    histograms = learn_histograms(some, surveyed.domain.peak, workers.threads, rotation_invariant)
    size, none = histograms.n_features, np.empty(0, int)
    nothing = Statistics(np.empty((0, size)), none, none, np.zeros((size, size)), {})
    windows = _windows(histograms, patches, workers.threads)
    return _model(_added(nothing, windows, owners), histograms, surveyed.domain)


def extend_local(
    model: LocalModel,
    images: Collection,
    codes: np.ndarray,
    renumbering: np.ndarray,
    surveyed: Survey,
    workers: Workers,
) -> LocalModel:
    """Add images, of old classes or new. ``renumbering[old_code]`` is an old class's new code."""
    renumbering = np.asarray(renumbering, int)
    n_classes = int(max(codes.max(), renumbering.max())) + 1
    surveyed = replace(surveyed, domain=model.domain)
    patches, owners = sample_patches(images, codes, surveyed, workers, n_classes)
    own = zip(renumbering[model.own_codes].tolist(), model.own_factors, strict=True)
    old = Statistics(
        model.prototypes,
        renumbering[model.codes],
        model.counts,
        from_factor(model.shared_factor),
        {code: from_factor(factor) for code, factor in own},
    )
    windows = _windows(model.histograms, patches, workers.threads)
    return _model(_added(old, windows, owners), model.histograms, model.domain)


def _windows(histograms: LocalHistograms, patches: list[Batch], threads: int) -> list[np.ndarray]:
    """For each patch, features x the windows whose middle its mask covers best."""

    def describe(group: list[int]) -> dict[int, np.ndarray]:
        pixels = np.concatenate([patches[index].pixels for index in group])
        pooled = pool(histograms.cells(pixels), WINDOW)
        return {i: _unmasked(own, patches[i].masks) for i, own in zip(group, pooled, strict=True)}

    described: dict[int, np.ndarray] = {}
    for part in spread(describe, in_groups(patches), threads):
        described |= part
    return [described[index] for index in range(len(patches))]


def _unmasked(windows: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
    if masks is None or masks.all():
        return windows[:, ::STEP, ::STEP].reshape(len(windows), -1)
    covered = pool(coverage(masks[0]), WINDOW)
    return windows[:, covered >= 0.95 * covered.max()][:, :: STEP * STEP]


def _added(old: Statistics, windows: list[np.ndarray], owners: np.ndarray) -> Statistics:
    """With a prototype more for each patch's windows."""
    prototypes = np.vstack([old.prototypes, [own.mean(1, dtype=float) for own in windows]])
    codes = np.append(old.codes, owners)
    counts = np.append(old.counts, [own.shape[1] for own in windows])
    total, own = old.shared * old.counts.sum(), dict(old.own)
    for code in np.unique(owners).tolist():
        members = codes == code
        mean = np.average(prototypes[members], 0, counts[members])
        offsets = np.hstack([windows[i] for i in np.flatnonzero(owners == code)]) - mean[:, None]
        scatter = offsets @ offsets.T
        total += scatter
        if (count := counts[members].sum()) >= ENOUGH_WINDOWS:
            before = old.own.get(code, old.shared) * (count - offsets.shape[1])
            own[code] = (before + scatter) / count
    return Statistics(prototypes, codes, counts, total / counts.sum(), own)


def _model(known: Statistics, histograms: LocalHistograms, domain: Domain) -> LocalModel:
    order, shared = np.argsort(known.codes, kind="stable"), to_factor(known.shared)
    own_codes = sorted(known.own)
    own = [to_factor(known.own[code]) for code in own_codes]
    return LocalModel(
        histograms,
        domain,
        known.prototypes[order].astype(np.float16),
        known.codes[order].astype(np.int32),
        known.counts[order].astype(np.int32),
        shared,
        np.array(own, np.float16).reshape(len(own), len(shared)),
        np.array(own_codes, np.int32),
    )
