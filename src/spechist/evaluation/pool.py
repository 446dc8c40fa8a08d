"""The distinct images or tiles to evaluate on, and which of them must stay on one side."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.datasets import Example
from ..files.folders import some
from ..images import Collection, Picture, Tile, Workers, survey
from ..images.batches import map_pictures
from .splits import units_of

MAX_TILES = 2_000_000


@dataclass(frozen=True, eq=False)
class Pool:
    """Its order follows the images' content, so that their names and order change no result."""

    images: Collection
    classes: np.ndarray
    codes: np.ndarray  # each image's index into the classes
    units: np.ndarray  # equal for images that no split may part
    held_out: np.ndarray  # True for the images of a test set that the user gave
    caveats: list[str]
    tiled: bool = False


class _Item(NamedTuple):
    source: Any
    name: str
    label: str
    group: str
    held_out: bool
    unit: Any = None
    digest: int = 0
    copies: int = 0  # equal for near-copies


def gather(
    examples: Sequence[Example],
    tests: Sequence[Example],
    workers: Workers,
    patch: int | None = None,
) -> Pool:
    """Read every image, drop the repeats and, given ``patch``, cut the rest into squares."""
    caveats: list[str] = []
    items = [_Item(*one, False) for one in examples] + [_Item(*one, True) for one in tests]
    items = _surveyed(items, workers)
    units = units_of([one.copies for one in items], [one.group or None for one in items])
    items = [one._replace(unit=unit) for one, unit in zip(items, units.tolist(), strict=True)]
    items = _unseen(_distinct(items, "images", caveats), caveats)
    _note_copies(items, caveats)
    items.sort(key=lambda one: one.digest)
    if patch:
        tiles = _surveyed(_tiles(items, patch, workers, caveats), workers)
        items = _distinct(tiles if tests else _freed(tiles, caveats), "tiles", caveats)
    items = _learnable(items, caveats)
    if tests and not any(one.held_out for one in items):
        raise InputError(f"no test image is left. {' '.join(caveats)}")
    classes, codes = np.unique([one.label for one in items], return_inverse=True)
    if len(classes) < 2:
        found = f"only {classes[0]}" if len(classes) else "none"
        raise InputError(" ".join([f"accuracy needs two classes, and there is {found}.", *caveats]))
    held_out = np.array([one.held_out for one in items])
    units = units_of([one.unit for one in items], [one.copies for one in items])
    return Pool(
        _collection(items).grouped(units), classes, codes, units, held_out, caveats, bool(patch)
    )


def _collection(items: list[_Item]) -> Collection:
    return replace(Collection.of([one.source for one in items]), names=[one.name for one in items])


def _surveyed(items: list[_Item], workers: Workers) -> list[_Item]:
    surveyed = survey(_collection(items), workers, labels=np.array([one.label for one in items]))
    found = zip(items, surveyed.digests.tolist(), surveyed.groups.tolist(), strict=True)
    return [one._replace(digest=digest, copies=copies) for one, digest, copies in found]


def _distinct(items: list[_Item], noun: str, caveats: list[str]) -> list[_Item]:
    """One of each set of identical items, for training if possible; none if their labels differ."""
    copies: dict[int, list[_Item]] = defaultdict(list)
    for one in items:
        copies[one.digest].append(one)
    kept, repeats, conflicts = [], [], []
    for alike in copies.values():
        first, *others = sorted(alike, key=lambda one: one.held_out)
        if any(one.label != first.label for one in others):
            conflicts += alike
        else:
            kept.append(first)
            repeats += others
    _left_out(repeats, f"as exact copies of other {noun}", caveats)
    _left_out(conflicts, f"as identical {noun} with different labels", caveats)
    return kept


def _unseen(items: list[_Item], caveats: list[str]) -> list[_Item]:
    trained = {one.unit for one in items if not one.held_out}
    seen = [one for one in items if one.held_out and one.unit in trained]
    _left_out(seen, "of the test, as their group is trained on, or a copy", caveats)
    return [one for one in items if not (one.held_out and one.unit in trained)]


def _note_copies(items: list[_Item], caveats: list[str]) -> None:
    sizes = Counter(one.copies for one in items)
    if alike := sorted(one.name for one in items if sizes[one.copies] > 1):
        caveats.append(f"Kept on one side with their near-copies: {some(alike)}.")


def _learnable(items: list[_Item], caveats: list[str]) -> list[_Item]:
    trained = {one.label for one in items if not one.held_out}
    strangers = [one for one in items if one.label not in trained]
    _left_out(strangers, "of the test, as their class has no training image", caveats)
    return [one for one in items if one.label in trained]


def _tiles(items: list[_Item], side: int, workers: Workers, caveats: list[str]) -> list[_Item]:
    corners = map_pictures(partial(_corners, side), _collection(items), workers)
    count = sum(map(len, corners))
    if not count:
        raise InputError(f"no image is as large as a patch of {side} x {side} pixels")
    if count > MAX_TILES:
        raise InputError(f"{count:,} tiles is past the limit of {MAX_TILES:,}; take larger patches")
    small = [one for one, own in zip(items, corners, strict=True) if not len(own)]
    _left_out(small, f"as smaller than {side} x {side} pixels", caveats)
    return [
        one._replace(source=Tile(one.source, top, left, side), name=f"{one.name} at {left},{top}")
        for one, own in zip(items, corners, strict=True)
        for top, left in own.tolist()
    ]


def _corners(side: int, pictures: list[Picture], threads: int) -> list[np.ndarray]:
    """The top and left of each whole square that is not all transparent."""
    corners = []
    for pixels, mask, _ in pictures:
        rows, columns = len(pixels) // side, pixels.shape[1] // side
        visible = np.ones((rows, columns), bool)
        if mask is not None:
            squares = mask[: rows * side, : columns * side].reshape(rows, side, columns, side)
            visible &= squares.any((1, 3))
        corners.append(np.argwhere(visible) * side)
    return corners


def _freed(tiles: list[_Item], caveats: list[str]) -> list[_Item]:
    """A class of one image can be tested only by parting its tiles, unless a group forbids it."""
    sizes = Counter(label for label, _ in {(one.label, one.unit) for one in tiles})
    lone = {one.label for one in tiles if sizes[one.label] == 1 and not one.group}
    if lone:
        caveats.append(
            "Tiles were not split by image in classes that have only one, so their accuracy "
            f"flatters what a new image would get: {some(sorted(lone))}."
        )
    return [one._replace(unit=None) if one.label in lone else one for one in tiles]


def _left_out(items: list[_Item], reason: str, caveats: list[str]) -> None:
    if items:
        caveats.append(f"Left out {reason}: {some(one.name for one in items)}.")
