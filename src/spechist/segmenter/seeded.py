"""Segmentation from scribbles."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..classifier.local.fitting import in_turn
from ..classifier.local.stages import HALO, BlockExtractor, Labeller, RuleStages
from ..errors import InputError
from ..features.local import learn_histograms
from ..images import Batch, Workers
from ..images.raster import Block, Raster, to_batch
from ..images.scribbles import Scribbles, read_scribbles
from ..images.sweep import MAX_THREADS, Sweep
from ..images.threads import serial_blas, spread
from .growing import Examples, Lesson, Study

#: Scribbles are learnt from in this many blocks, or as many as it takes to meet every class.
STUDIED_BLOCKS = 64
#: In this many of those, regions grow around the scribbles.
GROWING_BLOCKS = 6
#: Knots come from squares of this side around about this many scribbled pixels.
SPOT_SIDE, SPOTS = 40, 12


def segment(image: Any, scribbles: Any, *, n_jobs: int | None = None) -> Any:
    """A label for each pixel, from a few labelled ones.

    Parameters
    ----------
    image : path or array of shape (height, width) or (height, width, bands)
        A tiled file, or a Dask or Zarr array, is read a block at a time.
    scribbles : path or array of the same height and width
        Positive whole numbers, with 0 for unlabelled; or strokes in RGBA, or in RGB on black,
        whose colours become the labels 1, 2, ... in the order of their codes ``#rrggbb``.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.

    Returns
    -------
    array of shape (height, width)
        Scribbled pixels keep their labels, and transparent ones are 0. For a Dask or Zarr image
        the classes are learnt at once, and the result is a lazy Dask array.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((96, 192))
    >>> image[:, 96:] = image[:, 96:97]  # stripes on the right
    >>> scribbles = np.zeros(image.shape, np.uint8)
    >>> scribbles[20:76, 40], scribbles[20:76, 150] = 3, 7
    >>> segment(image, scribbles)[48, ::27].tolist()
    [3, 3, 3, 3, 7, 7, 7, 7]
    """
    raster, workers = Raster.of(image), Workers(n_jobs)
    return seeded_sweep(raster, read_scribbles(scribbles, raster), workers).result(workers)


@serial_blas()
def seeded_sweep(raster: Raster, scribbles: Scribbles, workers: Workers) -> Sweep:
    """Learn the scribbled classes, ready to label the whole image."""
    threads, homes = min(workers.threads, MAX_THREADS), _homes(scribbles)
    spots = _spots(raster, scribbles, homes)
    peak = max(float(np.abs(spot.pixels).max()) for spot in spots)
    extractor = BlockExtractor(learn_histograms(spots, peak, threads), raster.shape, raster.name)
    blocks = list(dict.fromkeys(in_turn(homes)))[: max(STUDIED_BLOCKS, len(homes))]
    lesson = _lesson(
        raster, extractor, {block: scribbles.marks[block] for block in blocks}, threads
    )
    _check_seen(scribbles, lesson.scribbled)
    rule = Labeller(*lesson.conclude(), scribbles.values, blanks=True, marks=scribbles.marks)
    known = {study.seen.block: study.seen.evidence(rule) for study in lesson.studies}
    return Sweep(raster, RuleStages(extractor, rule), known)


def _lesson(
    raster: Raster, extractor: BlockExtractor, marks: dict[Block, np.ndarray], threads: int
) -> Lesson:
    blocks, tone = list(marks), extractor.histograms.tone

    def study(block: Block) -> Study | None:
        piece = raster.read(block.grown(HALO, raster.shape))
        seen = extractor.extract(block, piece, max(1, threads // len(blocks)))
        return Study.of(seen, marks[block], tone) if seen else None

    def examples(block: Block) -> Examples:
        return own.examples(own.seeds) if (own := study(block)) else []

    studies = [own for own in spread(study, blocks[:GROWING_BLOCKS], threads) if own]
    others = [pair for own in spread(examples, blocks[GROWING_BLOCKS:], threads) for pair in own]
    return Lesson(studies, others, tone, threads)


def _homes(scribbles: Scribbles) -> list[list[Block]]:
    """For each class, the blocks in which it is scribbled, the fullest first."""
    blocks, size = list(scribbles.marks), len(scribbles.values) + 1
    counts = [np.bincount(own[own > 0], minlength=size) for own in scribbles.marks.values()]
    return [
        [blocks[index] for index in np.argsort(-own, kind="stable") if own[index]]
        for own in np.array(counts).T[1:]
    ]


def _spots(raster: Raster, scribbles: Scribbles, homes: list[list[Block]]) -> list[Batch]:
    """Small squares of the image around scribbled pixels, as many for each class."""
    count, spots = -(-SPOTS // len(homes)), []
    for number, blocks in enumerate(homes, 1):
        for turn in range(count):
            block = blocks[turn % len(blocks)]
            places = np.flatnonzero(scribbles.marks[block] == number)
            y, x = divmod(int(places[len(places) * (2 * turn + 1) // (2 * count)]), block.shape[1])
            top, left = block.top + y, block.left + x
            spot = Block(top, top, left, left).grown(SPOT_SIDE // 2, raster.shape)
            spots.append(to_batch(raster.read(spot), raster.name))
    if not any(spots):
        _check_seen(scribbles, [])
    return [spot for spot in spots if spot]


def _check_seen(scribbles: Scribbles, examples: Examples) -> None:
    unseen = np.delete(scribbles.names, [code for code, _ in examples])
    if len(unseen):
        raise InputError(f"{scribbles.source}: class {unseen[0]} lies on transparent pixels only")
