"""A bounded sample of each class's pixels, chosen by the images' content alone."""

from __future__ import annotations

import math
import zlib
from collections import defaultdict
from dataclasses import replace
from functools import partial
from itertools import product, zip_longest
from typing import TypeVar

import numpy as np

from ...images import Batch, Collection, Domain, Survey, Workers, map_batches

Item = TypeVar("Item")

SIDE = 80
#: All classes together get about this many pixels, and patches; but each gets at least one.
SAMPLE_PIXELS, SAMPLE_PATCHES = 192 * SIDE * SIDE, 384
#: Patches of one size are filtered this many at a time.
GROUP = 8


def sample_patches(
    images: Collection, codes: np.ndarray, surveyed: Survey, workers: Workers, n_classes: int
) -> tuple[list[Batch], np.ndarray]:
    """Patches, each a batch of one, and their classes, in order."""
    area = math.prod(min(side, SIDE) for side in surveyed.domain.shape)
    quota = max(1, min(SAMPLE_PIXELS // area, SAMPLE_PATCHES) // n_classes)
    chosen = _choose_images(codes, surveyed.digests, quota)
    wanted = {code: -(-quota // len(own)) for code, own in chosen.items()}
    cut: dict[int, list[Batch]] = {}
    for count in set(wanted.values()):
        indices = [index for code in chosen if wanted[code] == count for index in chosen[code]]
        found = _cut_all(images.subset(indices), count, surveyed.domain, workers)
        cut.update(zip(indices, found, strict=True))
    taken = {code: in_turn([cut[index] for index in own])[:quota] for code, own in chosen.items()}
    patches = [patch for own in taken.values() for patch in own]
    return patches, np.repeat(list(taken), [len(own) for own in taken.values()])


def in_groups(patches: list[Batch]) -> list[list[int]]:
    """The patches' indices, in small groups of one size."""
    alike = defaultdict(list)
    for index, patch in enumerate(patches):
        alike[patch.pixels.shape].append(index)
    return [own[i : i + GROUP] for own in alike.values() for i in range(0, len(own), GROUP)]


def _crop(batch: Batch, index: int, top: int, left: int) -> Batch:
    """A copy of at most a square of one image."""
    window = slice(index, index + 1), ..., slice(top, top + SIDE), slice(left, left + SIDE)
    masks = None if batch.masks is None else batch.masks[window].copy()
    return Batch(batch.pixels[window].copy(), masks)


def _choose_images(codes: np.ndarray, digests: np.ndarray, quota: int) -> dict[int, list[int]]:
    """For each class in order, up to ``quota`` distinct images."""
    order = np.lexsort((digests, codes))
    chosen = {}
    for own in np.split(order, np.flatnonzero(np.diff(codes[order])) + 1):
        distinct = np.unique(digests[own], return_index=True)[1]
        chosen[int(codes[own[0]])] = own[distinct[:quota]].tolist()
    return chosen


def _cut_all(images: Collection, count: int, domain: Domain, workers: Workers) -> list[list[Batch]]:
    quiet = replace(workers, progress=None, on_error=None)
    return map_batches(partial(_cut, count), images, domain, quiet)


def _cut(count: int, batch: Batch, threads: int) -> list[list[Batch]]:
    """Up to ``count`` patches of each image, out of a grid that covers it."""
    corners = list(product(*map(_starts, batch.pixels.shape[2:])))
    patches = []
    for index, pixels in enumerate(batch.pixels):
        # Seeded by the pixels, so that different images lend different parts of themselves.
        random = np.random.default_rng(zlib.crc32(pixels[0, pixels.shape[1] // 2].tobytes()))
        order = random.permutation(corners)
        if batch.masks is not None:
            kept = np.array(
                [batch.masks[index, y : y + SIDE, x : x + SIDE].sum() for y, x in order]
            )
            order = order[kept >= kept.max() / 4]
        patches.append([_crop(batch, index, top, left) for top, left in order[:count]])
    return patches


def _starts(size: int) -> list[int]:
    return np.linspace(0, max(size - SIDE, 0), -(-size // SIDE)).astype(int).tolist()


def in_turn(lists: list[list[Item]]) -> list[Item]:
    """The first of each list, then the second of each, and so on."""
    return [item for turn in zip_longest(*lists) for item in turn if item is not None]
