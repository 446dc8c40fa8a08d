"""Images and labels to a fitted classifier, afresh or on top of one that exists."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.prediction import checked_labels
from ..errors import InputError
from ..features.extractor import Extractor, Family
from ..features.views import WINDOW_SIDE, Kinds, default_kinds, movements
from ..files.folders import some
from ..images import Batch, Collection, Survey, Workers, survey
from ..images.surveying import classes_in_colour
from ..images.threads import chunks, serial_blas, spread
from ..inspector import training as inspection
from ..inspector.model import InspectorModel
from ..learning.ridge import MAX_LANDMARKS
from ..learning.whitening import Metric, project
from .cues import Cue, cues_for
from .examples import MemoryBank, Shelved, packed
from .experts import (
    Candidate,
    Mixture,
    families_of,
    fit_experts,
    framing,
    held_out_recall,
    projected,
    remembered,
)
from .local.fitting import extend_local, learn_local
from .local.model import LocalModel
from .model import ClassifierModel
from .training_set import Features, TrainingSet

#: Up to this many examples are remembered whole. More are kept only in each cue's main axes.
MAX_REMEMBERED = MAX_LANDMARKS
#: Views are made of this many examples a class, within these bounds on their number,
SOURCES_A_CLASS, SOURCE_RANGE = 2.5, (16, 64)
#: and of fewer, down to half the lower bound, where they would hold more pixels than this.
SOURCE_PIXELS = 1 << 22
THUMBNAIL_SIDE = 96
#: A model that has forgotten its examples' features takes new classes only if it recognises this
#: share of their held-out images. Training afresh could then gain little.
LEAST_RECALL = 0.95

type Spaces = Sequence[tuple[Cue, Metric]]


def train(
    images: Collection,
    labels: ArrayLike,
    workers: Workers,
    *,
    rotation_invariant: bool = False,
    keep_images: bool = False,
) -> ClassifierModel:
    """Learn a classifier. The result depends on neither the images' order nor the threads."""
    labels = checked_labels(labels, len(images))
    surveyed = survey(images, workers, labels=labels)
    extractor = Extractor.suited_to(surveyed.domain, rotation_invariant)
    data = TrainingSet.of(None, extractor, images, labels, surveyed, workers)
    with serial_blas(scipy=True):
        local = learn_local(
            images, data.new_codes, surveyed, data.quiet, rotation_invariant=rotation_invariant
        )
        several = len(data.classes) > 1
        inspector = inspection.train(
            images,
            data.quiet,
            keep_images=keep_images and not several,
            rotation_invariant=rotation_invariant,
            surveyed=surveyed,
            classes=data.new_codes if several else None,
        )
        return _learn(data, local, inspector, THUMBNAIL_SIDE if keep_images else 0)


def extend(
    model: ClassifierModel, images: Collection, labels: ArrayLike, workers: Workers
) -> ClassifierModel:
    """The classifier that has also seen these images, of old classes or new.

    Images that it has seen already are passed over.
    """
    labels = checked_labels(labels, len(images))
    if (labels.dtype.kind == "U") != (model.classes.dtype.kind == "U"):
        raise InputError(f"the label {labels[0]} is not of the same type as {model.classes[0]}")
    surveyed = survey(images, workers, model.domain)
    _check_colour(model, surveyed, labels)
    data = TrainingSet.of(model, model.extractor, images, labels, surveyed, workers)
    new = data.origins[data.origins >= 0]
    if not len(new):
        return model
    images, codes, surveyed = images.subset(new), data.new_codes[new], surveyed.subset(new)
    renumbering = np.searchsorted(data.classes, model.classes)
    with serial_blas(scipy=True):
        local = extend_local(model.local, images, codes, renumbering, surveyed, data.quiet)
        inspector = model.inspector and inspection.add_good(
            model.inspector, images, data.quiet, surveyed, codes if len(data.classes) > 1 else None
        )
        return _learn(data, local, inspector, model.examples.thumbnails.shape[1])


def _check_colour(model: ClassifierModel, surveyed: Survey, labels: np.ndarray) -> None:
    lost = np.setdiff1d(classes_in_colour(surveyed.coloured, labels), model.classes)
    if model.domain.bands == 1 and len(lost):
        raise InputError(
            f"{some(lost)}: in colour, which a model of grey images cannot learn; train afresh on "
            "all the images, or convert these to grey"
        )


def _learn(
    data: TrainingSet, local: LocalModel, inspector: InspectorModel | None, side: int
) -> ClassifierModel:
    examples, old, extractor = data.examples, data.old, data.extractor
    cues = old.cues if old else cues_for(extractor)
    memory: MemoryBank | None = None
    if old and old.memory is None:
        framed, candidates = (old.framing, old.isolation), _still_projected(data, old)
    else:
        memory = _remember(data)
        framed = framing(extractor, memory)
        candidates = remembered(extractor, cues, memory, examples.codes)
        if inspector and len(data.classes) == 1 and len(examples) <= MAX_REMEMBERED:
            # The inspector answers, so the narrowest cue will do, and the others are shelved.
            candidates = [min(candidates, key=lambda one: extractor.width(one.cue.family))]
        if len(examples) > MAX_REMEMBERED:
            candidates = _newly_projected(data, memory, candidates)
            memory = None
    if side:
        examples = replace(examples, thumbnails=data.thumbnails(side))
    groups = examples.groups()
    mixture = fit_experts(candidates, examples.codes, groups, framed, data.workers.threads)
    if old and old.memory is None:
        _check_new_classes(data, old, mixture, groups)
    specimens = _specimens(data, families_of(mixture.experts), needed=memory is None)
    if memory:
        memory = _shelving(extractor, memory, families_of(mixture.experts))
    described = data.classes, data.domain, extractor, cues
    return ClassifierModel(
        *described, *mixture, *framed, examples, memory, specimens, local, inspector
    )


def _shelving(extractor: Extractor, memory: MemoryBank, used: Sequence[Family]) -> MemoryBank:
    features = zip(extractor.families, memory.features, strict=True)
    kept = tuple(own if family in used else Shelved.of(own[:]) for family, own in features)
    return replace(memory, features=kept)


def _check_new_classes(
    data: TrainingSet, old: ClassifierModel, mixture: Mixture, groups: np.ndarray
) -> None:
    """The cues and axes that the old classes did not need are gone, and new ones may need them."""
    new = np.flatnonzero(~np.isin(data.classes, old.classes))
    recall = held_out_recall(mixture, data.examples.codes, groups, new, data.workers.threads)
    if len(new) and recall.mean() < LEAST_RECALL:
        raise InputError(
            f"{some(data.classes[new[recall < LEAST_RECALL]])}: a model of over "
            f"{MAX_REMEMBERED:,} images keeps only what tells its own classes apart, and that "
            f"recognises {recall.mean():.0%} of the new ones' images; retrain on all the images"
        )


def _specimens(data: TrainingSet, families: tuple[Family, ...], *, needed: bool) -> np.ndarray:
    if not needed:
        return np.empty((0, sum(map(data.extractor.width, families))), np.float16)
    first = np.unique(data.examples.codes, return_index=True)[1]
    return np.hstack([*replace(data, workers=data.quiet).features(families, first).values()])


def _remember(data: TrainingSet) -> MemoryBank:
    """The features of the first examples, and how views move those of the very first."""
    first = np.arange(min(len(data.examples), MAX_REMEMBERED))
    area = min(math.prod(data.domain.shape), WINDOW_SIDE**2)
    wanted = int(np.clip(SOURCES_A_CLASS * len(data.classes), *SOURCE_RANGE))
    if len(data.classes) == 1:  # the inspector answers, and these only serve classes to come
        wanted = 1
    count = min(max(SOURCE_PIXELS // area, SOURCE_RANGE[0] // 2), wanted)
    kinds = data.old.memory.views if data.old and data.old.memory else default_kinds(data.extractor)
    whole = bool(data.old and data.old.memory and data.old.memory.movements[0].dtype == "f2")
    viewed = _old_sources(data.old) if data.old else {}
    origins = data.origins[first]
    sources = first[(origins >= 0) | np.isin(origins, list(viewed))][:count]
    moved = data.gather(
        sources,
        lambda old, index: [own[viewed[index]] for own in old.memory.movements],
        partial(_movements, data.extractor, kinds, whole),
        data.quiet,
    )
    features = data.features(data.extractor.families, first)
    return MemoryBank(tuple(features.values()), moved, sources, kinds)


def _movements(
    extractor: Extractor, kinds: Kinds, whole: bool, batch: Batch, threads: int
) -> list[list[np.ndarray]]:
    moved = movements(extractor, kinds, batch, threads)
    return moved if whole else [list(map(packed, own)) for own in moved]


def _old_sources(old: ClassifierModel) -> dict[int, int]:
    """Each source's place in the memory, by its origin."""
    sources = old.memory.sources.tolist() if old.memory else []
    return {source - len(old.examples): place for place, source in enumerate(sources)}


def _newly_projected(
    data: TrainingSet, memory: MemoryBank, candidates: list[Candidate]
) -> list[Candidate]:
    """Find each cue's main axes on the remembered examples, and stream the rest through them."""
    first, rest = np.split(np.arange(len(data.examples)), [MAX_REMEMBERED])
    candidates = [one for one in candidates if not one.cue.span]
    metrics = spread(lambda one: project(*one.space(first)), candidates, data.workers.threads)
    spaces = [(one.cue, metric) for one, metric in zip(candidates, metrics, strict=True)]
    features = dict(zip(data.extractor.families, (own[:] for own in memory.features), strict=True))
    return _streamed(data, spaces, _embedded(data, spaces, features), rest, ...)


def _still_projected(data: TrainingSet, old: ClassifierModel) -> list[Candidate]:
    """The old experts' spaces, with the new images in them."""
    new, places = np.flatnonzero(data.origins >= 0), data.origins + len(old.examples)
    places[new] = len(old.examples) + np.arange(len(new))
    spaces = [(one.cue, one.metric) for one in old.experts]
    return _streamed(data, spaces, [one.embedded for one in old.experts], new, places)


def _streamed(
    data: TrainingSet, spaces: Spaces, known: list[np.ndarray], rest: np.ndarray, order: Any
) -> list[Candidate]:
    families = list(dict.fromkeys(cue.family for cue, _ in spaces))
    blocks = [
        _embedded(data, spaces, data.features(families, own))
        for own in chunks(rest, MAX_REMEMBERED)
    ]
    return [
        projected(cue, metric, np.concatenate(parts)[order])
        for (cue, metric), *parts in zip(spaces, known, *blocks, strict=True)
    ]


def _embedded(data: TrainingSet, spaces: Spaces, features: Features) -> list[np.ndarray]:
    return spread(
        lambda pair: pair[1].embed(features[pair[0].family]).astype("f2"),
        spaces,
        data.workers.threads,
    )
