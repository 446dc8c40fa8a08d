"""Which features of a row come from which filter."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ...engine.channel_table import FIRST_WAVELET, N_ORIENTATIONS, N_SCALES, SPOTS
from ...features.extractor import Family
from ...features.wavelets import ANGLES, Wavelets
from ...filters import Filter
from ..model import ClassifierModel

Columns = dict[str, np.ndarray]


class Channel(NamedTuple):
    name: str
    filter: Filter | None
    axis: str  # what the histogram runs over
    histogram: np.ndarray  # the columns that hold its square roots
    columns: np.ndarray  # every column that is this channel's alone


def channels_of(model: ClassifierModel) -> Iterator[Channel]:
    start = 0
    for family in model.families:
        columns = {name: own + start for name, own in model.extractor.columns(family).items()}
        yield from _CHANNELS[family](columns, model.extractor.wavelets)
        start += model.extractor.width(family)


def _cosines(wavelets: Wavelets) -> Iterator[tuple[int, int, Filter]]:
    for index, (scale, turn) in enumerate(product(range(N_SCALES), range(N_ORIENTATIONS))):
        yield scale, turn, wavelets.filters[FIRST_WAVELET + 2 * index]


def _channel(name: str, one: Filter | None, axis: str, *groups: np.ndarray) -> Channel:
    columns = np.concatenate([group.ravel() for group in groups])
    return Channel(name, one, axis, groups[0].ravel(), columns)


def _texture(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    yield _channel("brightness", None, "dark to bright", columns["brightness"])
    for octave, spots in enumerate(columns["spots"]):
        yield _channel(f"spots of {2 << octave} px", wavelets.filters[SPOTS], "response", spots[1])
        for scale, turn, one in _cosines(wavelets):
            name = f"stripes of {wavelets.wavelengths[scale] * 2**octave:g} px at {ANGLES[turn]}°"
            groups = ("contrasts", "cosines", "energies")
            yield _channel(
                name, one, "response", *(columns[g][octave, scale, turn] for g in groups)
            )
        for scale, length in enumerate(wavelets.wavelengths):
            groups = ("pooled contrasts", "ranked cosines", "ranked energies")
            name, one = (
                f"stripes of {length * 2**octave:g} px, any angle",
                wavelets.filters[FIRST_WAVELET + 2 * N_ORIENTATIONS * scale],
            )
            yield _channel(name, one, "response", *(columns[g][octave, scale] for g in groups))


def _shape(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    groups = [
        columns[group].reshape(2, N_SCALES, N_ORIENTATIONS, -1)  # signs first
        for group in ("coarse contrasts", "medium contrasts", "edges by row")
    ]
    for scale, turn, one in _cosines(wavelets):
        name = f"{('fine', 'broad')[scale]} edges at {ANGLES[turn]}°"
        own = [group[:, scale, turn] for group in groups]
        yield _channel(name, one, "cell, row by row", own[0][0, : own[0].shape[1] // 2], *own)


def _phase(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    pairs = columns["phases"].reshape(N_ORIENTATIONS, 2, *columns["phases"].shape[1:])
    for (_, turn, one), pair in zip(_cosines(wavelets), pairs, strict=False):  # the first scale
        middle = pair[1, :, pair.shape[2] // 2]
        yield _channel(f"exact edges at {ANGLES[turn]}°", one, "row", middle, pair)


def _colour(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    for name, own in columns.items():
        yield _channel(name, None, "bin", own)


_CHANNELS: dict[Family, Callable[[Columns, Wavelets], Iterator[Channel]]] = {
    "texture": _texture,
    "shape": _shape,
    "phase": _phase,
    "colour": _colour,
}
