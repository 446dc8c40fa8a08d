"""Learns classes from scribbles, lets their regions grow, and learns again from those."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple, TypeAlias

import numpy as np

from ..classifier.local.stages import BlockFeatures, pinned, seeds_in
from ..engine.windows import CELL, coverage, pool
from ..features.local import WINDOW
from ..images.threads import spread
from ..learning.discriminant import UNLIKELY, Discriminant
from ..learning.potts import BROAD, FINE, MEDIUM, Smoothing

ROUNDS = 3
#: The most windows that one block lends to one class.
WINDOWS = 768
#: A class survives a smoothing if this share of its scribbled cells keep their label unaided.
KEPT = 0.6

#: Classes' codes, each with features x windows. A class may come more than once.
Examples: TypeAlias = list[tuple[int, np.ndarray]]


class Study(NamedTuple):
    """A scribbled block. Its arrays leave out the halo."""

    seen: BlockFeatures
    windows: np.ndarray  # features x rows x columns
    visible: np.ndarray
    seeds: dict[int, np.ndarray]

    @staticmethod
    def of(seen: BlockFeatures, marks: np.ndarray, tone: np.ndarray) -> Study:
        core = (..., *seen.block.within(seen.outer, CELL))
        windows = np.ascontiguousarray(pool(seen.cells, WINDOW)[core])
        windows[tone] = seen.cells[tone][core]  # a window would dilute a small object's tone
        if seen.opaque is None:
            return Study(seen, windows, np.ones(windows.shape[1:], bool), seeds_in(marks))
        marks = marks * seen.opaque[seen.block.within(seen.outer)]
        return Study(seen, windows, coverage(seen.opaque)[core] == 1, seeds_in(marks))

    def examples(self, regions: Mapping[int, np.ndarray]) -> Examples:
        flat = self.windows.reshape(len(self.windows), -1)
        places = {code: np.flatnonzero(cells) for code, cells in regions.items()}
        return [(code, flat.take(at[:: -(-len(at) // WINDOWS)], 1)) for code, at in places.items()]

    def costs(self, discriminant: Discriminant) -> np.ndarray:
        return discriminant.costs(self.seen.cells)[
            ..., *self.seen.block.within(self.seen.outer, CELL)
        ]

    def grown(self, discriminant: Discriminant, smoothing: Smoothing) -> Examples:
        """Examples from well inside each region that is joined to its class's scribbles."""
        from scipy import ndimage

        best = smoothing.settle(pinned(self.costs(discriminant), self.seeds)).argmax(0)
        regions = {}
        for code, seeds in self.seeds.items():
            inside = pool((best == code) & self.visible, smoothing.evidence) > 0.999
            parts, count = ndimage.label(inside | seeds)
            regions[code] = (np.bincount(parts[seeds], minlength=count + 1) > 0)[parts]
        return self.examples(regions)


@dataclass(frozen=True)
class Lesson:
    """The blocks in which regions grow, and examples from the scribbles of all the others."""

    studies: list[Study]
    others: Examples
    tone: np.ndarray
    threads: int

    @property
    def scribbled(self) -> Examples:
        return self.others + [pair for one in self.studies for pair in one.examples(one.seeds)]

    def conclude(self) -> tuple[Discriminant, Smoothing]:
        """A rule, and the broadest smoothing that leaves room for the scribbled things."""
        scribbled = self.scribbled
        first = self._learn(scribbled)
        for smoothing in (BROAD, MEDIUM):
            if self._survive(first, smoothing.doubled):
                grown = self._grow(first, smoothing)
                if self._survive(grown, smoothing.doubled):
                    return grown, smoothing
        # Things smaller than the filters are outlined better without them, if that can be done.
        plain = self._learn([(code, own * self.tone[:, None]) for code, own in scribbled])
        return plain if self._survive(plain, FINE) else first, FINE

    def _grow(self, discriminant: Discriminant, smoothing: Smoothing) -> Discriminant:
        for _ in range(ROUNDS):
            grow = partial(Study.grown, discriminant=discriminant, smoothing=smoothing)
            grown = spread(grow, self.studies, self.threads)
            discriminant = self._learn(self.others + [pair for own in grown for pair in own])
        return discriminant

    def _survive(self, discriminant: Discriminant, smoothing: Smoothing) -> bool:
        kept, drawn = np.zeros((2, len(discriminant.by_all.starts)))
        for study in self.studies:
            best = smoothing.settle(np.minimum(study.costs(discriminant), UNLIKELY)).argmax(0)
            for code, cells in study.seeds.items():
                kept[code] += np.count_nonzero(best[cells] == code)
                drawn[code] += np.count_nonzero(cells)
        return bool((kept >= KEPT * drawn).all())

    def _learn(self, examples: Examples) -> Discriminant:
        codes = np.unique([code for code, _ in examples])
        classes = [np.hstack([own for other, own in examples if other == code]) for code in codes]
        means = np.array([own.mean(1) for own in classes])
        offsets = np.hstack([own - mean[:, None] for own, mean in zip(classes, means, strict=True)])
        return Discriminant.between(means, codes, offsets @ offsets.T / offsets.shape[1], self.tone)
