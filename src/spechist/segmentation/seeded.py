"""Segmentation from scribbles: learn the classes there, let their regions grow, and learn again."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..images import Batch, Workers
from ..threads import spread
from .borders import settle
from .canvas import HALO, Block, Canvas, to_batch
from .discriminant import Discriminant
from .labelling import Labeller, pinned, seeds_in
from .scribbles import Scribbles, read_scribbles
from .sweep import MAX_THREADS, Eye, Seen, Stages, Sweep
from .windows import WINDOW, coverage, learn_histograms, pool

#: Scribbles are learnt from in this many blocks, or as many as it takes to meet every class.
STUDIED_BLOCKS = 64
#: In this many of those, regions grow around the scribbles, this many times.
GROWING_BLOCKS, ROUNDS = 6, 3
#: Cells this near the border of a grown region are not learnt from.
UNSURE = 2
#: The most windows that one block lends to one class.
WINDOWS = 768
#: Knots come from squares of this side around about this many scribbled pixels.
SPOT_SIDE, SPOTS = 48, 16

#: Each class's code, with features x windows. A class may come more than once.
Examples = list[tuple[int, np.ndarray]]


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
    canvas, workers = Canvas.of(image), Workers(n_jobs)
    return seeded_sweep(canvas, read_scribbles(scribbles, canvas), workers).result(workers)


def seeded_sweep(canvas: Canvas, scribbles: Scribbles, workers: Workers) -> Sweep:
    """Learn the scribbled classes, ready to label the whole image."""
    threads = min(workers.threads, MAX_THREADS)
    homes = _homes(scribbles)
    spots = _spots(canvas, scribbles, homes)
    peak = max(float(np.abs(spot.pixels).max()) for spot in spots)
    eye = Eye(learn_histograms(spots, peak, threads), canvas.shape, canvas.name)
    blocks = _in_turn(homes)[: max(STUDIED_BLOCKS, len(homes))]
    inner = max(1, threads // len(blocks))

    def study(block: Block) -> _Study | None:
        seen = eye.look(block, canvas.read(block.grown(HALO, canvas.shape)), inner)
        return seen and _Study.of(seen, scribbles.marks[block])

    growing = [one for one in spread(study, blocks[:GROWING_BLOCKS], threads) if one]
    others = spread(lambda block: _seed_examples(study(block)), blocks[GROWING_BLOCKS:], threads)
    fixed = [example for own in others for example in own]
    examples = fixed + [example for one in growing for example in _seed_examples(one)]
    _check_seen(scribbles, examples)
    rule = Labeller(_learn(examples), scribbles.values, True, scribbles.marks)
    for _ in range(ROUNDS):
        grown = spread(lambda one, by=rule.discriminant: one.grown(by), growing, threads)
        rule = replace(rule, discriminant=_learn(fixed + [pair for own in grown for pair in own]))
    known = {one.seen.block: one.seen.evidence(rule) for one in growing}
    return Sweep(canvas, Stages(eye, rule), known)


class _Study(NamedTuple):
    """A scribbled block."""

    seen: Seen
    windows: np.ndarray  # features x rows x columns, without the halo
    visible: np.ndarray
    seeds: dict[int, np.ndarray]

    @staticmethod
    def of(seen: Seen, marks: np.ndarray) -> _Study:
        core = seen.block.cells_within(seen.outer)
        windows = np.ascontiguousarray(pool(seen.cells, WINDOW)[core])
        if seen.opaque is None:
            return _Study(seen, windows, np.ones(windows.shape[1:], bool), seeds_in(marks))
        marks = marks * seen.opaque[seen.block.within(seen.outer)]
        return _Study(seen, windows, coverage(seen.opaque)[core] == 1, seeds_in(marks))

    def examples(self, regions: Mapping[int, np.ndarray]) -> Examples:
        flat = self.windows.reshape(len(self.windows), -1)
        places = {code: np.flatnonzero(cells) for code, cells in regions.items()}
        return [
            (code, flat.take(own[:: -(-len(own) // WINDOWS)], 1)) for code, own in places.items()
        ]

    def grown(self, discriminant: Discriminant) -> Examples:
        """Examples from the inside of each region that is now joined to its class's scribbles."""
        from scipy import ndimage

        costs = discriminant.costs(self.seen.cells)[self.seen.block.cells_within(self.seen.outer)]
        best = settle(pinned(costs, self.seeds)).argmax(0)
        regions = {}
        for code, seeds in self.seeds.items():
            inside = pool((best == code) & self.visible, UNSURE) > 0.999
            parts = ndimage.label(inside | seeds)[0]
            regions[code] = (np.bincount(parts[seeds], minlength=parts.max() + 1) > 0)[parts]
        return self.examples(regions)


def _seed_examples(study: _Study | None) -> Examples:
    return study.examples(study.seeds) if study else []


def _learn(examples: Examples) -> Discriminant:
    codes = np.unique([code for code, _ in examples])
    classes = [np.hstack([own for other, own in examples if other == code]) for code in codes]
    means = np.array([own.mean(1) for own in classes])
    offsets = np.hstack([own - mean[:, None] for own, mean in zip(classes, means, strict=True)])
    return Discriminant.between(means, codes, offsets @ offsets.T / offsets.shape[1])


def _homes(scribbles: Scribbles) -> list[list[Block]]:
    """For each class, the blocks in which it is scribbled, the fullest first."""
    blocks, size = list(scribbles.marks), len(scribbles.values) + 1
    counts = [np.bincount(own[own > 0], minlength=size) for own in scribbles.marks.values()]
    return [
        [blocks[index] for index in np.argsort(-own, kind="stable") if own[index]]
        for own in np.array(counts).T[1:]
    ]


def _in_turn(homes: list[list[Block]]) -> list[Block]:
    return list(dict.fromkeys(block for turn in zip_longest(*homes) for block in turn if block))


def _spots(canvas: Canvas, scribbles: Scribbles, homes: list[list[Block]]) -> list[Batch]:
    """Small squares of the image around scribbled pixels, as many for each class."""
    count, spots = -(-SPOTS // len(homes)), []
    for number, blocks in enumerate(homes, 1):
        for turn in range(count):
            block = blocks[turn % len(blocks)]
            places = np.flatnonzero(scribbles.marks[block] == number)
            y, x = divmod(int(places[len(places) * (2 * turn + 1) // (2 * count)]), block.shape[1])
            top, left = block.top + y, block.left + x
            spot = Block(top, top, left, left).grown(SPOT_SIDE // 2, canvas.shape)
            spots.append(to_batch(canvas.read(spot), canvas.name))
    if not any(spots):
        _check_seen(scribbles, [])
    return [spot for spot in spots if spot]


def _check_seen(scribbles: Scribbles, examples: Examples) -> None:
    unseen = np.delete(scribbles.values, [code for code, _ in examples])
    if len(unseen):
        raise InputError(f"{scribbles.name}: label {unseen[0]} lies on transparent pixels only")
