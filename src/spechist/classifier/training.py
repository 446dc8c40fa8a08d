"""Images and labels to a fitted classifier, afresh or on top of one that exists."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..base.prediction import checked_labels
from ..engine import resample
from ..errors import InputError
from ..features.extractor import Extractor, Family
from ..features.views import WINDOW_SIDE, default_kinds, movements
from ..images import Batch, Collection, Domain, Survey, Workers, luminance, map_batches, survey
from ..images.threads import serial_blas, spread
from ..learning.ridge import MAX_LANDMARKS
from ..learning.whitening import Metric, project
from .cues import Cue, cues_for
from .examples import Examples, MemoryBank, arrange
from .experts import Candidate, families_of, fit_experts, framing, projected, remembered
from .local.fitting import extend_local, learn_local
from .local.model import LocalModel
from .model import ClassifierModel

#: Up to this many examples are remembered whole. More are kept only in each cue's main axes.
MAX_REMEMBERED = MAX_LANDMARKS
#: Views are made of this many examples, or of fewer that hold this many pixels.
MOST_SOURCES, LEAST_SOURCES, SOURCE_PIXELS = 64, 8, 1 << 22
THUMBNAIL_SIDE = 96
#: Past this many classes, held-out scores and confusion tables would take gigabytes.
MAX_CLASSES = 4000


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
    surveyed = survey(images, workers)
    extractor = Extractor.suited_to(surveyed.domain, rotation_invariant)
    data = TrainingSet.of(None, images, labels, surveyed, workers)
    with serial_blas(scipy=True):
        local = learn_local(
            images, data.new_codes, surveyed, data.quiet, rotation_invariant=rotation_invariant
        )
        return _learn(data, extractor, local, THUMBNAIL_SIDE if keep_images else 0)


def extend(
    model: ClassifierModel, images: Collection, labels: ArrayLike, workers: Workers
) -> ClassifierModel:
    """The classifier that has also seen these images, of old classes or new."""
    labels = checked_labels(labels, len(images))
    if (labels.dtype.kind == "U") != (model.classes.dtype.kind == "U"):
        raise InputError(f"the label {labels[0]} is not of the same type as {model.classes[0]}")
    surveyed = survey(images, workers, model.domain)
    data = TrainingSet.of(model, images, labels, surveyed, workers)
    renumbering = np.searchsorted(data.classes, model.classes)
    with serial_blas(scipy=True):
        local = extend_local(model.local, images, data.new_codes, renumbering, surveyed, data.quiet)
        return _learn(data, model.extractor, local, model.examples.thumbnails.shape[1])


@dataclass(frozen=True)
class TrainingSet:
    """An old model's examples and new images, as one arranged sequence."""

    old: ClassifierModel | None
    images: Collection
    domain: Domain
    workers: Workers
    classes: np.ndarray
    new_codes: np.ndarray
    examples: Examples
    #: Each example's index among the new images or, if negative, among the old examples.
    origins: np.ndarray

    @staticmethod
    def of(
        old: ClassifierModel | None,
        images: Collection,
        labels: np.ndarray,
        surveyed: Survey,
        workers: Workers,
    ) -> TrainingSet:
        names, digests, n_old = np.array(images.names), surveyed.digests, 0
        if old:
            n_old, seen = len(old.examples), old.examples
            names, digests = np.append(seen.names, names), np.append(seen.digests, digests)
            labels = np.append(old.classes[seen.codes], labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise InputError(f"{len(classes):,} classes is past the limit of {MAX_CLASSES:,}")
        order = arrange(names, digests, labels)
        blank = np.empty((len(order), 0, 0, 1), np.uint8)
        examples = Examples(names[order], digests[order], codes[order], blank)
        return TrainingSet(
            old, images, surveyed.domain, workers, classes, codes[n_old:], examples, order - n_old
        )

    @property
    def quiet(self) -> Workers:
        return replace(self.workers, progress=None)

    def gather(
        self,
        indices: np.ndarray,
        stored: Callable[[Any, int], Sequence[np.ndarray]],
        compute: Callable[[Batch, int], Sequence[Sequence[np.ndarray]]],
        workers: Workers,
    ) -> tuple[np.ndarray, ...]:
        """A few arrays for each of these examples, each stacked over the examples.

        An old one's are ``stored(model, index)``; a new one's are computed by `map_batches`.
        """
        origins = self.origins[indices]
        new = self.images.subset(origins[origins >= 0])
        fresh = iter(map_batches(compute, new, self.domain, workers))
        rows = [next(fresh) if origin >= 0 else stored(self.old, origin) for origin in origins]
        return tuple(np.array(column) for column in zip(*rows, strict=True))


def _learn(
    data: TrainingSet, extractor: Extractor, local: LocalModel, side: int
) -> ClassifierModel:
    examples, old = data.examples, data.old
    cues = old.cues if old else cues_for(extractor)
    memory: MemoryBank | None = None
    if old and old.memory is None:
        framed, candidates = old.framing, _still_projected(data, old)
    else:
        memory = _remember(data, extractor)
        framed, candidates = framing(extractor, memory), remembered(extractor, cues, memory)
        if len(examples) > MAX_REMEMBERED:
            candidates = _newly_projected(data, extractor, memory, candidates)
            memory = None
    if side:
        examples = replace(examples, thumbnails=_thumbnails(data, extractor, side))
    mixture = fit_experts(candidates, examples.codes, framed, data.workers.threads)
    specimens = _specimens(data, extractor, families_of(mixture.experts), needed=memory is None)
    return ClassifierModel(
        data.classes,
        data.domain,
        extractor,
        cues,
        *mixture,
        framed,
        examples,
        memory,
        specimens,
        local,
    )


def _specimens(
    data: TrainingSet, extractor: Extractor, families: tuple[Family, ...], *, needed: bool
) -> np.ndarray:
    if not needed:
        return np.empty((0, sum(map(extractor.width, families))), np.float16)
    first = np.unique(data.examples.codes, return_index=True)[1]
    return np.hstack(_features(replace(data, workers=data.quiet), extractor, families, first))


def _remember(data: TrainingSet, extractor: Extractor) -> MemoryBank:
    """The features of the first examples, and how views move those of the very first."""
    first = np.arange(min(len(data.examples), MAX_REMEMBERED))
    area = min(math.prod(data.domain.shape), WINDOW_SIDE**2)
    count = min(max(SOURCE_PIXELS // area, LEAST_SOURCES), MOST_SOURCES)
    kinds = data.old.memory.views if data.old and data.old.memory else default_kinds(extractor)
    viewed = _old_sources(data.old) if data.old else {}
    origins = data.origins[first]
    sources = first[(origins >= 0) | np.isin(origins, list(viewed))][:count]
    moved = data.gather(
        sources,
        lambda old, index: [own[viewed[index]] for own in old.memory.movements],
        partial(movements, extractor, kinds),
        data.quiet,
    )
    return MemoryBank(_features(data, extractor, extractor.families, first), moved, sources, kinds)


def _old_sources(old: ClassifierModel) -> dict[int, int]:
    """Each source's place in the memory, by its origin."""
    sources = old.memory.sources.tolist() if old.memory else []
    return {source - len(old.examples): place for place, source in enumerate(sources)}


def _features(
    data: TrainingSet, extractor: Extractor, families: Sequence[Family], indices: np.ndarray
) -> tuple[np.ndarray, ...]:
    return data.gather(
        indices,
        lambda old, index: old.features_like(index, families),
        partial(_family_rows, extractor, families),
        data.workers,
    )


def _family_rows(
    extractor: Extractor, families: Sequence[Family], batch: Batch, threads: int
) -> list[tuple[np.ndarray, ...]]:
    rows = [extractor.rows([one], batch, threads).astype(np.float16) for one in families]
    return list(zip(*rows, strict=True))


def _newly_projected(
    data: TrainingSet, extractor: Extractor, memory: MemoryBank, candidates: list[Candidate]
) -> list[Candidate]:
    """Find each cue's main axes on the remembered examples, and stream the rest through them."""
    threads, families = data.workers.threads, extractor.families
    cues = [one.cue for one in candidates]
    first = np.arange(MAX_REMEMBERED)
    projections = spread(lambda one: project(*one.space(first)), candidates, threads)
    features = dict(zip(families, memory.features, strict=True))
    blocks = [_embedded(cues, projections, features, threads)]
    for block in _blocks(np.arange(MAX_REMEMBERED, len(data.examples))):
        features = dict(zip(families, _features(data, extractor, families, block), strict=True))
        blocks.append(_embedded(cues, projections, features, threads))
    embedded = map(np.concatenate, zip(*blocks, strict=True))
    return list(map(projected, cues, projections, embedded))


def _still_projected(data: TrainingSet, old: ClassifierModel) -> list[Candidate]:
    """The old experts' spaces, with the new images in them."""
    cues, families = [one.cue for one in old.experts], old.families
    projections = [one.metric for one in old.experts]
    blocks = [[one.embedded for one in old.experts]]
    new = np.flatnonzero(data.origins >= 0)
    for block in _blocks(new):
        rows = _features(data, old.extractor, families, block)
        features = dict(zip(families, rows, strict=True))
        blocks.append(_embedded(cues, projections, features, data.workers.threads))
    places = data.origins + len(old.examples)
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


def _thumbnails(data: TrainingSet, extractor: Extractor, side: int) -> np.ndarray:
    return data.gather(
        np.arange(len(data.examples)),
        lambda old, index: [old.examples.thumbnails[index]],
        partial(_shrunk, extractor.white, side),
        data.quiet,
    )[0]


def _shrunk(white: float, side: int, batch: Batch, threads: int) -> list[list[np.ndarray]]:
    pixels = batch.pixels if batch.pixels.shape[1] == 3 else luminance(batch.pixels)[:, None]
    small = np.clip(resample(pixels, (side, side)) / white, 0, 1).transpose(0, 2, 3, 1)
    return [[one] for one in np.round(255 * small).astype(np.uint8)]
