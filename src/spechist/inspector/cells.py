"""An image as grids of cells, the forms in which a detector reads them, and how they are kept."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..engine import resample
from ..engine.pyramid import expand, reduce
from ..errors import InputError
from ..features.dense import CELL, Tails, n_tints

#: A tint's weight beside brightness, which varies more.
TINT = 3.0
#: The weight of the fine detail beside one channel of the second level.
ROUGHNESS = 3.0
#: On a grid of another size, this many cells keep their distance from each border.
MARGIN = 3
#: Features are kept as bytes, with this many steps to a unit.
STEPS = 24

type Shape = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Cells:
    """An image's `Tails`, taken halfway to its own mean: one batch is rougher than the next."""

    TAG = "cells"

    levels: tuple[np.ndarray, ...]  # channels x rows x columns; int8 once `packed`
    n_tones: int
    judged: np.ndarray | None  # which cells of the first level count, if not all

    def __post_init__(self) -> None:
        grids = [tuple(-(-side >> i) for side in self.shape) for i in range(len(self.levels))]
        fitting = [level.shape[1:] for level in self.levels] == grids and min(self.shape) > 0
        if not (fitting and 0 < self.n_tones < min(map(len, self.levels))):
            raise InputError("the levels of an image's cells do not fit each other")
        if self.judged is not None and (self.judged.shape, self.judged.dtype) != (self.shape, bool):
            raise InputError("an image's mask does not fit its cells")

    @staticmethod
    def of(tails: Tails, pixels: np.ndarray, mask: np.ndarray | None, threads: int = 1) -> Cells:
        levels, n_tones = tails.levels(pixels, threads), 1 + n_tints(len(pixels))
        judged = None if mask is None else cell_maxima(mask, CELL)
        for index, level in enumerate(levels):
            responses = level[:-n_tones]
            if mask is not None:  # what was painted over is smooth, which would look like a defect
                clear = ~cell_maxima(~mask, CELL << index)
                clear = (clear if clear.any() else cell_maxima(mask, CELL << index)).astype("f4")
                np.maximum(responses, inpainted(responses * clear, clear), out=responses)
            responses -= responses.mean((1, 2), keepdims=True) / 2
            level[len(responses) + 1 :] *= TINT
        return Cells(tuple(levels), n_tones, judged)

    @property
    def shape(self) -> Shape:
        height, width = self.levels[0].shape[1:]
        return height, width

    def packed(self) -> Cells:
        return Cells(tuple(map(pack, self.levels)), self.n_tones, self.judged)

    def unpacked(self) -> Cells:
        return Cells(tuple(map(unpack, self.levels)), self.n_tones, self.judged)

    def contrasts(self, index: int) -> np.ndarray:
        """A level's responses against their surroundings, and its tones with either sign."""
        level = self.levels[index]
        responses, coarse = level[: -self.n_tones], reduce(level[: -self.n_tones])
        coarse += coarse.mean((1, 2), keepdims=True)
        coarse *= -0.5
        contrasts = np.empty((len(level) + self.n_tones, *level.shape[1:]), np.float32)
        around = expand(coarse, 1, level.shape[1:], out=contrasts[: len(responses)])
        around += responses
        contrasts[len(responses) :] = *level[-self.n_tones :], *-level[-self.n_tones :]
        return contrasts

    def appearance(self) -> np.ndarray:
        """For the memory: the second level, and the `roughness`."""
        roughness = resample(self.roughness(), self.levels[1].shape[1:])
        return np.concatenate([self.levels[1], np.float32(ROUGHNESS) * roughness[None]])

    def roughness(self) -> np.ndarray:
        """The mean of the channels that the first level alone has."""
        first, second = self.levels[:2]
        return first[: len(first) - len(second)].mean(0)

    def overall(self) -> np.ndarray:
        """Each channel's mean and deviation over the whole image."""
        flat = [level.reshape(len(level), -1) for level in self.levels]
        means = np.concatenate([own.mean(1) for own in flat])
        squares = np.concatenate([np.einsum("cn,cn->c", own, own) / own.shape[1] for own in flat])
        return np.append(2 * means, np.sqrt(np.maximum(squares - means**2, 0)))

    def inputs(self) -> np.ndarray:
        """For the perceptron: every level on the first one's grid, and how near the borders are."""
        levels = [enlarged(own, index, self.shape) for index, own in enumerate(self.levels)]
        return np.concatenate([*levels, nearness(self.shape)])

    def highest(self, values: np.ndarray) -> float:
        """Of values on the first level's grid, among the cells that count."""
        return float((values if self.judged is None else values[self.judged]).max())


def pack(features: np.ndarray) -> np.ndarray:
    return np.rint(features * STEPS).clip(-127, 127).astype(np.int8)


def unpack(features: np.ndarray) -> np.ndarray:
    return features * np.float32(1 / STEPS)


def cell_maxima(values: np.ndarray, side: int) -> np.ndarray:
    """The largest value in each square of this side."""
    for _ in range(2):
        whole = np.pad(values, [(0, -len(values) % side), (0, 0)], "edge")
        values = whole.reshape(-1, side, whole.shape[1]).max(1).T
    return np.ascontiguousarray(values)


def dilated(planes: np.ndarray) -> np.ndarray:
    """The largest value within one cell, over the last two axes."""
    for _ in range(2):
        wider = planes.copy()
        np.maximum(wider[..., 1:, :], planes[..., :-1, :], out=wider[..., 1:, :])
        np.maximum(wider[..., :-1, :], planes[..., 1:, :], out=wider[..., :-1, :])
        planes = wider.swapaxes(-1, -2)
    return planes


def enlarged(planes: np.ndarray, octaves: int, shape: Sequence[int]) -> np.ndarray:
    """Bilinear between the cells' centres, on a grid that is so many octaves finer."""
    if not octaves:
        return planes
    height, width = (side << octaves for side in planes.shape[-2:])
    return resample(planes, (height, width))[..., : shape[0], : shape[1]]


def stretched(planes: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """On a grid of another size: borders stay borders, and the middle stretches."""
    for axis, side in zip((-2, -1), shape, strict=True):
        if planes.shape[axis] != side:
            planes = planes.take(_places(planes.shape[axis], side), axis)
    return planes


@lru_cache(256)
def _places(old: int, new: int) -> np.ndarray:
    margin = min(MARGIN, old // 4, new // 4)
    steps, places = ([0, margin, side - 1 - margin, side - 1] for side in (new, old))
    return np.rint(np.interp(np.arange(new), steps, places)).astype(np.intp)


@lru_cache(16)
def nearness(shape: Shape) -> np.ndarray:
    """To the top or bottom, and to either side: 1 on the border, and falling fast."""
    y, x = (np.exp(-np.minimum(own, own[::-1]) / 2) for own in map(np.arange, shape))
    return np.array(np.broadcast_arrays(y[:, None], x), np.float32)


def inpainted(weighted: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Values times their weights, with the gaps filled from ever coarser octaves."""
    if max(weights.shape) == 1 or weights.min() > 0.5:
        return weighted / np.maximum(weights, np.float32(1e-30))
    coarse = expand(inpainted(reduce(weighted), reduce(weights)), 1, weights.shape)
    return (weighted + np.maximum(0.5 - weights, 0) * coarse) / np.maximum(weights, 0.5)
