"""Random training and test sets that keep each unit (a sample, or an image's tiles) on one side."""

from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np

from ..images.copies import components


class Split(NamedTuple):
    """Indices. An image may be on neither side."""

    train: np.ndarray
    test: np.ndarray


def units_of(*keys: Sequence[Hashable]) -> np.ndarray:
    """Each item's unit: items that share any key but None are in one, directly or through others.

    Examples
    --------
    >>> units_of(["a", "a", None, None], [1, 2, 2, 3]).tolist()
    [0, 0, 0, 1]
    """
    firsts: dict[Hashable, int] = {}
    pairs = [
        (item, firsts.setdefault((kind, value), item))
        for kind, key in enumerate(keys)
        for item, value in enumerate(key)
        if value is not None
    ]
    return components(len(keys[0]), np.array(pairs, int).reshape(-1, 2))


def random_split(
    codes: np.ndarray, units: np.ndarray, per_class: int | None, random: np.random.Generator
) -> Split:
    """Train on ``per_class`` images of each class, or on about half, and test on other units.

    Every class is trained on. It is also tested on, wherever its units allow.
    """
    sizes = np.bincount(codes)
    wanted = (sizes + 1) // 2 if per_class is None else np.full(len(sizes), per_class)
    chosen = _training_units(codes, units, wanted, random)
    return Split(at_most(np.flatnonzero(chosen), codes, per_class, random), np.flatnonzero(~chosen))


def at_most(
    indices: np.ndarray, codes: np.ndarray, per_class: int | None, random: np.random.Generator
) -> np.ndarray:
    """Of these images, no more than ``per_class`` of each class."""
    if per_class is None:
        return indices
    shuffled = random.permutation(indices)
    return np.sort(np.concatenate([shuffled[own[:per_class]] for own in members(codes[shuffled])]))


def members(keys: np.ndarray) -> list[np.ndarray]:
    """For each distinct key in turn, where it occurs."""
    order = np.argsort(keys, kind="stable")
    return np.split(order, np.unique(keys[order], return_index=True)[1][1:])


def unit_counts(codes: np.ndarray, units: np.ndarray) -> np.ndarray:
    """How many units each class has images in."""
    return np.bincount(np.unique(np.column_stack([codes, units]), axis=0)[:, 0])


def _training_units(
    codes: np.ndarray, units: np.ndarray, wanted: np.ndarray, random: np.random.Generator
) -> np.ndarray:
    """Which images are in the units taken for training. A unit may span classes."""
    groups = members(units)
    shuffled = [groups[index] for index in random.permutation(len(groups))]
    spare, held = unit_counts(codes, units), np.zeros_like(wanted)
    chosen = np.zeros(len(codes), bool)
    for last_resort in (False, True):
        for group in shuffled:
            own = codes[group]
            if last_resort:
                needed = not held[own].all()
            else:
                needed = (held[own] < wanted[own]).any() and (spare[own] > 1).all()
            if needed:
                chosen[group] = True
                spare[own] -= 1  # once a class, however often it is listed
                np.add.at(held, own, 1)
    return chosen
