"""Good parts, and perhaps bad ones, to an inspector, afresh or on top of one that exists."""

import math
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..features.dense import Tails
from ..images import Batch, Collection, Image, Survey, Workers, luminance, map_batches, survey
from ..images.collection import load_mask
from ..images.copies import samples_of
from ..images.threads import serial_blas
from ..learning.calibration import ranks_in_class
from .alignment import detail, learn_alignment
from .detector import Sample
from .learning import FOLDS, learn_detector
from .model import Framing, InspectorModel, Parts
from .results import past_threshold
from .sampling import GoodSampler, Sampled, bad_samples
from .threshold import threshold

#: The coarsest detector sees images at about this side. Those under `SMALL` are doubled.
SIDE, SMALL = 448, 160
#: Alignment is learnt from this many parts, and the threshold from at most this many more than
#: are kept.
ALIGNED, SCORED = 24, 2000
#: Bad parts share this many altered copies, and each gets between these two numbers of them.
BAD_COPIES, BAD_COPIES_EACH = 48, (2, 8)
#: Between these numbers of good parts are kept: as many as hold this many pixels.
KEPT, KEPT_PIXELS = (8, 64), 64 << 20
#: A light model keeps about this many windows, and never more than the second number, of this side.
WINDOWS, MOST_WINDOWS, WINDOW_SIDE = 48, 512, 128


class Effort(NamedTuple):
    copied_pixels: int  # in all the altered copies of good parts
    copies: int  # at most
    steps: int  # of each perceptron


#: A light model only draws the anomaly map of a classifier of several classes.
FULL, LIGHT = Effort(10 << 20, 256, 600), Effort(1 << 20, 48, 200)


def train(
    images: Collection,
    workers: Workers,
    *,
    false_rejects: float = 0.05,
    region: Image | None = None,
    keep_images: bool = False,
    rotation_invariant: bool = False,
    surveyed: Survey | None = None,
    classes: np.ndarray | None = None,
) -> InspectorModel:
    """Learn what good parts look like. The result depends on neither their order nor the threads.

    With each image's class in ``classes``, it is a light model that keeps some of every class.
    """
    if not 0 < false_rejects < 1:
        raise InputError(f"the share of false rejects lies between 0 and 1, not {false_rejects}")
    kept = None if region is None else load_mask(region, "the region")
    if kept is not None and not kept.any():
        raise InputError("the region holds no pixel; it is judged where its mask is above zero")
    surveyed = surveyed or survey(images, workers)
    framing = Framing(surveyed.domain, Tails(any_angle=rotation_invariant), kept, None)
    with serial_blas():
        if classes is None:
            framing = _with_alignment(framing, images, surveyed, workers)
        octaves = _octaves(framing.domain.shape, light=classes is not None)
        samples: Any = {octave: ([], []) for octave in octaves}
        none = _parts(images, surveyed).subset([])
        start = _Material(framing, none, samples, false_rejects, classes is not None)
        return _with_good(start, images, surveyed, classes, keep_images, workers)


@serial_blas()
def add_good(
    model: InspectorModel,
    images: Collection,
    workers: Workers,
    surveyed: Survey | None = None,
    classes: np.ndarray | None = None,
) -> InspectorModel:
    """The inspector that has also seen these good parts."""
    surveyed = surveyed or survey(images, workers, model.domain)
    _check_unseen(images, surveyed.digests, model.bad_digests, "bad")
    if np.isin(surveyed.digests, model.parts.digests).all():
        return model
    keep_images = bool(model.parts.pictures)
    return _with_good(_Material.of(model), images, surveyed, classes, keep_images, workers)


@serial_blas()
def add_bad(model: InspectorModel, marked: Collection, workers: Workers) -> InspectorModel:
    """The inspector that has also seen these bad parts, whose masks mark their defects."""
    images = replace(marked, masks=[None] * len(marked))
    digests = survey(images, workers, model.domain).digests
    _check_unseen(images, digests, model.parts.digests, "good")
    material, fresh = _Material.of(model), np.unique(digests, return_index=True)[1]
    fresh = fresh[~np.isin(digests[fresh], model.bad_digests)]
    known = np.append(model.bad_digests, digests[fresh])
    copies = int(np.clip(BAD_COPIES // len(known), *BAD_COPIES_EACH))
    for index in fresh:
        describe = partial(bad_samples, model, marked.masks[index], copies)
        [samples] = map_batches(describe, images.subset([index]), model.domain, workers)
        for (_, bad), sample in zip(material.samples.values(), samples, strict=True):
            bad.append(sample)
    return material._replace(bad_digests=known).learn(workers.threads)


class _Material(NamedTuple):
    """All that a model is learnt from. But for the samples, these are the model's own fields."""

    framing: Framing
    parts: Parts
    samples: dict[int, tuple[list[Sample], list[Sample]]]  # good and bad, by octave
    false_rejects: float
    light: bool
    scores: np.ndarray = np.empty(0)
    other_scores: np.ndarray = np.empty(0)
    bad_digests: np.ndarray = np.empty(0, np.uint64)

    @staticmethod
    def of(model: InspectorModel) -> _Material:
        samples = {one.octave: (list(one.good), list(one.bad)) for one in model.detectors}
        shared = {name: getattr(model, name) for name in _Material._fields if name != "samples"}
        return _Material(samples=samples, **shared)

    def learn(self, threads: int) -> InspectorModel:
        groups, steps = self.parts.groups, (LIGHT if self.light else FULL).steps
        held_out = groups if groups.any() else np.arange(len(groups))
        learnt = [
            learn_detector(octave, good, held_out, bad, steps, threads)
            for octave, (good, bad) in self.samples.items()
        ]
        detectors, highest = zip(*learnt, strict=True)
        scores = np.bincount(groups, np.max(highest, 0)) / np.bincount(groups)
        shared: dict[str, Any] = self._replace(scores=scores)._asdict()
        del shared["samples"]
        limit = threshold(np.append(scores, self.other_scores), self.false_rejects)
        return InspectorModel(detectors=detectors, threshold=limit, **shared)


def _with_good(
    material: _Material,
    images: Collection,
    surveyed: Survey,
    classes: np.ndarray | None,
    keep_images: bool,
    workers: Workers,
) -> InspectorModel:
    """Keep as many parts as there is room for, and let the others set the threshold too."""
    old, offered = material.parts, _parts(images, surveyed)
    order = _in_turn(surveyed.digests, surveyed.groups if classes is None else classes)
    order = order[~np.isin(surveyed.digests[order], old.digests)]
    if material.light and classes is not None:
        room, (new, added) = MOST_WINDOWS, _windows(offered, order, classes, not len(old.names))
    else:
        room = int(np.clip(KEPT_PIXELS // math.prod(surveyed.domain.shape), *KEPT))
        new = order[: max(room - len(old.names), room // 2)]
        if not len(old.names) and not offered.subset(new).groups.any():
            new = np.resize(new, max(FOLDS, len(new)))  # altered copies stand in for other parts
        added = offered.subset(new)
    # The old parts that make room are those that the rest predict best.
    stay = np.sort(np.argsort(-material.scores[old.groups], kind="stable")[: room - len(new)])
    described = _described(material, images, new, len(stay) + len(new), keep_images, workers)
    pictures = tuple(one.picture for one in described if one.picture is not None)
    gone = np.setdiff1d(old.groups, old.groups[stay])
    model = material._replace(
        parts=old.subset(stay).joined(replace(added, pictures=pictures)),
        samples={
            octave: ([good[i] for i in stay] + [one.samples[place] for one in described], bad)
            for place, (octave, (good, bad)) in enumerate(material.samples.items())
        },
        other_scores=np.append(material.other_scores, material.scores[gone]),
    ).learn(workers.threads)
    if classes is not None or len(new) >= len(order):
        return model
    groups, others = offered.groups, order[len(new) :]
    others = others[(ranks_in_class(groups[others]) == 0) & ~np.isin(groups[others], groups[new])]
    results = model.inspect(images.subset(others[:SCORED]), workers)
    scores = past_threshold(np.array([one.score for one in results])) + model.threshold
    scores = np.append(model.other_scores, scores)
    limit = threshold(np.append(model.scores, scores), model.false_rejects)
    return replace(model, other_scores=scores, threshold=limit)


def _windows(
    offered: Parts, order: np.ndarray, classes: np.ndarray, afresh: bool
) -> tuple[np.ndarray, Parts]:
    """The images that a light model takes windows of, with each class in several folds."""
    kinds = classes[order]
    members = [order[kinds == kind] for kind in np.unique(kinds)[: MOST_WINDOWS // 2]]
    count = max(2, WINDOWS // len(members) if afresh else FOLDS)
    count = min(count, MOST_WINDOWS // len(members))
    new = np.concatenate([np.resize(own, count) for own in members])
    folds, turns = (np.arange(len(new)) % FOLDS).astype("u8"), ranks_in_class(new).astype("u8")
    by_turn = np.argsort(turns, kind="stable")
    parts = offered.subset(new)
    apart = Parts(parts.names, parts.digests + turns, 0 * parts.fingerprints, folds, ())
    return new[by_turn], apart.subset(by_turn)


def _described(
    material: _Material,
    images: Collection,
    new: np.ndarray,
    total: int,
    keep_images: bool,
    workers: Workers,
) -> list[Sampled]:
    """An image that comes again in ``new`` does so after all the others have had their turn."""
    effort, side = (LIGHT, WINDOW_SIDE) if material.light else (FULL, None)
    shares = effort.copied_pixels / total, effort.copies / total
    sampler = GoodSampler(material.framing, list(material.samples), *shares, keep_images, side)
    described, turns, domain = [], ranks_in_class(new), material.framing.domain
    for turn in range(turns.max() + 1):
        chosen = images.subset(new[turns == turn])
        described += map_batches(replace(sampler, turn=turn), chosen, domain, workers)
    return described


def _with_alignment(
    framing: Framing, images: Collection, surveyed: Survey, workers: Workers
) -> Framing:
    order = _in_turn(surveyed.digests, surveyed.groups)
    some = images.subset(order[: min(ALIGNED, surveyed.groups.max() + 1)])
    quiet, domain = replace(workers, progress=None), framing.domain
    details = map_batches(partial(_details, framing), some, domain, quiet)
    alignment = learn_alignment(details, domain.shape, framing.tails.any_angle)
    return replace(framing, alignment=alignment)


def _details(framing: Framing, batch: Batch, threads: int) -> list[np.ndarray]:
    parts = (framing.masked(batch, index) for index in range(len(batch.pixels)))
    return [detail(luminance(part.pixels[None])[0], framing.domain.shape) for part in parts]


def _parts(images: Collection, surveyed: Survey) -> Parts:
    samples = samples_of(images.groups, surveyed.digests)
    return Parts(np.array(images.names), surveyed.digests, surveyed.fingerprints, samples, ())


def _in_turn(digests: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Each distinct image once, in an order of their content that takes one of each group first."""
    order = np.unique(digests, return_index=True)[1]
    return order[np.argsort(ranks_in_class(groups[order]), kind="stable")]


def _octaves(shape: tuple[int, int], *, light: bool) -> list[int]:
    """Every other one, from about `SIDE` down to the image's own pixels. Strips go by width."""
    side = min(math.sqrt(math.prod(shape)), 2 * min(shape))
    if side < (SMALL / 2 if light else SMALL) and max(shape) < SIDE:
        return [-1]
    return [0] if light else sorted({0, *range(round(math.log2(side / SIDE)), 0, -2)})


def _check_unseen(images: Collection, digests: np.ndarray, known: np.ndarray, kind: str) -> None:
    if (clashes := np.isin(digests, known)).any():
        raise InputError(
            f"{images.names[int(clashes.argmax())]}: the model has it as a {kind} part"
        )
