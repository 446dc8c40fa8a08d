"""The fitted default classifier: a few experts, whose weighted votes add up."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np

from ..base.prediction import Prediction
from ..engine import resample, resample_masks
from ..errors import InputError
from ..features.extractor import Extractor, Family
from ..filters import Filter
from ..images import Batch, Domain
from ..images.raster import Raster
from ..images.sweep import Sweep
from ..images.threads import spread
from ..inspector.maps import map_sweep
from ..inspector.model import InspectorModel
from ..learning.calibration import mixed, novelty, softmax, strangeness
from ..learning.ridge import Points, Vote, parts_of
from .cues import Cue
from .examples import Examples, MemoryBank
from .experts import Expert, families_of
from .local.model import LocalModel
from .shortcut import Shortcut

#: An image whose side is this many times larger or smaller than any training image's may be
#: another resolution of the same view.
SIZE_SLACK = 1.5
#: With fewer pixels or rows than these, waking another thread costs more than it saves.
SHARED_PIXELS, SHARED_ROWS = 1 << 17, 16


@dataclass(frozen=True, eq=False)
class ClassifierModel:
    """Plain arrays; `prediction.Model` says what the methods do."""

    TAG = "classifier"

    classes: np.ndarray
    domain: Domain
    extractor: Extractor
    cues: tuple[Cue, ...]  # all that were tried, and are again when images are added
    experts: tuple[Expert, ...]
    bias: np.ndarray  # for each class
    known: np.ndarray  # the strangeness of held-out training images, in order
    shortcut: Shortcut | None
    framing: float  # the training images' `cues.alignment`
    isolation: float  # and their `cues.isolation`
    examples: Examples
    memory: MemoryBank | None  # None where the experts hold projected examples
    specimens: np.ndarray  # without a memory, one example's row for each class
    local: LocalModel
    #: Draws anomaly maps, and judges for a model of one class. Format 1 has none.
    inspector: InspectorModel | None

    def __post_init__(self) -> None:
        n_classes, n_examples = self.classes.size, len(self.examples)
        shapes = {self.classes.shape, self.bias.shape, (self.local.n_classes,)}
        if len(shapes) > 1 or set(self.examples.codes.tolist()) != set(range(n_classes)):
            raise InputError("the classes, their biases and their examples do not match")
        if not (self.experts and self.known.ndim == 1 and self.known.size):
            raise InputError("a classifier needs experts, and known images for its novelty")
        families = self.extractor.families
        if self.extractor.bands != self.domain.bands or not set(self.families) <= set(families):
            raise InputError("the experts' features are not those of the training images")
        for cue in self.cues:
            groups = self.extractor.groups.get(cue.family)
            if groups is None or not set(cue.groups) <= set(groups):
                raise InputError(f"{cue.name}: reads features that do not exist")
        if self.shortcut and self.shortcut.expert >= len(self.experts):
            raise InputError("the shortcut's expert does not exist")
        if self.memory and list(map(len, self.memory.features)) != [n_examples] * len(families):
            raise InputError("the memory does not hold each example's features")
        width = sum(map(self.extractor.width, self.families))
        if self.specimens.shape != (0 if self.memory else n_classes, width):
            raise InputError("the specimens do not fit the classes and features")
        for expert in self.experts:
            expert.check(self.extractor.width(expert.cue.family), self._features(expert), n_classes)

    @cached_property
    def families(self) -> tuple[Family, ...]:
        return families_of(self.experts)

    @cached_property
    def weights(self) -> np.ndarray:
        return np.array([expert.weight for expert in self.experts])

    @cached_property
    def first_stage(self) -> tuple[ClassifierModel, float] | None:
        """A cheaper model that answers first, and the lead at which it is sure."""
        if (quick := self.shortcut) is None:
            return None
        expert = replace(self.experts[quick.expert], weight=quick.weight)
        specimens = self._split(self.specimens)[expert.cue.family]
        changed: Any = {"bias": quick.bias, "known": quick.known, "specimens": specimens}
        return replace(self, experts=(expert,), shortcut=None, **changed), quick.lead

    @property
    def inspects(self) -> bool:
        """Whether the inspector answers in its place."""
        return self.inspector is not None and len(self.classes) == 1

    @property
    def filters(self) -> tuple[Filter, ...]:
        if self.inspector and self.inspects:
            return self.inspector.filters
        return () if self.families == ("colour",) else self.extractor.wavelets.filters

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        if self.inspector and self.inspects:
            return self.inspector.rows(batch, threads)
        threads = 1 if batch.pixels[:, 0].size < SHARED_PIXELS else threads
        rows = self.extractor.rows(self.families, batch, threads)
        side, (least, most) = math.sqrt(batch.pixels[0, 0].size), self.domain.sides
        if least / SIZE_SLACK <= side <= most * SIZE_SLACK:
            return rows
        # A wider view of the same surface, or the same view at another resolution? The examples
        # say which.
        resized = self.extractor.rows(self.families, resized_to(batch, self.domain.shape), threads)
        strange = [self.strangeness(self.votes(own)) for own in (rows, resized)]
        return np.where((strange[0] <= strange[1])[:, None], rows, resized)

    def decide(self, rows: np.ndarray, threads: int = 1) -> Prediction:
        if self.inspector and self.inspects:
            return self.inspector.decide(rows)
        votes = self.votes(rows, threads)
        return Prediction(softmax(self.logits(votes)), novelty(self.strangeness(votes), self.known))

    def describe(self) -> list[str]:
        if self.inspector and self.inspects:
            return self.inspector.describe()
        counts = np.bincount(self.examples.codes)
        each = f"{counts.min():,}" + (f" to {counts.max():,}" if np.ptp(counts) else "")
        shares = self.weights / self.weights.sum()
        cues = [f"{self.experts[i].cue.name} ({shares[i]:.0%})" for i in np.argsort(-shares)]
        lines = [
            f"The default classifier, from {len(self.examples):,} images ({each} a class).",
            f"It relies on: {'; '.join(cues)}.",
        ]
        if self.shortcut:
            first = self.experts[self.shortcut.expert].cue.name
            lines.append(f"Where {first} leaves no doubt, it looks no further.")
        if self.extractor.rotation_invariant:
            lines.append("It recognises images at any angle.")
        if counts.max() < 2:
            lines.append(
                "With one image a class it cannot test itself, so those weights are its prior "
                "ones, and its probabilities and novelty are rough."
            )
        if self.examples.thumbnails.size:
            lines.append("It holds small copies of the training images.")
        return lines

    def anomaly_sweep(self, raster: Raster) -> Sweep:
        if self.inspector is None:
            return self.local.sweep(raster, self.local.meter)
        return map_sweep(self.inspector, raster)

    def embed(self, rows: np.ndarray) -> list[Points]:
        """The rows in each expert's space."""
        features = self._split(rows)
        return [Points.of(one.metric.embed(features[one.cue.family])) for one in self.experts]

    def votes(self, rows: np.ndarray, threads: int = 1) -> list[Vote]:
        features = self._split(rows)

        def vote(expert: Expert) -> Vote:
            if expert not in self._landmarks:
                landmarks = self.embedded_examples(expert, expert.voter.n_landmarks)
                self._landmarks[expert] = parts_of(landmarks, expert.voter)
            points = parts_of(expert.metric.embed(features[expert.cue.family]), expert.voter)
            return expert.voter.vote(points, self._landmarks[expert])

        return spread(vote, self.experts, 1 if len(rows) < SHARED_ROWS else threads)

    def logits(self, votes: list[Vote]) -> np.ndarray:
        return mixed(self.weights, np.array([vote.scores for vote in votes])) + self.bias

    def strangeness(self, votes: list[Vote]) -> np.ndarray:
        nearest = np.array([vote.distances.min(1) for vote in votes])
        return strangeness(nearest, np.array([vote.scores for vote in votes]), self.weights)

    def features_like(self, index: int, families: Sequence[Family]) -> list[np.ndarray]:
        """An example's features or, where examples are not remembered, its class's specimen's."""
        if self.memory is None:
            features = self._split(self.specimens[self.examples.codes[index]])
            return [features[family] for family in families]
        return [self.memory.features[self.extractor.families.index(one)][index] for one in families]

    def embedded_examples(self, expert: Expert, count: int | None = None) -> np.ndarray:
        """The first examples in an expert's space."""
        stored = self._features(expert)[:count]
        return expert.metric.embed(stored) if self.memory else stored

    @cached_property
    def _landmarks(self) -> dict[Expert, Points]:
        """Filled by the first vote."""
        return {}

    def _split(self, rows: np.ndarray) -> dict[Family, np.ndarray]:
        return {family: rows[..., span] for family, span in self._spans.items()}

    @cached_property
    def _spans(self) -> dict[Family, slice]:
        """Where each family stands in a row."""
        stops = accumulate(map(self.extractor.width, self.families), initial=0)
        return dict(zip(self.families, starmap(slice, pairwise(stops)), strict=True))

    def _features(self, expert: Expert) -> np.ndarray:
        if self.memory is None:
            return expert.embedded
        return self.memory.features[self.extractor.families.index(expert.cue.family)][:]


def resized_to(batch: Batch, shape: tuple[int, int]) -> Batch:
    kept = None if batch.masks is None else resample_masks(batch.masks, shape)
    return Batch(resample(batch.pixels, shape), kept)
