"""Training images to a `LocalModel`, and more of them into one that exists."""

import math
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product, zip_longest
from typing import NamedTuple

import numpy as np

from ...engine.windows import coverage, pool
from ...features.local import WINDOW, LocalHistograms, learn_histograms
from ...images import Batch, Collection, Domain, Survey, Workers, map_batches
from ...images.threads import chunks, spread
from .model import LocalModel, from_factor, to_factor

#: Knots come from at most this many patches.
KNOT_PATCHES = 32
#: Windows overlap, so every other one along each axis says nearly all.
STEP = 2
#: A class with this many windows has a covariance of its own, which sharpens the anomaly map.
ENOUGH_WINDOWS = 480
SIDE = 80
#: All classes together get about this many pixels, and patches; but each gets at least one.
SAMPLE_PIXELS, SAMPLE_PATCHES = 192 * SIDE * SIDE, 384
#: Patches of one size are filtered this many at a time.
GROUP = 8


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


def sample_patches(
    images: Collection, codes: np.ndarray, surveyed: Survey, workers: Workers, n_classes: int
) -> tuple[list[Batch], np.ndarray]:
    """Patches, each a batch of one, and their classes, in order."""
    area = math.prod(min(side, SIDE) for side in surveyed.domain.shape)
    quota = max(1, min(SAMPLE_PIXELS // area, SAMPLE_PATCHES) // n_classes)
    chosen = _choose_images(codes, surveyed.digests, quota)
    wanted = {code: -(-quota // len(own)) for code, own in chosen.items()}
    cut: dict[int, list[Batch]] = {}
    for count in set(wanted.values()):
        indices = [index for code in chosen if wanted[code] == count for index in chosen[code]]
        found = _cut_all(images.subset(indices), count, surveyed.domain, workers)
        cut.update(zip(indices, found, strict=True))
    taken = {code: in_turn([cut[index] for index in own])[:quota] for code, own in chosen.items()}
    patches = [patch for own in taken.values() for patch in own]
    return patches, np.repeat(list(taken), [len(own) for own in taken.values()])


def in_groups(patches: list[Batch]) -> list[list[int]]:
    """The patches' indices, in small groups of one size."""
    alike = defaultdict(list)
    for index, patch in enumerate(patches):
        alike[patch.pixels.shape].append(index)
    return [group for own in alike.values() for group in chunks(own, GROUP)]


def _crop(batch: Batch, index: int, top: int, left: int) -> Batch:
    """A copy of at most a square of one image."""
    window = slice(index, index + 1), ..., slice(top, top + SIDE), slice(left, left + SIDE)
    masks = None if batch.masks is None else batch.masks[window].copy()
    return Batch(batch.pixels[window].copy(), masks)


def _choose_images(codes: np.ndarray, digests: np.ndarray, quota: int) -> dict[int, list[int]]:
    """For each class in order, up to ``quota`` distinct images."""
    order = np.lexsort((digests, codes))
    chosen = {}
    for own in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        distinct = np.unique(digests[own], return_index=True)[1]
        chosen[int(codes[own[0]])] = own[distinct[:quota]].tolist()
    return chosen


def _cut_all(images: Collection, count: int, domain: Domain, workers: Workers) -> list[list[Batch]]:
    quiet = replace(workers, progress=None, on_error=None)
    return map_batches(partial(_cut, count), images, domain, quiet)


def _cut(count: int, batch: Batch, threads: int) -> list[list[Batch]]:
    """Up to ``count`` patches of each image, out of a grid that covers it."""
    corners = list(product(*map(_starts, batch.pixels.shape[2:])))
    patches = []
    for index, pixels in enumerate(batch.pixels):
        # Seeded by the pixels, so that different images lend different parts of themselves.
        random = np.random.default_rng(zlib.crc32(pixels[0, pixels.shape[1] // 2].tobytes()))
        order = random.permutation(corners)
        if batch.masks is not None:
            kept = np.array(
                [batch.masks[index, y : y + SIDE, x : x + SIDE].sum() for y, x in order]
            )
            order = order[kept >= kept.max() / 4]
        patches.append([_crop(batch, index, top, left) for top, left in order[:count]])
    return patches


def _starts(size: int) -> list[int]:
    return np.linspace(0, max(size - SIDE, 0), -(-size // SIDE)).astype(int).tolist()


def in_turn[Item](lists: list[list[Item]]) -> list[Item]:
    """The first of each list, then the second of each, and so on."""
    return [item for turn in zip_longest(*lists) for item in turn if item is not None]
