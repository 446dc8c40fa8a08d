"""A rule on local histograms, as the two stages of a sweep.

The first turns a block's pixels into evidence, a few values a cell. The second turns that and
the evidence around it into the block's result.
"""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from ...engine.windows import CELL, best_classes, coverage, pool
from ...features.local import WINDOW, LocalHistograms
from ...images import Domain
from ...images.raster import Block, to_batch
from ...images.threads import serial_blas
from ...learning.discriminant import Discriminant
from ...learning.potts import Smoothing

#: Pixels read around a block: more than filters and windows reach together.
HALO = 32


class Rule(Protocol):
    """What is to be said of each pixel."""

    @property
    def reach(self) -> int:
        """No evidence further than this many cells away changes a pixel."""

    @property
    def nothing(self) -> np.ndarray:
        """The evidence in a cell that cannot be seen: zeros, one for each plane."""

    @property
    def dtype(self) -> np.dtype: ...

    def measure(self, cells: np.ndarray) -> np.ndarray:
        """Planes of evidence from planes of features."""

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        """Planes of scores from planes of evidence."""

    def pixels(self, block: Block, scores: np.ndarray, opaque: np.ndarray | None) -> np.ndarray:
        """A block's result, from the scores of its cells and a rim of one more."""


class Evidence(NamedTuple):
    block: Block
    planes: np.ndarray
    opaque: np.ndarray | None


class BlockFeatures(NamedTuple):
    """A block's features, with its halo's."""

    block: Block
    outer: Block
    cells: np.ndarray
    opaque: np.ndarray | None  # over `outer`

    def trust(self) -> np.ndarray:
        """1 in each cell, falling to 0 where filters and windows reach transparent pixels."""
        if self.opaque is None:
            return np.ones(self.cells.shape[1:], np.float32)
        return np.clip(2 * pool(coverage(self.opaque), 2 * WINDOW) - 1, 0, 1) ** 2

    def evidence(self, rule: Rule) -> Evidence:
        planes, opaque = rule.measure(self.cells), None
        if self.opaque is not None:
            planes = (planes * self.trust()).astype(planes.dtype)
            opaque = self.opaque[self.block.within(self.outer)]
        planes = planes[..., *self.block.within(self.outer, CELL)]
        return Evidence(self.block, planes, opaque)


@dataclass(frozen=True)
class BlockExtractor:
    """Finds the local histograms in pieces of one image."""

    histograms: LocalHistograms
    shape: tuple[int, int]
    name: str
    domain: Domain | None = None

    def extract(self, block: Block, piece: np.ndarray, threads: int) -> BlockFeatures | None:
        """``piece`` covers the block and its halo. None if all of it is transparent."""
        batch = to_batch(piece, self.name, self.domain)
        if batch is None:
            return None
        opaque = None if batch.masks is None else batch.masks[0]
        cells = self.histograms.cells(batch.pixels, threads)[0]
        return BlockFeatures(block, block.grown(HALO, self.shape), cells, opaque)


@dataclass(frozen=True)
class RuleStages:
    """The two stages for one image. They hold none of its pixels."""

    extractor: BlockExtractor
    rule: Rule

    halo = HALO

    @property
    def dtype(self) -> np.dtype:
        return self.rule.dtype

    @serial_blas()
    def examine(self, block: Block, piece: np.ndarray, threads: int = 1) -> Evidence:
        if seen := self.extractor.extract(block, piece, threads):
            return seen.evidence(self.rule)
        return Evidence(block, self._nothing(block), np.zeros(block.shape, bool))

    def conclude(self, block: Block, around: list[Evidence]) -> np.ndarray:
        """``around`` is the evidence of the block and of those that touch it."""
        outer = block.grown(CELL * self.rule.reach, self.extractor.shape)
        planes = self._nothing(outer)
        for other in around:
            shared = other.block.common(outer)
            planes[..., *shared.within(outer, CELL)] = other.planes[
                ..., *shared.within(other.block, CELL)
            ]
        scores = np.pad(self.rule.settle(planes), [(0, 0), (1, 1), (1, 1)], "edge")
        rows, columns = block.within(outer, CELL)
        rimmed = scores[:, rows.start : rows.stop + 2, columns.start : columns.stop + 2]
        opaque = next(other.opaque for other in around if other.block == block)
        return self.rule.pixels(block, rimmed, opaque)

    def _nothing(self, block: Block) -> np.ndarray:
        shape = [-(-side // CELL) for side in block.shape]
        return np.tile(self.rule.nothing[:, None, None], shape)


@dataclass(frozen=True)
class Labeller:
    """The `Rule` that gives each pixel a class."""

    discriminant: Discriminant
    smoothing: Smoothing
    values: np.ndarray  # what the result holds for each class
    #: Whether transparent pixels are 0 in the result, or take the class of their surroundings.
    blanks: bool

    @property
    def reach(self) -> int:
        return self.smoothing.reach

    @property
    def nothing(self) -> np.ndarray:
        return np.zeros(len(self.values), np.uint8)

    @property
    def dtype(self) -> np.dtype:
        return self.values.dtype

    def measure(self, cells: np.ndarray) -> np.ndarray:
        return self.discriminant.costs(cells)

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        return self.smoothing.settle(evidence)

    def pixels(self, block: Block, scores: np.ndarray, opaque: np.ndarray | None) -> np.ndarray:
        codes = best_classes(scores)[: block.shape[0], : block.shape[1]]
        labels = self.values.take(codes)
        if self.blanks and opaque is not None:
            labels[~opaque] = 0
        return labels
