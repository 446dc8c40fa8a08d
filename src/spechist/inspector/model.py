"""A fitted inspector: the image is aligned, described at a few octaves, and judged at each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..base.prediction import NOVELTY_THRESHOLD, Prediction
from ..engine import resample, resample_masks, warp
from ..engine.pyramid import reduce
from ..errors import InputError
from ..features.dense import Tails, n_tints
from ..filters import Filter
from ..images import Batch, Collection, Domain, Workers, luminance, map_batches
from ..images.copies import copy_groups
from ..images.raster import even_slices
from ..images.threads import serial_blas, spread
from .alignment import Alignment
from .cells import Cells, enlarged, inpainted
from .detector import Detector, Grid
from .results import Inspection, past_threshold
from .threshold import confidence_bound

#: Rows that one thread aligns at a time.
WARPED_ROWS = 256


class Part(NamedTuple):
    """An image in the model's frame."""

    pixels: np.ndarray  # bands x height x width
    mask: np.ndarray | None  # the pixels that are judged
    pose: np.ndarray | None = None  # by which it was aligned

    def at(self, octave: int) -> Part:
        """Reduced by some octaves, or doubled."""
        if octave >= 0:
            mask = None if self.mask is None else reduce(self.mask, octave) > 0
            return Part(reduce(self.pixels, octave), mask)
        height, width = self.pixels.shape[1:]
        mask = None if self.mask is None else self.mask.repeat(2, 0).repeat(2, 1)
        return Part(resample(self.pixels, (2 * height, 2 * width)), mask)


@dataclass(frozen=True, eq=False)
class Framing:
    """What is done to every image before a detector sees it."""

    TAG = "framing"

    domain: Domain
    tails: Tails
    region: np.ndarray | None  # True where every image is judged
    alignment: Alignment | None

    def __post_init__(self) -> None:
        if self.region is not None and (self.region.ndim, self.region.dtype) != (2, bool):
            raise InputError("a region is a mask of rows and columns")

    def masked(self, batch: Batch, index: int) -> Part:
        """One image, with whatever is not judged painted over, so that it leaves no edge."""
        pixels, mask = batch.pixels[index], None if batch.masks is None else batch.masks[index]
        if self.region is not None:
            if self.region.shape != pixels.shape[1:]:
                sizes = [f"{own.shape[-1]} x {own.shape[-2]}" for own in (pixels, self.region)]
                raise InputError(f"{batch.names[index]}: {sizes[0]}, and the region {sizes[1]}")
            mask = self.region if mask is None else mask & self.region
            if not mask.any():
                raise InputError(f"{batch.names[index]}: every pixel of the region is masked")
        if mask is None or mask.all():
            return Part(pixels, None)
        return Part(inpainted(pixels * mask, mask.astype(np.float32)), mask)

    def aligned(self, part: Part, threads: int = 1) -> Part:
        if self.alignment is None:
            return part
        return self.moved(part, self.alignment.pose(luminance(part.pixels[None])[0]), threads)

    def moved(self, part: Part, pose: np.ndarray | None, threads: int = 1) -> Part:
        if pose is None or self.alignment is None:
            return part
        shape = self.alignment.shape
        planes = [*part.pixels] if part.mask is None else [*part.pixels, part.mask]
        moved = np.empty((len(planes), *shape), np.float32)

        def move(rows: slice) -> None:
            matrix = pose[:2] @ [[1, 0, rows.start], [0, 1, 0], [0, 0, 1]]
            for plane, out in zip(planes, moved[:, rows], strict=True):
                out[:] = warp(plane, matrix, out.shape, cubic=False)

        spread(move, even_slices(shape[0], WARPED_ROWS), threads)
        if part.mask is None:
            return Part(moved, None, pose)
        return Part(moved[:-1], resample_masks(moved[-1:], shape)[0], pose)


@dataclass(frozen=True, eq=False)
class Parts:
    """The good parts that a model keeps, in the order of its detectors' samples."""

    TAG = "parts"

    names: np.ndarray
    digests: np.ndarray
    fingerprints: np.ndarray
    samples: np.ndarray  # alike for the images that the user grouped
    pictures: tuple[np.ndarray, ...]  # aligned, as bytes; none unless the user asked for them

    def __post_init__(self) -> None:
        sizes = {self.names.shape, self.digests.shape, self.samples.shape}
        pictured = [own.ndim for own in self.pictures] in ([], [3] * len(self.names))
        if sizes != {self.fingerprints.shape[:-1]} or not pictured:
            raise InputError("the good parts' names, digests and pictures differ in number")

    @cached_property
    def groups(self) -> np.ndarray:
        """Numbers from 0, alike for copies and for one sample, unless that leaves a single one."""
        if not len(self.names):
            return np.empty(0, int)
        groups = copy_groups(self.fingerprints, self.digests, self.samples)
        return groups if groups.any() else copy_groups(self.fingerprints, self.digests)

    def subset(self, indices: Sequence[int] | np.ndarray) -> Parts:
        pictures = tuple(self.pictures[index] for index in indices if self.pictures)
        names, digests, prints, samples = (column[list(indices)] for column in self._columns)
        return Parts(names, digests, prints, samples, pictures)

    def joined(self, other: Parts) -> Parts:
        pairs = zip(self._columns, other._columns, strict=True)
        names, digests, prints, samples = map(np.concatenate, pairs)
        return Parts(names, digests, prints, samples, self.pictures + other.pictures)

    @property
    def _columns(self) -> tuple[np.ndarray, ...]:
        return self.names, self.digests, self.fingerprints, self.samples


@dataclass(frozen=True, eq=False)
class InspectorModel:
    """Plain arrays. It is also a `prediction.Model` of one class."""

    TAG = "inspector"

    framing: Framing
    detectors: tuple[Detector, ...]  # the finest first
    parts: Parts
    threshold: float  # of the evidence
    false_rejects: float
    scores: np.ndarray  # each kept group's highest evidence while it was held out
    other_scores: np.ndarray  # those of the good parts that are not kept
    bad_digests: np.ndarray
    light: bool  # whether it only serves a classifier's anomaly map

    def __post_init__(self) -> None:
        bands, scores = self.domain.bands, (self.scores, self.other_scores)
        for detector in self.detectors:
            detector.check(self.framing.tails.widths(bands), 1 + n_tints(bands))
        if {len(one.good) for one in self.detectors} != {len(self.parts.names)}:
            raise InputError("each detector must keep every good part")
        if not all(own.ndim == 1 and np.isfinite(own).all() for own in scores):
            raise InputError("the good parts' scores must be finite")
        if not (self.scores.size and math.isfinite(self.threshold) and 0 < self.false_rejects < 1):
            raise InputError("a threshold needs scores, and a share of false rejects")

    @property
    def domain(self) -> Domain:
        return self.framing.domain

    @property
    def n_parts(self) -> int:
        """How many distinct good parts the threshold rests on."""
        return len(self.scores) + len(self.other_scores)

    @serial_blas()
    def inspect(self, images: Collection, workers: Workers) -> list[Inspection]:
        """Each image's result, or None once `workers.on_error` has heard of it."""
        return map_batches(self.judge, images, self.domain, workers)

    def warm_up(self) -> None:
        """Load the kernels and fill the caches, so that the first part is as quick as any."""
        shape = self.domain.shape if self.framing.region is None else self.framing.region.shape
        [blank] = self.judge(Batch(np.zeros((1, self.domain.bands, *shape), np.float32), None), 1)
        _ = blank.defects

    def judge(self, batch: Batch, threads: int) -> list[Inspection]:
        results = []
        for index, pixels in enumerate(batch.pixels):
            part = self.framing.masked(batch, index)
            aligned, octave = self.framing.aligned(part, threads), self.detectors[0].octave
            evidence, judged = self.evidence(aligned, threads)
            shape = pixels.shape[1:]
            results.append(Inspection.of(evidence, judged, octave, aligned.pose, part.mask, shape))
        return results

    def evidence(self, part: Part, threads: int) -> tuple[np.ndarray, np.ndarray | None]:
        """The most past the threshold at any octave, on the finest grid, and which cells count."""
        finest, *others = self.detectors
        evidence, cells = self._evidence_at(finest, part, threads)
        for detector in others:
            coarse, _ = self._evidence_at(detector, part, threads)
            coarse = enlarged(coarse, detector.octave - finest.octave, cells.shape)
            np.maximum(evidence, coarse, out=evidence)
        return evidence, cells.judged

    def _evidence_at(self, detector: Detector, part: Part, threads: int) -> tuple[Grid, Cells]:
        pixels, mask, _ = part.at(detector.octave)
        cells = Cells.of(self.framing.tails, pixels, mask, threads)
        evidence = detector.evidence(cells, threads) - np.float32(self.threshold)
        for overt in detector.overt(pixels, cells, threads):
            np.maximum(evidence, overt, out=evidence)
        return evidence, cells

    @property
    def classes(self) -> np.ndarray:
        return np.array(["good"])

    @property
    def inspects(self) -> bool:
        return True

    @property
    def filters(self) -> tuple[Filter, ...]:
        return self.framing.tails.fine + self.framing.tails.filters

    def rows(self, batch: Batch, threads: int) -> np.ndarray:
        return np.array([[one.score] for one in self.judge(batch, threads)])

    def decide(self, rows: np.ndarray, threads: int = 1) -> Prediction:
        """Novelty is logistic in the evidence, and passes its threshold where the score does."""
        odds = NOVELTY_THRESHOLD / (1 - NOVELTY_THRESHOLD)
        scores, slope = rows[:, 0], math.log(odds) / max(self.threshold, 0.1)
        novelty = 1 / (1 + np.exp(np.minimum(-slope * past_threshold(scores), 50)) / odds)
        passed = np.minimum(novelty, NOVELTY_THRESHOLD)
        return Prediction(np.ones((len(rows), 1)), np.where(scores > 1, novelty, passed))

    def describe(self) -> list[str]:
        count, alignment = self.n_parts, self.framing.alignment
        bound = confidence_bound(count, self.false_rejects)
        bad = f", and {len(self.bad_digests):,} bad" * bool(len(self.bad_digests))
        lines = [f"An inspector, from {count:,} distinct good part{'s' * (count > 1)}{bad}."]
        if alignment is None:
            lines.append("It takes images as they are: a surface, or a part in a fixed place.")
        else:
            lines.append(f"It aligns each part, which may shift{' and turn' * alignment.turns}.")
        if self.framing.region is not None:
            lines.append(f"It judges a region of {self.framing.region.mean():.0%} of the image.")
        lines.append(
            f"Its threshold aims to reject {100 * self.false_rejects:g}% of good parts. With "
            f"{count:,} to go by, the share is below {bound:.0%} nine times in ten, if new parts "
            "are like those."
        )
        if self.parts.pictures:
            lines.append("It holds copies of the good images.")
        return lines


def inspector_of(model: Any, name: object) -> InspectorModel:
    """An inspector itself, or the one that judges for a classifier of one class."""
    if isinstance(model, InspectorModel):
        return model
    if model.TAG != "classifier" or len(model.classes) > 1:
        raise InputError(f"{name}: not a model of good parts; train one on a folder of them alone")
    if model.inspector is None:
        raise InputError(f"{name}: saved before spechist could inspect; train it again")
    return model.inspector
