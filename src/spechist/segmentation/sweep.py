"""Applies a rule to an image block by block, in two stages.

The first turns a block's pixels into evidence, a few values a cell. The second turns that and
the evidence around it into the block's result. Each sees everything that can reach the block, so
there are no seams, and each is the same call in this process and on a cluster.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple, Protocol

import numpy as np

from ..images import Domain, Workers
from ..threads import serial_blas, spread
from .canvas import HALO, Block, Canvas, to_batch, touching
from .windows import CELL, WINDOW, LocalHistograms, coverage, pool

#: Each thread holds about 100 MB of responses and counts.
MAX_THREADS = 8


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

    def amend(self, block: Block, evidence: np.ndarray) -> np.ndarray:
        """A block's evidence, with whatever else is known of that place."""

    def settle(self, evidence: np.ndarray) -> np.ndarray:
        """Planes of scores from planes of evidence."""

    def pixels(self, block: Block, scores: np.ndarray, opaque: np.ndarray | None) -> np.ndarray:
        """A block's result, from the scores of its cells and a rim of one more."""


class Evidence(NamedTuple):
    block: Block
    planes: np.ndarray
    opaque: np.ndarray | None


class Seen(NamedTuple):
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
        planes = planes[self.block.cells_within(self.outer)]
        return Evidence(self.block, rule.amend(self.block, planes), opaque)


@dataclass(frozen=True)
class Eye:
    """Finds the local histograms in pieces of one image."""

    histograms: LocalHistograms
    shape: tuple[int, int]
    name: str
    domain: Domain | None = None

    def look(self, block: Block, piece: np.ndarray, threads: int) -> Seen | None:
        """``piece`` covers the block and its halo. None if all of it is transparent."""
        batch = to_batch(piece, self.name, self.domain)
        if batch is None:
            return None
        opaque = None if batch.masks is None else batch.masks[0]
        cells = self.histograms.cells(batch.pixels, threads)[0]
        return Seen(block, block.grown(HALO, self.shape), cells, opaque)


@dataclass(frozen=True)
class Stages:
    """The two stages for one image. They hold none of its pixels."""

    eye: Eye
    rule: Rule

    @serial_blas()
    def examine(self, block: Block, piece: np.ndarray, threads: int = 1) -> Evidence:
        if seen := self.eye.look(block, piece, threads):
            return seen.evidence(self.rule)
        return Evidence(block, self._nothing(block), np.zeros(block.shape, bool))

    def conclude(self, block: Block, around: list[Evidence]) -> np.ndarray:
        """``around`` is the evidence of the block and of those that touch it."""
        outer = block.grown(CELL * self.rule.reach, self.eye.shape)
        planes = self._nothing(outer)
        for other in around:
            shared = other.block.common(outer)
            planes[shared.cells_within(outer)] = other.planes[shared.cells_within(other.block)]
        scores = np.pad(self.rule.settle(planes), [(0, 0), (1, 1), (1, 1)], "edge")
        rows, columns = block.within(outer, CELL)
        rimmed = scores[:, rows.start : rows.stop + 2, columns.start : columns.stop + 2]
        opaque = next(other.opaque for other in around if other.block == block)
        return self.rule.pixels(block, rimmed, opaque)

    def _nothing(self, block: Block) -> np.ndarray:
        shape = [-(-side // CELL) for side in block.shape]
        return np.tile(self.rule.nothing[:, None, None], shape)


@dataclass(frozen=True)
class Sweep:
    """A rule, ready to run over an image."""

    canvas: Canvas
    stages: Stages
    known: Mapping[Block, Evidence] = field(default_factory=dict)  # need not be examined again

    @serial_blas()
    def result(self, workers: Workers) -> Any:
        """Height x width: a lazy Dask array if the image is chunked, else a NumPy array."""
        if self.canvas.is_lazy:
            from .lazy import lazy_result

            return lazy_result(self.canvas, self.stages)
        result = np.empty(self.canvas.shape, self.stages.rule.dtype)
        for row, strip in zip(self.canvas.grid, self.strips(workers), strict=True):
            result[row[0].top : row[0].bottom] = strip
        return result

    def strips(self, workers: Workers) -> Iterator[np.ndarray]:
        """The result a row of blocks at a time, holding the evidence of three rows at most."""
        grid, threads = self.canvas.grid, min(workers.threads, MAX_THREADS)
        examine = partial(self._examine, threads=max(1, threads // len(grid[0])))
        held = [[], [], spread(examine, grid[0], threads)]
        for row, below in zip(grid, [*grid[1:], []], strict=True):
            held = [*held[1:], spread(examine, below, threads)]
            jobs = [(block, touching(held, column)) for column, block in enumerate(row)]
            yield np.hstack(spread(lambda job: self.stages.conclude(*job), jobs, threads))
            if workers.progress:
                workers.progress(len(row))

    def _examine(self, block: Block, threads: int) -> Evidence:
        if block in self.known:
            return self.known[block]
        piece = self.canvas.read(block.grown(HALO, self.canvas.shape))
        return self.stages.examine(block, piece, threads)
