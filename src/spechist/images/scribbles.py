"""Label images and coloured strokes to class numbers, kept only for the blocks that have any."""

from __future__ import annotations

from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from .raster import Block, Raster

MAX_CLASSES = 255


class Scribbles(NamedTuple):
    """Classes are in the order of their labels, or of their colours as 0xRRGGBB."""

    marks: dict[Block, np.ndarray]  # uint8: a pixel's class number from 1, or 0
    values: np.ndarray  # each class's label in the result
    colours: np.ndarray | None  # classes x 3, uint8, if they were strokes
    names: list[str]
    source: str


class _Painted(NamedTuple):
    """The scribbles in one block."""

    keys: np.ndarray  # the labels or colours that occur
    numbers: np.ndarray  # each pixel's place among them from 1, or 0
    counts: np.ndarray


def read_scribbles(source: Any, image: Raster) -> Scribbles:
    """One band holds labels, where 0 is none. Colours are strokes, on transparency or black."""
    layer = Raster.of(source, "the scribbles")
    if layer.shape != image.shape or layer.bands > 4:
        raise InputError(
            f"{layer.name}: shape {tuple(layer.pixels.shape)} is not labels or colours for the "
            f"{image.shape} pixels of {image.name}"
        )
    grey_layer = np.ma.isMaskedArray(layer.pixels) and not isinstance(source, np.ndarray)
    strokes = layer.bands > 1 or grey_layer
    painted = _find_strokes(layer) if strokes else _find_labels(layer)
    keys = _solid_colours(painted) if strokes else _keys(painted)
    if not 0 < len(keys) <= MAX_CLASSES:
        raise InputError(
            f"{layer.name}: scribbles need 1 to {MAX_CLASSES} labels or colours, not {len(keys)}"
        )
    marks = {block: _renumbered(painted.pop(block), keys) for block in list(painted)}
    marks = {block: own for block, own in marks.items() if own.any()}
    if not strokes:
        return Scribbles(marks, keys, None, [str(int(key)) for key in keys], layer.name)
    colours = (keys[:, None] >> np.array([16, 8, 0])).astype(np.uint8)
    values = np.arange(1, len(keys) + 1, dtype=np.uint8)
    return Scribbles(marks, values, colours, [f"#{key:06x}" for key in keys], layer.name)


def _find_labels(layer: Raster) -> dict[Block, _Painted]:
    painted = {}
    for block in layer.blocks:
        labels = np.ma.filled(layer.read(block)[..., 0], 0)
        if not labels.any():
            continue
        own = painted[block] = _numbered(labels, labels != 0)
        if (
            odd := ~((own.keys > 0) & np.isfinite(own.keys) & (own.keys == own.keys.round()))
        ).any():
            raise InputError(
                f"{layer.name}: labels are positive whole numbers, and 0 for none; "
                f"found {own.keys[odd][0]}"
            )
    return painted


def _find_strokes(layer: Raster) -> dict[Block, _Painted]:
    painted, n_painted = {}, 0
    for block in layer.blocks:
        piece = layer.read(block)
        channels = _bytes(np.ma.getdata(piece))
        colours = channels[..., :3] if layer.bands > 2 else channels[..., [0, 0, 0]]
        if layer.bands in (2, 4):
            where = channels[..., -1] > 0
        elif np.ma.isMaskedArray(piece):
            where = ~np.ma.getmaskarray(piece)[..., 0]
        else:
            where = colours.max(2) > 0
        if where.any():
            painted[block] = _numbered(colours @ np.array([1 << 16, 1 << 8, 1], np.int32), where)
            n_painted += int(np.count_nonzero(where))
    if n_painted == np.prod(layer.shape):
        raise InputError(f"{layer.name}: every pixel has a colour; draw on a transparent layer")
    return painted


def _bytes(channels: np.ndarray) -> np.ndarray:
    if channels.dtype.kind == "u":
        return (channels >> 8 * (channels.itemsize - 1)).astype(np.uint8)
    scale = 255 if channels.max() <= 1 else 1
    return np.clip(np.rint(channels * scale), 0, 255).astype(np.uint8)


def _numbered(keys: np.ndarray, where: np.ndarray) -> _Painted:
    own, places, counts = np.unique(keys[where], return_inverse=True, return_counts=True)
    numbers = np.zeros(keys.shape, np.min_scalar_type(len(own)))
    numbers[where] = places + 1
    return _Painted(own, numbers, counts)


def _keys(painted: dict[Block, _Painted]) -> np.ndarray:
    return np.unique(np.concatenate([own.keys for own in painted.values()] or [np.empty(0)]))


def _solid_colours(painted: dict[Block, _Painted]) -> np.ndarray:
    """Leaves out the blends at the edges of brushes, which mostly touch a commoner colour."""
    votes: Counter[int] = Counter()
    for own in painted.values():
        commonness = np.append(0, own.counts)[own.numbers]
        padded, (height, width) = np.pad(commonness, 1), commonness.shape
        nearby = np.maximum.reduce(
            [padded[y : y + height, x : x + width] for y, x in np.ndindex(3, 3)]
        )
        touching = np.bincount(own.numbers[nearby > commonness], minlength=len(own.keys) + 1)[1:]
        votes.update(dict(zip(own.keys.tolist(), own.counts - 2 * touching, strict=True)))
    return np.array(sorted(+votes), int)


def _renumbered(painted: _Painted, keys: np.ndarray) -> np.ndarray:
    numbers = np.where(np.isin(painted.keys, keys), np.searchsorted(keys, painted.keys) + 1, 0)
    return np.append(0, numbers).astype(np.uint8)[painted.numbers]
