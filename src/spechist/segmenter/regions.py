"""Finds the classes that cover broad regions, lets those grow from their strokes, and learns them.

A dab says little about a whole texture, and nothing about its border. So where two classes or
more are broad, the insides of the regions that are found become examples too (self-training).
"""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ..engine.pyramid import sample
from ..engine.windows import pool
from ..features.dense import Channel
from ..images.threads import spread
from ..learning.network import Network, Schedule, train_network
from ..learning.potts import BROAD
from .cascade import CELLS, FINE_SCALES, Regions, drawn_shares, logits, settled, softmax, winners
from .exposure import Affine
from .sampling import Patch
from .scene import Described

#: For the networks that only find examples, and for the one that is kept.
TRIAL, FINAL = Schedule(steps=150), Schedule(steps=300)
NOISE, NOISE_GROWTH = 0.5, 1.6
#: Values get this much more, as light falls unevenly over a broad region.
SHADING = 3
#: Channels up to this level are seen. Wider ones would pull borders towards the stronger texture.
TOP_LEVEL = 4
#: A class is broad if these shares of its strokes and its sure cells outlast a strong smoothing,
#: and the last one of the sure cells of all such classes.
KEPT_STROKES, KEPT_CELLS, KEPT_IN_ALL = 0.97, 0.7, 0.945
#: A stroke may lie this many cells beyond its region, and examples lie this far inside it.
SLACK, MARGIN = 3, 2
#: How many cells from their strokes regions may grow, in each round.
REACHES = 16, 40
#: The examples of each class from strokes, and of all from their regions.
STROKES, EXAMPLES = 500, 5000
#: The probability from which a cell is sure.
SURE = 0.9


class Field(NamedTuple):
    """A rectangle of a training image in which regions may grow."""

    described: Described
    exposure: Affine
    marks: np.ndarray

    @staticmethod
    def of(patch: Patch, exposure: Affine) -> Field:
        described = patch.described()
        marks = np.zeros(described.outer.shape, np.uint8)
        marks[patch.block.within(described.outer)] = patch.marks
        return Field(described, exposure, marks)

    def probabilities(self, network: Network) -> np.ndarray:
        [cells] = logits([network.after(*self.exposure)], self.described.stacks, CELLS)
        return softmax(cells)

    @property
    def visible(self) -> np.ndarray | bool:
        opaque = self.described.opaque
        return True if opaque is None else opaque[:: 1 << CELLS, :: 1 << CELLS]


def learn_regions(
    fields: Sequence[Field],
    rows: np.ndarray,
    codes: np.ndarray,
    channels: Sequence[Channel],
    threads: int,
) -> Regions | None:
    """From the labelled pixels' standardised rows. None unless two classes or more are broad."""
    kept = np.concatenate(
        [_some(np.flatnonzero(codes == c), STROKES) for c in range(codes.max() + 1)]
    )
    strokes = rows[kept], codes[kept]
    network = _learn(*strokes, channels, TRIAL)
    counts: np.ndarray = np.sum(spread(partial(_survivors, network), fields, threads), 0)
    drawn, drawn_kept, sure, sure_kept = counts
    broad = np.flatnonzero((drawn_kept > KEPT_STROKES * drawn) & (sure_kept > KEPT_CELLS * sure))
    if len(broad) < 2 or sure_kept[broad].sum() < KEPT_IN_ALL * sure[broad].sum():
        return None
    for reach in REACHES:
        grow = partial(_insides, network, broad, reach, EXAMPLES // len(fields))
        rows, codes = map(np.concatenate, zip(strokes, *spread(grow, fields, threads), strict=True))
        network = _learn(rows, codes, channels, FINAL if reach == REACHES[-1] else TRIAL)
    own = Network(network.hidden, network.output[broad], network.biases[broad])
    return Regions(own, tuple(broad.tolist()))


def _learn(
    rows: np.ndarray, codes: np.ndarray, channels: Sequence[Channel], schedule: Schedule
) -> Network:
    seen = np.array([_is_narrow(channel) for channel in channels])
    noise = NOISE * NOISE_GROWTH ** np.array([channel.level - 1 for channel in channels])
    noise[[channel.name == "value" for channel in channels]] *= SHADING
    weights = 1 / np.bincount(codes)[codes]
    return train_network(rows[:, seen], codes, weights, noise[seen], schedule).widened(seen)


def _is_narrow(channel: Channel) -> bool:
    if channel.pooled:
        return (
            channel.level <= min(TOP_LEVEL, max(channel.scale - 1, 0) + 3)
            and channel.scale < FINE_SCALES
        )
    return channel.level <= CELLS


def _survivors(network: Network, field: Field) -> np.ndarray:
    """By class: the pixels drawn and the cells that are sure, each before and after smoothing."""
    cells = field.probabilities(network)
    before, after = winners(cells) - 1, winners(settled(cells, BROAD.doubled)) - 1
    rows, columns = np.divmod(np.flatnonzero(field.marks > 0), field.marks.shape[1])
    drawn, regions = field.marks[rows, columns] - 1, after == np.arange(len(cells))[:, None, None]
    near = pool(regions, SLACK)[drawn, rows >> CELLS, columns >> CELLS] > 1e-3
    sure = field.visible & (cells.max(0) > SURE)
    groups = drawn, drawn[near], before[sure], before[sure & (before == after)]
    return np.array([np.bincount(codes, minlength=len(cells)) for codes in groups])


def _insides(
    network: Network, broad: np.ndarray, reach: int, count: int, field: Field
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and codes of up to ``count`` cells well inside the broad classes' regions."""
    probabilities = field.probabilities(network)
    best = winners(settled(probabilities, BROAD)).astype(int) - 1
    inside = pool((best == broad[:, None, None]) & field.visible, MARGIN) > 0.999
    near = pool(drawn_shares(field.marks, len(probabilities))[broad] > 0, reach) > 1e-8
    cells = _some(np.argwhere((inside & near).any(0)), count)
    return field.exposure(sample(field.described.stacks, cells << CELLS)), best[*cells.T]


def _some(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.sort(np.random.default_rng(0).permutation(len(items))[:count])]
