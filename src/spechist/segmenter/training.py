"""Scenes and their marks to a `SegmenterModel`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine.pyramid import sample
from ..errors import InputError
from ..features.dense import Channel
from ..images import Workers
from ..images.threads import serial_blas, spread
from ..learning.network import Network, Schedule, train_network
from .cascade import (
    CELLS,
    CONTEXT_LEVELS,
    Cascade,
    Passes,
    Regions,
    context,
    finest,
    logits,
    softmax,
    winners,
)
from .exposure import Affine, Reference, learn_reference
from .model import Classes, Marks, SegmenterModel
from .regions import Field, learn_regions
from .sampling import Draw, draw_pixels, find_patches, labelled
from .scene import Scene, scattered
from .tones import learn_tones

#: Labelled pixels that are learnt from, and other pixels from which the classes' shares are judged.
LABELLED, UNLABELLED = 16_000, 20_000
#: Classes are drawn in proportion to this power of their labelled pixels.
BALANCE = 0.5
COARSE, FINE = Schedule(steps=800), Schedule(steps=600, decay=0.7, seed=1)
#: The noise on a channel of level 1, its growth with each level, and that on the context. Strokes
#: hold fewer independent samples of a coarse channel. The first figures are for the smaller of
#: these amounts of labels, in pixels weighed by their spread, and the second ones for the larger.
AMOUNTS, NOISE, NOISE_GROWTH, CONTEXT_NOISE = (1500, 20_000), (0.55, 0.45), (2.0, 1.4), (0.8, 0.4)
#: Channels that change as the image turns get this much more, so that they count only if decisive.
ORIENTED_NOISE = 3.0
#: Where every pixel is labelled, the weights' decay and the noise are this much weaker.
MASK_DECAY, MASK_NOISE = 0.2, 0.8
#: And this many times as many pixels and steps are taken.
MASK_EFFORT = 3
#: How far the logits may move from the strokes' shares (0) towards the images' (1), or past them.
SHIFTS = np.linspace(0, 1.4, 8)
#: The power of recall in the merit of a shift. It is over 2, as strokes avoid the hard pixels.
RECALL = 2.5
#: Shifts whose merit is about this near to the best are averaged.
TOLERANCE = 0.03
#: Regions grow in this many blocks.
FIELDS = 4


@serial_blas()
def train_segmenter(
    scenes: Sequence[Scene], marks: Sequence[Marks], classes: Classes, workers: Workers
) -> SegmenterModel:
    """Learn the classes, which the marks number from 1. The images' order does not matter."""
    threads, features, bands = workers.threads, scenes[0].features, _bands(scenes)
    scenes, channels = [scene.like(features, bands) for scene in scenes], features.channels(bands)
    patches = find_patches(scenes, marks, classes, threads)
    counts = np.sum([patch.counts for patch in patches], 0)
    shares = counts**BALANCE / (counts**BALANCE).sum()
    covered = counts.sum() / sum(patch.marks.size for patch in patches)
    rates = LABELLED * (1 + covered * (MASK_EFFORT - 1)) * shares / counts
    draws = spread(lambda patch: draw_pixels(patch, rates), patches, threads)

    reference, exposures = _exposures(draws, channels, threads)
    for draw in draws:
        exposures[draw.patch.image](draw.rows, out=draw.rows)
    examples = _Examples(draws, *labelled(draws), exposures, channels, shares, covered)
    regions = examples.regions(threads)
    passes = None if regions and len(regions.codes) == len(counts) else examples.passes(threads)
    tones = learn_tones(examples.rows, examples.codes, channels)
    cascade = Cascade(len(counts), passes, regions, tones)
    knows_grey = any(patch.scene.raster.bands == 1 for patch in patches)
    return SegmenterModel(classes, bands, knows_grey, features, reference, cascade)


def _exposures(
    draws: list[Draw], channels: tuple[Channel, ...], threads: int
) -> tuple[Reference, dict[int, Affine]]:
    """The reference, and for each image what prediction will make of its exposure."""
    scenes = {draw.patch.image: draw.patch.scene for draw in draws}
    overviews = spread(lambda scene: scene.overview, list(scenes.values()), threads)
    known = [labelled([draw for draw in draws if draw.patch.image == image]) for image in scenes]
    reference = learn_reference(overviews, known, channels)
    aligned = spread(lambda overview: reference.align(overview, channels), overviews, threads)
    return reference, dict(zip(scenes, aligned, strict=True))


@dataclass(frozen=True)
class _Examples:
    """The drawn pixels, standardised."""

    draws: list[Draw]
    rows: np.ndarray
    codes: np.ndarray
    exposures: dict[int, Affine]
    channels: tuple[Channel, ...]
    shares: np.ndarray  # in which the classes are shown to a network
    covered: float  # the share of the pixels that is labelled

    def regions(self, threads: int) -> Regions | None:
        fields = [Field.of(d.patch, self.exposures[d.patch.image]) for d in self.draws[:FIELDS]]
        return learn_regions(fields, self.rows, self.codes, self.channels, threads)

    def passes(self, threads: int) -> Passes:
        amount = np.log(sum((1 / draw.crowding).sum() for draw in self.draws))
        least, growth, on_context = (
            np.interp(amount, np.log(AMOUNTS), ends)
            for ends in (NOISE, NOISE_GROWTH, CONTEXT_NOISE)
        )
        noise = least * growth ** np.array([one.level - 1 for one in self.channels])
        noise[[one.oriented for one in self.channels]] *= ORIENTED_NOISE
        scenes = {draw.patch.image: draw.patch.scene for draw in self.draws}
        surveyed = [self.exposures[image](scene.overview.rows) for image, scene in scenes.items()]
        coarse = self._learn(self.rows, np.vstack(surveyed), noise, COARSE)
        seconds = spread(lambda draw: self._second_rows(draw, coarse), self.draws, threads)
        rows, anywhere = map(np.vstack, zip(*seconds, strict=True))
        noise = noise[[one.level < CELLS for one in self.channels]]
        noise = np.append(noise, np.full(rows.shape[1] - len(noise), on_context))
        return Passes(coarse, self._learn(rows, anywhere, noise, FINE))

    def _second_rows(self, draw: Draw, coarse: Network) -> list[np.ndarray]:
        """What the second pass sees at the labelled pixels, and at others all over the patch."""
        described, exposure = draw.patch.described(), self.exposures[draw.patch.image]
        [cells] = logits([coarse.after(*exposure)], described.stacks, CELLS)
        others = scattered(described, draw.patch.block, -(-UNLABELLED // len(self.draws)))
        seen = finest(described.stacks) + context(softmax(cells))
        rows = sample(seen, np.vstack([draw.places, others]))
        n_fine = rows.shape[1] - CONTEXT_LEVELS * len(cells)
        return np.split(exposure.of_first(n_fine, rows.shape[1])(rows), [len(draw.places)])

    def _learn(
        self, rows: np.ndarray, anywhere: np.ndarray, noise: np.ndarray, schedule: Schedule
    ) -> Network:
        ends = MASK_NOISE, MASK_DECAY, MASK_EFFORT
        calm, decay, effort = (1 + self.covered * (end - 1) for end in ends)
        steps = round(effort * schedule.steps)
        schedule = schedule._replace(decay=decay * schedule.decay, steps=steps)
        # The pixels of a dab say less each than those of a line.
        weights = 1 / np.concatenate([draw.crowding for draw in self.draws])
        weights = weights * (self.shares / np.bincount(self.codes, weights))[self.codes]
        network = train_network(rows, self.codes, weights, calm * noise, schedule)
        drawn, found = network.logits(rows.T), network.logits(anywhere.T)
        return network.favouring(_unbiasing(drawn, self.codes, weights, found))


def _unbiasing(
    drawn: np.ndarray, codes: np.ndarray, weights: np.ndarray, anywhere: np.ndarray
) -> np.ndarray:
    """What to add to the logits, since strokes over-represent thin and rare classes.

    They move towards the shares that the classes have in the images, as far as that pays. Strokes
    cannot measure precision, but recall squared over the area found is in proportion to precision
    times recall. Corrections lie on hard pixels, so they hold the shift back.
    """
    n_classes = len(drawn)

    def areas(shift: np.ndarray) -> np.ndarray:
        found = winners(anywhere + shift[:, None]) - 1
        return (np.bincount(found, minlength=n_classes) + 5) / len(found)

    def merit(shift: np.ndarray) -> float:
        right = winners(drawn + shift[:, None]) - 1 == codes
        recalls = np.bincount(codes, weights * right) / shares
        return np.sum(RECALL * np.log(recalls + 1e-3) - np.log(areas(shift)))

    shares = np.bincount(codes, weights)
    shifts = np.outer(SHIFTS, np.log(areas(np.zeros(n_classes)) / shares)).astype(np.float32)
    return softmax(np.array(list(map(merit, shifts))) / TOLERANCE) @ shifts


def _bands(scenes: Sequence[Scene]) -> int:
    """Grey and colour may be mixed, and other numbers of bands may not."""
    first = max((scene.raster for scene in scenes), key=lambda raster: raster.bands)
    for other in (scene.raster for scene in scenes):
        if other.bands != first.bands and (other.bands, first.bands) != (1, 3):
            raise InputError(
                f"{other.name}: {other.bands} bands, but {first.name} has {first.bands}"
            )
    return first.bands
