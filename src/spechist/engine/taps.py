"""Turns small filters into the tables that the direct convolution kernel follows.

A few filters, a *bundle*, share each load of a pixel. If they are all even or all odd, the two
pixels opposite each other about the centre share a weight as well.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np

from ..images.threads import chunks
from .tiling import Windows

#: With two rows at a time, this many filters fill the sixteen registers of AVX2.
BUNDLE = 6


class Bundle(NamedTuple):
    members: list[int]
    sign: int  # 1 for even filters, -1 for odd ones, 0 for any others
    places: np.ndarray  # taps x 2: the pixel that a tap reads, from the centre
    weights: np.ndarray  # taps x BUNDLE


class Taps(NamedTuple):
    """Bundles, with the tiles that they apply to."""

    pairs: np.ndarray  # bundles x BUNDLE / 2 x 2: the filters' numbers, or -1
    signs: np.ndarray
    starts: np.ndarray  # bundles + 1: each one's taps
    offsets: np.ndarray  # taps x 2: where in a tile a tap's pixel and its opposite stand
    weights: np.ndarray
    down: Windows
    across: Windows


def make_bundles(kernels: Sequence[np.ndarray], members: Sequence[int]) -> list[Bundle]:
    signs = {index: _symmetry(kernels[index]) for index in members}
    order = sorted(members, key=lambda index: (signs[index], -kernels[index].size))
    alike = [(sign, list(own)) for sign, own in groupby(order, signs.__getitem__)]
    return [_bundle(kernels, few, sign) for sign, own in alike for few in chunks(own, BUNDLE)]


def make_taps(bundles: list[Bundle], down: Windows, across: Windows) -> Taps:
    places = np.concatenate([bundle.places for bundle in bundles])[:, None] * [[1], [-1]]
    phase = (places[..., 1] + across.reach) % across.fold
    width = across.sources.shape[1]
    columns = phase * across.span + (places[..., 1] + across.reach) // across.fold
    pairs = [bundle.members + [-1] * (BUNDLE - len(bundle.members)) for bundle in bundles]
    return Taps(
        np.array(pairs, np.int32).reshape(len(bundles), -1, 2),
        np.array([bundle.sign for bundle in bundles], np.float32),
        np.cumsum([0] + [len(bundle.places) for bundle in bundles], dtype=np.int32),
        ((places[..., 0] + down.reach) * width + columns).astype(np.int32),
        np.concatenate([bundle.weights for bundle in bundles], dtype=np.float32),
        down,
        across,
    )


def _symmetry(kernel: np.ndarray) -> int:
    slack = 1e-9 * np.abs(kernel).max()
    return next((s for s in (1, -1) if np.abs(kernel - s * np.flip(kernel)).max() <= slack), 0)


def _bundle(kernels: Sequence[np.ndarray], members: list[int], sign: int) -> Bundle:
    reach = max(max(kernels[index].shape) for index in members) // 2
    square = np.zeros((2 * reach + 1, 2 * reach + 1, BUNDLE))
    for slot, index in enumerate(members):
        square[..., slot] = np.pad(kernels[index], [[reach - n // 2] for n in kernels[index].shape])
    weights = square.reshape(-1, BUNDLE)
    if sign:
        weights = weights[: len(weights) // 2 + 1]
        weights[-1] /= 2  # the centre is its own opposite
    used = np.flatnonzero(weights.any(1))
    places = reach - np.column_stack(np.divmod(used, 2 * reach + 1))  # a convolution flips
    return Bundle(members, sign, places, weights[used])
