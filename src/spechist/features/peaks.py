"""The most striking spot, line and edge anywhere in an image. One small defect moves these."""

from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby, product

import numpy as np

from ..engine import shrink_to
from ..errors import InputError
from ..images import Batch
from .dense import CELL, Tails, n_tints
from .texture import Groups


@dataclass(frozen=True, eq=False)
class Peaks:
    TAG = "peaks"

    tails: Tails = field(default_factory=Tails)
    #: A larger image is shrunk to this side.
    side: int = 2048
    #: The share of its mean over the image that is taken from a channel, since grain raises both.
    grain: float = 0.9
    #: A crack runs on where grain does not, so channels are also averaged along this many cells.
    run: int = 5

    def __post_init__(self) -> None:
        if min(self.side, self.run) < 1 or not 0 <= self.grain <= 1:
            raise InputError(f"impossible settings: {self}")

    def groups(self, batch: Batch, threads: int = 1) -> Groups:
        """Images x the channels of `Tails`, in one cell and along a run; and images x `kinds`."""
        large = max(batch.pixels.shape[2:]) > self.side
        pixels = shrink_to(batch.pixels, self.side) if large else batch.pixels
        masks = [None] * len(pixels) if batch.masks is None else batch.masks
        runs = [len(list(run)) for _, run in groupby(self._names(pixels.shape[1]))]
        found = [self._highest(*one, threads) for one in zip(pixels, masks, strict=True)]
        peaks, along = np.array(found, np.float32).swapaxes(0, 1)
        turned = np.maximum.reduceat(peaks, np.cumsum(runs) - runs, 1)
        return {"peaks": peaks, "runs": 1.5 * along, "any angle": 2 * turned}

    def kinds(self, bands: int) -> dict[str, list[int]]:
        """Each kind of mark, in words, and the channels that answer to it."""
        kinds: dict[str, list[int]] = {}
        for index, name in enumerate(self._names(bands)):
            kinds.setdefault(name, []).append(index)
        return kinds

    def _highest(self, pixels: np.ndarray, mask: np.ndarray | None, threads: int) -> np.ndarray:
        """2 x channels: in one cell, and along a run."""
        peaks, runs = [], []
        for level in self.tails.levels(pixels, threads):
            inner = _inner(level.shape[1:], mask)
            cells = level[:, inner]
            grain = self.grain * cells.mean(1)
            down, across = (_runs(side, self.run) for side in inner.shape)
            peaks.append(cells.max(1) - grain)
            runs.append(np.maximum(down @ level, level @ across.T)[:, inner].max(1) - grain)
        return np.array([np.concatenate(peaks), np.concatenate(runs)])

    def _names(self, bands: int) -> list[str]:
        """In the order of the channels of `Tails.levels`."""
        names, tints = [], range(1, n_tints(bands) + 1)
        for level in range(self.tails.n_levels):
            finer = self.tails.filters[:1] if level else self.tails.fine
            for filters, width in (finer, 2 << level), (self.tails.filters, 5 << level):
                for sign in "dark", "bright":
                    shapes = (one.name.partition("(")[0] for one in filters)
                    names += [f"{sign} {_MARKS[shape]} of {width} px" for shape in shapes]
            for tint, sign in product(tints, "-+"):
                names.append(f"coloured spots of {5 << level} px, tint {sign}{tint}")
            names.append(f"bright patches of {CELL << level} px")
            names += [f"coloured patches of {CELL << level} px, tint {tint}" for tint in tints]
        return names


_MARKS = {"spot": "spots", "ridge": "lines", "edge": "steps"}


@lru_cache(64)
def _runs(side: int, length: int) -> np.ndarray:
    """The matrix that averages each cell with its neighbours in line."""
    near = np.abs(np.arange(side) - np.arange(side)[:, None]) <= length // 2
    return (near / near.sum(1, keepdims=True)).astype(np.float32)


def _inner(shape: tuple[int, ...], mask: np.ndarray | None) -> np.ndarray:
    """The cells that are clear of the border and of the mask's, where filters ring. Else all."""
    whole = np.ones(shape, bool)
    if mask is not None:
        for axis, count in enumerate(shape):
            starts = np.arange(count) * mask.shape[axis] // count
            whole = mask = np.logical_and.reduceat(mask, starts, axis)
    rimmed = np.zeros(np.add(shape, 2), bool)
    rimmed[1:-1, 1:-1] = whole
    rows = rimmed[:-2] & rimmed[1:-1] & rimmed[2:]
    inner = rows[:, :-2] & rows[:, 1:-1] & rows[:, 2:]
    return next(cells for cells in (inner, whole, ~whole) if cells.any())
