"""Finds the classes that cover broad regions, lets those grow from their strokes, and learns them.

A dab says little about a whole texture, and nothing about its border. So where two classes or
more are broad, the insides of the regions that are found become examples too (self-training).
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.windows import pool
from ..features.dense import Channel, sample
from ..learning.network import Network, Schedule, train_network
from ..learning.potts import BROAD
from .cascade import CELLS, Regions, logits, settled, softmax, winners
from .exposure import Affine
from .sampling import Patch
from .scene import Described

SCHEDULE = Schedule(steps=150)
NOISE, NOISE_GROWTH = 0.5, 1.4
#: Channels up to this level are seen. Wider ones would pull borders towards the stronger texture.
TOP_LEVEL = 4
#: A class is broad if these shares of its strokes, and its sure cells, outlast a strong smoothing.
KEPT_STROKES, KEPT_CELLS = 0.97, 0.94
#: A stroke may lie this many cells beyond its region, and examples lie this far inside it.
SLACK, MARGIN = 3, 3
#: Rounds of growth; the examples of each class from strokes, and of all from their regions.
ROUNDS, STROKES, EXAMPLES = 2, 500, 5000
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
    fields: Sequence[Field], rows: np.ndarray, codes: np.ndarray, channels: Sequence[Channel]
) -> Regions | None:
    """From the labelled pixels' standardised rows. None unless two classes or more are broad."""
    kept = np.concatenate(
        [_some(np.flatnonzero(codes == code), STROKES) for code in np.unique(codes)]
    )
    rows, codes = rows[kept], codes[kept]
    network = _learn(rows, codes, channels)
    cells = [field.probabilities(network) for field in fields]
    broad = _broad_classes(fields, cells)
    if len(broad) < 2:
        return None
    for turn in range(ROUNDS):
        cells = [field.probabilities(network) for field in fields] if turn else cells
        grown = [
            _insides(*pair, broad, EXAMPLES // len(fields))
            for pair in zip(fields, cells, strict=True)
        ]
        more_rows, more_codes = map(np.concatenate, zip((rows, codes), *grown, strict=True))
        network = _learn(more_rows, more_codes, channels)
    own = Network(network.hidden, network.output[broad], network.biases[broad])
    return Regions(own, tuple(broad.tolist()))


def _learn(rows: np.ndarray, codes: np.ndarray, channels: Sequence[Channel]) -> Network:
    seen = np.array([_is_narrow(channel) for channel in channels])
    noise = NOISE * NOISE_GROWTH ** np.array([channel.level - 1 for channel in channels])
    shares = np.ones(codes.max() + 1)
    return train_network(rows[:, seen], codes, shares, noise[seen], SCHEDULE).widened(seen)


def _is_narrow(channel: Channel) -> bool:
    if channel.pooled:
        return channel.level <= min(TOP_LEVEL, max(channel.scale - 1, 0) + 3) and channel.scale < 3
    return channel.level <= CELLS


def _broad_classes(fields: Sequence[Field], cells: list[np.ndarray]) -> np.ndarray:
    n_classes = len(cells[0])
    strokes, strokes_kept, found, found_kept = np.zeros((4, n_classes))
    for field, probabilities in zip(fields, cells, strict=True):
        before, after = winners(probabilities), winners(settled(probabilities, BROAD.doubled))
        regions = after == np.arange(1, n_classes + 1)[:, None, None]
        rows, columns = np.nonzero(field.marks)
        codes = field.marks[rows, columns] - 1
        near = pool(regions, SLACK)[codes, rows >> CELLS, columns >> CELLS] > 1e-3
        strokes += np.bincount(codes, minlength=n_classes)
        strokes_kept += np.bincount(codes, near, n_classes)
        visible = field.visible & (probabilities.max(0) > SURE)
        found += np.bincount(before[visible] - 1, minlength=n_classes)
        found_kept += np.bincount(before[visible & (before == after)] - 1, minlength=n_classes)
    return np.flatnonzero(
        (strokes_kept > KEPT_STROKES * strokes) & (found_kept > KEPT_CELLS * found)
    )


def _insides(
    field: Field, probabilities: np.ndarray, broad: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Rows and codes of up to ``count`` cells well inside the broad classes' regions."""
    best = winners(settled(probabilities, BROAD)).astype(int) - 1
    inside = pool((best == broad[:, None, None]) & field.visible, MARGIN).max(0) > 0.999
    cells = _some(np.argwhere(inside), count)
    return field.exposure(sample(field.described.stacks, cells << CELLS)), best[*cells.T]


def _some(items: np.ndarray, count: int) -> np.ndarray:
    return items[np.sort(np.random.default_rng(0).permutation(len(items))[:count])]
