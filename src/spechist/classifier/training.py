"""Images and labels to a fitted classifier, afresh or on top of one that exists."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from ..base.prediction import checked_labels
from ..engine import resample
from ..errors import InputError
from ..features.extractor import Describer, Family
from ..features.views import WINDOW_SIDE, movements
from ..images import Batch, Collection, Workers, luminance, survey
from ..images.threads import serial_blas, spread
from ..learning.ridge import MAX_LANDMARKS
from ..learning.whitening import Metric, project
from .cues import Cue, cues_for
from .expert import families_of
from .intake import Intake
from .learning import Candidate, convene, framing, projected, remembered
from .local.fitting import extend_local, learn_local
from .local.model import LocalModel
from .memory import Memory
from .model import Recogniser

#: Up to this many examples are remembered whole. More are kept only in each cue's main axes.
MAX_REMEMBERED = MAX_LANDMARKS
#: Views are made of this many examples, or of fewer that hold this many pixels.
MOST_SOURCES, LEAST_SOURCES, SOURCE_PIXELS = 64, 8, 1 << 22
THUMBNAIL_SIDE = 96


def train(
    images: Collection,
    labels: ArrayLike,
    workers: Workers,
    *,
    rotation_invariant: bool = False,
    keep_images: bool = False,
) -> Recogniser:
    """Learn a classifier. The result depends on neither the images' order nor the threads."""
    labels = checked_labels(labels, len(images))
    surveyed = survey(images, workers)
    describer = Describer.suited_to(surveyed.domain, rotation_invariant)
    intake = Intake.of(None, images, labels, surveyed, workers)
    with serial_blas(scipy=True):
        local = learn_local(
            images, intake.new_codes, surveyed, intake.quiet, rotation_invariant=rotation_invariant
        )
        return _learn(intake, describer, local, THUMBNAIL_SIDE if keep_images else 0)


def extend(
    model: Recogniser, images: Collection, labels: ArrayLike, workers: Workers
) -> Recogniser:
    """The classifier that has also seen these images, of old classes or new."""
    labels = checked_labels(labels, len(images))
    if (labels.dtype.kind == "U") != (model.classes.dtype.kind == "U"):
        raise InputError(f"the label {labels[0]} is not of the same type as {model.classes[0]}")
    surveyed = survey(images, workers, model.domain)
    intake = Intake.of(model, images, labels, surveyed, workers)
    renumbering = np.searchsorted(intake.classes, model.classes)
    with serial_blas(scipy=True):
        local = extend_local(
            model.local, images, intake.new_codes, renumbering, surveyed, intake.quiet
        )
        return _learn(intake, model.describer, local, model.examples.thumbnails.shape[1])


def _learn(intake: Intake, describer: Describer, local: LocalModel, side: int) -> Recogniser:
    examples, old = intake.examples, intake.old
    memory: Memory | None = None
    if old and old.memory is None:
        framed, candidates = old.framing, _still_projected(intake, old)
    else:
        memory = _remember(intake, describer)
        framed, candidates = framing(describer, memory), remembered(describer, memory)
        if len(examples) > MAX_REMEMBERED:
            candidates = _newly_projected(intake, describer, memory, candidates)
            memory = None
    if side:
        examples = replace(examples, thumbnails=_thumbnails(intake, describer, side))
    panel = convene(candidates, examples.codes, framed, intake.workers.threads)
    specimens = _specimens(intake, describer, families_of(panel.experts), needed=memory is None)
    return Recogniser(
        intake.classes, intake.domain, describer, *panel, framed, examples, memory, specimens, local
    )


def _specimens(
    intake: Intake, describer: Describer, families: tuple[Family, ...], *, needed: bool
) -> np.ndarray:
    if not needed:
        return np.empty((0, sum(map(describer.width, families))), np.float16)
    first = np.unique(intake.examples.codes, return_index=True)[1]
    return np.hstack(_features(replace(intake, workers=intake.quiet), describer, families, first))


def _remember(intake: Intake, describer: Describer) -> Memory:
    """The features of the first examples, and how views move those of the very first."""
    first = np.arange(min(len(intake.examples), MAX_REMEMBERED))
    area = min(math.prod(intake.domain.shape), WINDOW_SIDE**2)
    count = min(max(SOURCE_PIXELS // area, LEAST_SOURCES), MOST_SOURCES)
    viewed = _old_sources(intake.old) if intake.old else {}
    origins = intake.origins[first]
    sources = first[(origins >= 0) | np.isin(origins, list(viewed))][:count]
    moved = intake.gather(
        sources,
        lambda old, index: [own[viewed[index]] for own in old.memory.movements],
        partial(movements, describer),
        intake.quiet,
    )
    return Memory(_features(intake, describer, describer.families, first), moved, sources)


def _old_sources(old: Recogniser) -> dict[int, int]:
    """Each source's place in the memory, by its origin."""
    sources = old.memory.sources.tolist() if old.memory else []
    return {source - len(old.examples): place for place, source in enumerate(sources)}


def _features(
    intake: Intake, describer: Describer, families: Sequence[Family], indices: np.ndarray
) -> tuple[np.ndarray, ...]:
    return intake.gather(
        indices,
        lambda old, index: old.features_like(index, families),
        partial(_family_rows, describer, families),
        intake.workers,
    )


def _family_rows(
    describer: Describer, families: Sequence[Family], batch: Batch, threads: int
) -> list[tuple[np.ndarray, ...]]:
    rows = [describer.rows([one], batch, threads).astype(np.float16) for one in families]
    return list(zip(*rows, strict=True))


def _newly_projected(
    intake: Intake, describer: Describer, memory: Memory, candidates: list[Candidate]
) -> list[Candidate]:
    """Find each cue's main axes on the remembered examples, and stream the rest through them."""
    threads, families = intake.workers.threads, describer.families
    cues = [one.cue for one in candidates]
    first = np.arange(MAX_REMEMBERED)
    projections = spread(lambda one: project(*one.space(first)), candidates, threads)
    features = dict(zip(families, memory.features, strict=True))
    blocks = [_embedded(cues, projections, features, threads)]
    for block in _blocks(np.arange(MAX_REMEMBERED, len(intake.examples))):
        features = dict(zip(families, _features(intake, describer, families, block), strict=True))
        blocks.append(_embedded(cues, projections, features, threads))
    embedded = map(np.concatenate, zip(*blocks, strict=True))
    return list(map(projected, cues, projections, embedded))


def _still_projected(intake: Intake, old: Recogniser) -> list[Candidate]:
    """The old experts' spaces, with the new images in them."""
    by_name = {cue.name: cue for cue in cues_for(old.describer)}
    cues, families = [by_name[one.name] for one in old.experts], old.families
    projections = [one.metric for one in old.experts]
    blocks = [[one.embedded for one in old.experts]]
    new = np.flatnonzero(intake.origins >= 0)
    for block in _blocks(new):
        rows = _features(intake, old.describer, families, block)
        features = dict(zip(families, rows, strict=True))
        blocks.append(_embedded(cues, projections, features, intake.workers.threads))
    places = intake.origins + len(old.examples)
    places[new] = len(old.examples) + np.arange(len(new))
    embedded = (np.concatenate(parts)[places] for parts in zip(*blocks, strict=True))
    return list(map(projected, cues, projections, embedded))


def _blocks(indices: np.ndarray) -> list[np.ndarray]:
    return [indices[i : i + MAX_REMEMBERED] for i in range(0, len(indices), MAX_REMEMBERED)]


def _embedded(
    cues: list[Cue], metrics: Sequence[Metric], features: dict[Family, np.ndarray], threads: int
) -> list[np.ndarray]:
    pairs = list(zip(cues, metrics, strict=True))
    return spread(lambda pair: pair[1].embed(features[pair[0].family]).astype("f2"), pairs, threads)


def _thumbnails(intake: Intake, describer: Describer, side: int) -> np.ndarray:
    return intake.gather(
        np.arange(len(intake.examples)),
        lambda old, index: [old.examples.thumbnails[index]],
        partial(_shrunk, describer.white, side),
        intake.quiet,
    )[0]


def _shrunk(white: float, side: int, batch: Batch, threads: int) -> list[list[np.ndarray]]:
    pixels = batch.pixels if batch.pixels.shape[1] == 3 else luminance(batch.pixels)[:, None]
    small = np.clip(resample(pixels, (side, side)) / white, 0, 1).transpose(0, 2, 3, 1)
    return [[one] for one in np.round(255 * small).astype(np.uint8)]
