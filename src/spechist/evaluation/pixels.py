"""How well a segmenter labels the drawn pixels of images that it has not learnt from."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..files.decoding import FilePath
from ..images import Workers
from ..images.copies import copy_groups, fingerprints
from ..images.raster import Block
from ..segmenter.labels import read_marks
from ..segmenter.model import Classes, Marks, marks_in
from ..segmenter.scene import Scene
from ..segmenter.training import train_segmenter

#: Up to this many images are each held out in turn, and more are dealt into as many folds.
FOLDS = 8
#: The worst regions are squares of this side. So many are kept, and so many of one image first.
REGION, REGIONS, REGIONS_OF_ONE = 128, 12, 3


class Region(NamedTuple):
    """A square of a held-out image in which many drawn pixels were mistaken."""

    name: str
    block: Block
    wrong: int
    pixels: np.ndarray  # as stored
    drawn: np.ndarray  # class numbers from 1, or 0
    found: np.ndarray


class ClassOverlap(NamedTuple):
    label: int
    name: str
    pixels: int  # that were drawn
    iou: float | None
    recall: float | None
    precision: float | None
    mistaken_for: str | None


@dataclass(frozen=True)
class PixelEvaluation:
    """Counts over the drawn pixels of held-out images."""

    classes: Classes
    confusions: dict[str, np.ndarray]  # for each image: drawn class x class found
    regions: list[Region]
    protocol: str
    caveats: list[str]

    @property
    def confusion(self) -> np.ndarray:
        return np.sum(list(self.confusions.values()), 0)

    def class_scores(self) -> list[ClassOverlap]:
        counts, names = self.confusion, self.classes.names
        right, drawn, found = np.diag(counts), counts.sum(1), counts.sum(0)
        wrong = counts - np.diag(right)
        return [
            ClassOverlap(
                int(label),
                names[code],
                int(drawn[code]),
                _share(right[code], (drawn + found - right)[code] * bool(drawn[code])),
                _share(right[code], drawn[code]),
                _share(right[code], found[code]),
                names[wrong[code].argmax()] if wrong[code].any() else None,
            )
            for code, label in enumerate(self.classes.labels)
        ]


def mean_iou(confusion: np.ndarray) -> float:
    """Over the classes that were drawn."""
    right, drawn = np.diag(confusion), confusion.sum(1)
    return float(np.mean(right[drawn > 0] / (drawn + confusion.sum(0) - right)[drawn > 0]))


def accuracy(confusion: np.ndarray) -> float:
    return float(np.trace(confusion) / confusion.sum())


def evaluate_pixels(
    images: Sequence[FilePath],
    labels: Sequence[FilePath | None],
    workers: Workers,
    n_tests: int = 0,
) -> PixelEvaluation:
    """Hold out each file in turn, with its copies; or else test on the last ``n_tests`` images."""
    classes, drawings = read_marks(images, labels, workers)
    drawn = [index for index, own in enumerate(drawings) if own]
    scenes, marks = zip(*filter(None, drawings), strict=True)
    caveats: list[str] = []
    if n_tests:
        folds = [np.array(drawn) >= len(images) - n_tests]
        if folds[0].all() or not folds[0].any():
            raise InputError("both the training images and the test images need labels")
        protocol = (
            f"Trained on {np.sum(~folds[0]):,} images and tested on {folds[0].sum():,} others."
        )
    else:
        groups, caveats = _groups([images[index] for index in drawn], scenes)
        folds = [groups % FOLDS == fold for fold in range(min(FOLDS, groups.max() + 1))]
        protocol = f"Each of {len(drawn):,} images was held out once, in {len(folds)} folds."
    regions: list[Region] = []
    confusions, unseen = {}, set()
    for held in folds:
        known, own = _known([marks[i] for i in np.flatnonzero(~held)], classes)
        taught = Classes(known, tuple(classes.names[number - 1] for number in known))
        model = train_segmenter([scenes[i] for i in np.flatnonzero(~held)], own, taught, workers)
        unseen |= set(classes.names) - set(taught.names)
        for index in np.flatnonzero(held):
            scene = scenes[index]
            found = np.asarray(model.label(scenes[index], Workers(workers.n_jobs)))
            if (counts := _confusion(marks[index], found, len(classes.names))).any():
                confusions[scene.raster.name] = counts
            regions = _worst(regions + _regions(scene, marks[index], found))
            if workers.progress:
                workers.progress(1)
    caveats += [
        f"Class {name} was missing from a fold's training images." for name in sorted(unseen)
    ]
    area = sum(np.prod(s.raster.shape) for s in scenes if s.raster.name in confusions)
    if (covered := sum(counts.sum() for counts in confusions.values()) / area) < 0.5:
        caveats.append(
            f"Only the drawn pixels are scored, {covered:.1%} of all. Strokes avoid borders, "
            "so whole masks would score lower."
        )
    return PixelEvaluation(classes, confusions, regions, protocol, caveats)


def _groups(images: Sequence[FilePath], scenes: Sequence[Scene]) -> tuple[np.ndarray, list[str]]:
    """Numbers from 0, shared by copies, and by the slices of a stack unless there is only one."""
    files = np.unique([os.path.realpath(image) for image in images], return_inverse=True)[1]
    caveats = []
    if not files.any():
        files = np.arange(len(images))
        caveats = ["All images are slices of one stack, so another stack may score lower."]
    prints = np.vstack([fingerprints(_grey(scene)[None, None]) for scene in scenes])
    groups = np.unique(copy_groups(prints, np.arange(len(images)), files), return_inverse=True)[1]
    if not groups.any():
        raise InputError("whole images are held out, so draw on at least two different ones")
    return groups, caveats


def _grey(scene: Scene) -> np.ndarray:
    piece = scene.raster.read(scene.raster.blocks[0])
    return scene.tone.standardised(piece, scene.raster.name)[0] / 8 + 0.5


def _known(marks: list[Marks], classes: Classes) -> tuple[np.ndarray, list[Marks]]:
    """The numbers of the classes that are drawn, and the marks with those counted from 1."""
    present = np.zeros(len(classes.names) + 1, bool)
    for own in (part for one in marks for part in one.values()):
        present[own[own > 0]] = True
    numbers = np.cumsum(present).astype(np.uint8)
    renumbered = [{block: numbers.take(own) for block, own in one.items()} for one in marks]
    return np.flatnonzero(present).astype(np.uint8), [*renumbered]


def _confusion(marks: Marks, found: np.ndarray, n_classes: int) -> np.ndarray:
    size = n_classes + 1
    pairs = (own.astype(int) * size + found[block.within()] for block, own in marks.items())
    counts = np.sum([np.bincount(own.ravel(), minlength=size * size) for own in pairs], 0)
    return counts.reshape(size, size)[1:, 1:]


def _regions(scene: Scene, marks: Marks, found: np.ndarray) -> list[Region]:
    squares = []
    for block, own in marks.items():
        here = found[block.within()]
        wrong = (own != here) & (own > 0) & (here > 0)
        for y, x in np.ndindex(*(-(-side // REGION) for side in block.shape)):
            if count := int(wrong[y * REGION :, x * REGION :][:REGION, :REGION].sum()):
                squares.append((count, block.top + y * REGION, block.left + x * REGION))
    regions, raster = [], scene.raster
    for count, *corner in sorted(squares, reverse=True)[:REGIONS]:
        top, left = (
            max(0, min(at, side - REGION)) for at, side in zip(corner, raster.shape, strict=True)
        )
        block = Block(top, top + REGION, left, left + REGION).grown(0, raster.shape)
        layers = raster.read(block), marks_in(marks, block), found[block.within()]
        regions.append(
            Region(raster.name, block, count, *(np.array(one, subok=True) for one in layers))
        )
    return regions


def _worst(regions: list[Region]) -> list[Region]:
    """No image has more than a few while another has any left."""
    ordered = sorted(regions, key=lambda region: -region.wrong)
    ranks = [sum(other.name == one.name for other in ordered[:i]) for i, one in enumerate(ordered)]
    turns = np.argsort(np.array(ranks, int) // REGIONS_OF_ONE, kind="stable")[:REGIONS]
    return [ordered[index] for index in sorted(turns)]


def _share(part: int, whole: int) -> float | None:
    return float(part / whole) if whole else None
