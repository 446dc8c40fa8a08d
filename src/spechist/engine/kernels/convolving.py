"""Convolution of image tiles with small filters, tap by tap."""

from __future__ import annotations

from itertools import product
from typing import Any

import numpy as np

from ..loader import LANES
from ..taps import GANG
from .counting import deliver
from .lanes import Memory, Value, Variable, loop, splat, vectorised

ROWS_AT_ONCE = 2


def filter_tiles(taps: Any, pixels: np.ndarray, tiles: Any, scratch: Any, sink: Any) -> None:
    """Filter a range of every image's tiles. The names are those of `spechist.engine.taps`."""
    source, strips = scratch
    n_across = len(taps.across.sources)
    for image in range(len(pixels)):
        for tile in range(tiles[0], tiles[1]):
            row, column = tile // n_across, tile % n_across
            top, bottom = taps.down.bounds[row], taps.down.bounds[row + 1]
            left, right = taps.across.bounds[column], taps.across.bounds[column + 1]
            _read(pixels[image], taps.down.sources[row], taps.across.sources[column], source)
            for start in range(left, right, LANES):
                for gang in range(len(taps.pairs)):
                    _convolve(source, start - left, bottom - top, taps, gang, strips)
                    for pair in range(len(strips)):
                        if taps.pairs[gang, pair, 0] >= 0:
                            place = image, top, bottom, start
                            deliver(strips[pair], taps.pairs[gang, pair], place, sink)


@vectorised
def _read(image: Memory, rows: Memory, columns: Memory, tile: Memory) -> None:
    height, width = tile.shape
    for y in loop(0, height):
        line = image + rows[y] * image.shape[1]
        for x in loop(0, width, LANES):
            tile.store(y * width + x, line.pick(columns + x))


@vectorised
def _convolve(
    tile: Memory, column: Value, n_rows: Value, taps: Any, gang: Value, strips: Memory
) -> None:
    """Fill a strip for each pair of a gang."""
    pitch, sign = taps.down.fold * tile.shape[1], taps.signs[gang]
    slots = list(product(range(GANG), range(ROWS_AT_ONCE)))
    for y in loop(0, n_rows, ROWS_AT_ONCE):
        lines = [tile + ((y + row) * pitch + column) for row in range(ROWS_AT_ONCE)]
        sums = {slot: Variable(splat(0)) for slot in slots}
        for tap in loop(taps.starts[gang], taps.starts[gang + 1]):
            near, far = taps.offsets[2 * tap], taps.offsets[2 * tap + 1]
            pixels = [line.load(near) + line.load(far) * sign for line in lines]
            for member, row in slots:
                sums[member, row].value += pixels[row] * taps.weights[tap * GANG + member]
        for member, row in slots:
            point = member // 2 * strips.shape[1] + y + row
            strips.store((2 * point + member % 2) * LANES, sums[member, row].value)
