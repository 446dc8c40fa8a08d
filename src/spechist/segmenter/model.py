"""A trained segmenter as plain arrays, and how it is run over an image of any size."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

import numpy as np

from ..errors import InputError
from ..features.dense import REACH, FeatureStack, Invariants, n_tints
from ..images import Domain, Workers
from ..images.raster import Block
from ..images.sweep import Sweep
from ..images.threads import serial_blas, spread
from .cascade import (
    CELLS,
    CONTEXT_REACH,
    FINE_REACH,
    FINE_SCALES,
    Cascade,
    drawn_shares,
    finest,
    softmax,
    winners,
)
from .exposure import Reference
from .scene import Described, Scene, Tone, opaque_in

#: Strokes, by rectangles of the image: each pixel's class number from 1, or 0.
type Marks = Mapping[Block, np.ndarray]
#: What is said of a pixel: its class's label, its class's number from 1, or all probabilities.
type Answer = Literal["labels", "numbers", "probabilities"]


@dataclass(frozen=True, eq=False)
class Classes:
    """What a label image holds for each class, and how the class is shown."""

    TAG = "pixel-classes"

    labels: np.ndarray
    names: tuple[str, ...]
    colours: np.ndarray | None = None  # classes x 3, uint8

    def __post_init__(self) -> None:
        count, colours = len(self.names), self.colours
        labelled = self.labels.shape == (count,) and self.labels.dtype.kind in "biuf"
        coloured = colours is None or (colours.shape, colours.dtype) == ((count, 3), np.uint8)
        if not (0 < count < 256 and labelled and coloured and self.labels.min() > 0):
            raise InputError("the classes' labels, names and colours do not fit each other")


@dataclass(frozen=True, eq=False)
class SegmenterModel:
    """Everything that labelling an image needs."""

    TAG = "segmenter"

    classes: Classes
    bands: int
    knows_grey: bool  # whether a colour model has met grey images
    features: Invariants
    reference: Reference
    cascade: Cascade

    def __post_init__(self) -> None:
        channels = self.features.channels(self.bands)
        fine = self.features.finest(FINE_SCALES).channels(self.bands)
        fits = self.cascade.fits(len(channels), len(fine)) and any(self.features.pools)
        fits &= tuple(one for one in channels if one.level < CELLS) == fine
        sizes = self.cascade.n_classes, len(self.reference.mean), len(self.reference.origin)
        if not fits or sizes != (len(self.classes.names), len(channels), 1 + n_tints(self.bands)):
            raise InputError("the segmenter's networks do not fit its features and classes")

    def describe(self) -> list[str]:
        """How it decides, in sentences."""
        names, regions, tones = self.classes.names, self.cascade.regions, self.cascade.tones
        count = len(self.features.channels(self.bands))
        sentences = [
            f"It sees {count} channels of a Gaussian pyramid, at the training images' exposure."
        ]
        if self.cascade.passes:
            sentences.append("One perceptron labels cells of 4 x 4 pixels, and another each pixel.")
        if regions:
            broad = ", ".join(names[code] for code in regions.codes)
            sentences.append(f"Classes {broad} cover broad regions, whose borders are smoothed.")
        if tones:
            groups = [np.compress(tones.groups == one, names) for one in np.unique(tones.groups)]
            apart = " from ".join(map(" and ".join, groups))
            sentences.append(f"Brightness or colour alone tells {apart}.")
        return sentences

    def label(
        self, image: Any, workers: Workers, answer: Answer = "labels", marks: Marks | None = None
    ) -> Any:
        """Height x width, with a last axis for probabilities. Lazy for a Dask or Zarr array."""
        return self.sweep(image, workers, answer, marks).result(workers)

    @serial_blas()
    def sweep(
        self, image: Any, workers: Workers, answer: Answer = "labels", marks: Marks | None = None
    ) -> Sweep:
        """Ready to run over a path, an array, a `Raster` or a `Scene`. Marks keep their class."""
        scene = self._scene(image)
        raster, channels = scene.raster, self.features.channels(self.bands)
        cascade = self.cascade.after(self.reference.align(scene.overview, channels))
        threads = max(1, workers.threads // len(raster.grid[0]))
        place = _Place(raster.name, raster.shape, scene.tone, marks or {})
        stages = _Stages(self.features, cascade, self.classes.labels, answer, place, threads)
        kept = list((scene.kept or {}).items())
        known = spread(lambda pair: stages.evidence(*pair), kept, workers.threads)
        return Sweep(raster, stages, {one.block: one for one in known})

    def _scene(self, image: Any) -> Scene:
        scene = image if isinstance(image, Scene) else Scene.of(image, self.features, keep=False)
        domain = Domain(self.bands, 1.0, scene.raster.shape, knows_grey=self.knows_grey)
        domain.check_bands(scene.raster.bands, scene.raster.name)
        return scene.like(self.features, self.bands).keeping_if_small()


class _Place(NamedTuple):
    """The image that is being labelled, without its pixels."""

    name: str
    shape: tuple[int, int]
    tone: Tone
    marks: Marks


class _Evidence(NamedTuple):
    """A block after the first pass. It has its features, or the pixels to find them again."""

    block: Block
    outer: Block
    cells: np.ndarray  # over the block
    opaque: np.ndarray | None  # over `outer`
    source: list[FeatureStack] | np.ndarray  # over `outer`


@dataclass(frozen=True)
class _Stages:
    """The two passes, as `sweep.Stages`."""

    features: Invariants
    cascade: Cascade
    labels: np.ndarray
    answer: Answer
    place: _Place
    threads: int
    halo: int = field(default=REACH, init=False)

    @property
    def dtype(self) -> np.dtype:
        """With an axis of its own for probabilities."""
        if self.answer == "probabilities":
            return np.dtype((np.float32, (len(self.labels),)))
        return self.labels.dtype if self.answer == "labels" else np.dtype(np.uint8)

    def examine(self, block: Block, piece: np.ndarray, threads: int = 1) -> _Evidence:
        stacks = self.features.describe(self.place.tone.standardised(piece, self.place.name))
        described = Described(block.grown(REACH, self.place.shape), stacks, opaque_in(piece))
        return self.evidence(block, described)._replace(source=piece)

    def evidence(self, block: Block, described: Described) -> _Evidence:
        outer, stacks, opaque = described
        cells = self.cascade.cells(stacks, self.threads)[:, *block.within(outer, 1 << CELLS)]
        return _Evidence(block, outer, cells.copy(), opaque, stacks)

    def conclude(self, block: Block, around: list[_Evidence]) -> np.ndarray:
        own = next(one for one in around if one.block == block)
        wide, near = (block.grown(reach, self.place.shape) for reach in (CONTEXT_REACH, FINE_REACH))
        marks = marks_in(self.place.marks, wide)
        drawn = None if marks is None else drawn_shares(marks, len(self.labels))
        hints = cropped(self.cascade.hints(_stitched(around, wide), drawn), wide, near)
        found = self.cascade.pixels(self._fine(own, near), hints, self.threads)
        opaque = None if own.opaque is None else own.opaque[block.within(own.outer)]
        marks = None if marks is None else marks[block.within(wide)]
        return self._answer(found[:, *block.within(near)], marks, opaque)

    def _fine(self, own: _Evidence, near: Block) -> list[FeatureStack]:
        if isinstance(own.source, list):
            return cropped(finest(own.source), own.outer, near)
        planes = self.place.tone.standardised(own.source[near.within(own.outer)], self.place.name)
        return self.features.finest(FINE_SCALES).describe(planes)

    def _answer(
        self, found: np.ndarray, marks: np.ndarray | None, opaque: np.ndarray | None
    ) -> np.ndarray:
        if self.answer == "probabilities":
            result = np.moveaxis(softmax(found), 0, 2)
            if marks is not None:
                result[marks > 0] = np.eye(len(found))[marks[marks > 0] - 1]
        else:
            result = winners(found)
            if marks is not None:
                np.copyto(result, marks, where=marks > 0)
            if self.answer == "labels":
                result = np.insert(self.labels, 0, 0).take(result)
        if opaque is not None:
            result[~opaque] = 0
        return result


def marks_in(marks: Marks, outer: Block) -> np.ndarray | None:
    """The marks of a rectangle in one piece, or None if it has none."""
    parts = [(block, common) for block in marks if min((common := block.common(outer)).shape) > 0]
    whole = np.zeros(outer.shape, np.uint8) if parts else None
    for block, common in parts:
        whole[common.within(outer)] = marks[block][common.within(block)]  # type: ignore[index]
    return whole


def cropped(stacks: list[FeatureStack], outer: Block, inner: Block) -> list[FeatureStack]:
    """The part of a rectangle's stacks in a smaller one, whose corner is on their grids."""
    parts = [planes[:, *inner.within(outer, 1 << level)] for level, planes in stacks]
    return [
        FeatureStack(one.level, np.ascontiguousarray(part))
        for one, part in zip(stacks, parts, strict=True)
    ]


def _stitched(around: list[_Evidence], outer: Block) -> np.ndarray:
    unit = 1 << CELLS
    cells = np.empty((len(around[0].cells), *(-(-side // unit) for side in outer.shape)), "f4")
    for one in around:
        shared = one.block.common(outer)
        cells[:, *shared.within(outer, unit)] = one.cells[:, *shared.within(one.block, unit)]
    return cells
