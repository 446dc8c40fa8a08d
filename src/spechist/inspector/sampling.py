"""Training images to the `Sample` that each detector keeps of them."""

import math
import zlib
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine import shrink_to
from ..features.dense import CELL, Tails
from ..images import Batch, Image, luminance
from ..images.collection import load_mask
from .cells import Cells, cell_maxima, dilated, pack
from .detector import REAL, SIMULATED, SOUND, Sample
from .grain import Grain
from .model import Framing, InspectorModel, Part
from .simulation import damaged, varied

#: Altered copies are cut from windows of this side.
WINDOW = 512
#: The rows that a copy gives for each simulated defect and for a real one, and the share of its
#: sound cells that it gives.
ROWS, SOUND_SHARE = {SIMULATED: 10, REAL: 40}, 0.08
#: A bad part is taken to be defective where its map passes this share of its peak: anywhere, or
#: within its mask, which is often drawn generously.
NEAR_PEAK = 0.75, 0.65
PICTURE_SIDE = 512

type Rows = tuple[np.ndarray, np.ndarray]


class Sampled(NamedTuple):
    samples: list[Sample]  # one an octave
    picture: np.ndarray | None


@dataclass(frozen=True)
class GoodSampler:
    """Describes good parts, with their share of the altered copies."""

    framing: Framing
    octaves: list[int]
    pixels: float  # in one part's copies
    most_copies: float
    keep_images: bool
    side: int | None  # of the window that is taken of each image, if not all of it
    turn: int = 0  # past 0, an image is altered to stand in for another

    def __call__(self, batch: Batch, threads: int) -> list[Sampled]:
        parts = (self.framing.masked(batch, index) for index in range(len(batch.pixels)))
        return [self._described(self.framing.aligned(part), threads) for part in parts]

    def _described(self, part: Part, threads: int) -> Sampled:
        rng, tails, samples = _generator(part, self.turn), self.framing.tails, []
        if self.side:
            part = _window(part, rng, self.side)[0]
        if tails.any_angle and part.pose is None:  # so that no border learns one direction
            turned = partial(np.rot90, k=rng.integers(4), axes=(-2, -1))
            part = Part(turned(part.pixels), None if part.mask is None else turned(part.mask))
        for own in map(part.at, self.octaves):
            area = math.prod(min(side, WINDOW) for side in own.pixels.shape[1:])
            copies = max(1, round(min(self.pixels / area, self.most_copies)))
            rows = [_simulated_rows(tails, own, rng) for _ in range(copies)]
            shown = _altered(own, rng, max(own.pixels.shape))[0] if self.turn else own
            cells = Cells.of(tails, shown.pixels, shown.mask, threads)
            grain = Grain.of(shown.pixels, cells, threads).summary(cells)
            samples.append(Sample(cells.packed(), *_stacked(rows), grain))
        return Sampled(samples, picture(part, self.framing) if self.keep_images else None)


def bad_samples(
    model: InspectorModel, mask: Image | None, copies: int, batch: Batch, threads: int
) -> list[list[Sample]]:
    """For a batch of one. Without a mask, none of it is known to be sound."""
    framing, part = model.framing, model.framing.masked(batch, 0)
    [found], name = model.judge(batch, threads), f"the mask of {batch.names[0]}"
    drawn = np.zeros(found.shape, bool) if mask is None else load_mask(mask, name, found.shape)
    drawn, share = (drawn, NEAR_PEAK[1]) if drawn.any() else (~drawn, NEAR_PEAK[0])
    defects = drawn & (found.map >= share * found.map[drawn].max())
    part = framing.aligned(part)
    marks = [framing.moved(Part(batch.pixels[0, :1], own), part.pose) for own in (defects, drawn)]
    rng, samples = _generator(part, 0), []
    for detector in model.detectors:
        own, rows = part.at(detector.octave), []
        marked, doubtful = (np.asarray(one.at(detector.octave).mask) for one in marks)
        for _ in range(copies):
            copy, window = _altered(own, rng, WINDOW, marked)
            numbers = np.where(marked[window], 1, -doubtful[window].astype(int))
            rows.append(_rows(framing.tails, copy, numbers, REAL, rng))
        samples.append(Sample(None, *_stacked(rows)))
    return [samples]


def picture(part: Part, framing: Framing) -> np.ndarray:
    """Height x width x 1 or 3 bytes, with the training images' brightest value as white."""
    pixels = part.pixels if len(part.pixels) == 3 else luminance(part.pixels[None])
    small = shrink_to(pixels, PICTURE_SIDE) / (framing.domain.peak or 1)
    return np.rint(255 * small.clip(0, 1)).astype(np.uint8).transpose(1, 2, 0).copy()


def _stacked(rows: list[Rows]) -> Rows:
    inputs, kinds = map(np.concatenate, zip(*rows, strict=True))
    return inputs, kinds


def _generator(part: Part, turn: int) -> np.random.Generator:
    """Seeded by the pixels, so that a part's sample depends on no other part."""
    return np.random.default_rng([zlib.crc32(part.pixels[0, ::7, ::7].tobytes()), turn])


def _window(
    part: Part, rng: np.random.Generator, side: int, wanted: np.ndarray | None = None
) -> tuple[Part, tuple[slice, ...]]:
    """One that lies off the grid of cells, and holds a wanted pixel or any judged one."""
    shape, wanted = np.array(part.pixels.shape[1:]), part.mask if wanted is None else wanted
    centre = rng.integers(shape) if wanted is None else rng.choice(np.argwhere(wanted))
    start = np.clip(centre - side // 2, 0, np.maximum(shape - side, 0))
    start = np.minimum(start + rng.integers(np.minimum(CELL, 1 + shape // 8)), centre)
    window = tuple(slice(first, first + side) for first in start)
    mask = None if part.mask is None or not part.mask[window].any() else part.mask[window]
    return Part(part.pixels[:, *window], mask), window


def _altered(
    part: Part, rng: np.random.Generator, side: int, wanted: np.ndarray | None = None
) -> tuple[Part, tuple[slice, ...]]:
    own, window = _window(part, rng, side, wanted)
    return Part(varied(own.pixels, rng), own.mask), window


def _simulated_rows(tails: Tails, part: Part, rng: np.random.Generator) -> Rows:
    copy, _ = _altered(part, rng, WINDOW)
    pixels, numbers = damaged(copy.pixels, rng)
    return _rows(tails, Part(pixels, copy.mask), numbers, SIMULATED, rng)


def _rows(
    tails: Tails, part: Part, numbers: np.ndarray, kind: int, rng: np.random.Generator
) -> Rows:
    """Inputs and kinds of some cells of each numbered defect, and of some that are clear of all."""
    cells = Cells.of(tails, part.pixels, part.mask)
    judged = True if cells.judged is None else cells.judged
    defects = (cell_maxima(numbers, CELL) * judged).ravel()
    clear = np.flatnonzero(judged & ~dilated(cell_maxima(numbers != 0, CELL)))
    picks = [rng.permutation(clear)[: math.ceil(SOUND_SHARE * len(clear)) + 8]]
    for number in np.unique(defects[defects > 0]):
        picks.append(rng.choice(np.flatnonzero(defects == number), ROWS[kind]))
    places, inputs = np.concatenate(picks), cells.inputs()
    kinds = np.where(defects[places] > 0, kind, SOUND).astype(np.int8)
    return pack(inputs.reshape(len(inputs), -1)[:, places].T.copy()), kinds
