"""Convolution of image tiles with small filters, tap by tap."""

from itertools import product
from typing import Any

import numpy as np

from ..taps import BUNDLE
from ..target import LANES
from .counting import deliver
from .lanes import Pointer, Value, Variable, loop, minimum, pickers, splat, vectorised

ROWS_AT_ONCE = 2
#: So many rows stay in the first cache even if they all fall into one of its sets.
ROWS_READ = 8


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
                for bundle in range(len(taps.pairs)):
                    _convolve(source, start - left, bottom - top, taps, bundle, strips)
                    for pair in range(len(strips)):
                        if taps.pairs[bundle, pair, 0] >= 0:
                            place = image, top, bottom, start
                            deliver(strips[pair], taps.pairs[bundle, pair], place, sink)


@vectorised
def _read(image: Pointer, rows: Pointer, columns: Pointer, tile: Pointer) -> None:
    height, width = tile.shape
    for top in loop(0, height, ROWS_READ):
        for x in loop(0, width, LANES):
            for pick in pickers(columns + x):
                for y in loop(top, minimum(top + ROWS_READ, height)):
                    tile.store(y * width + x, pick(image + rows[y] * image.shape[1]))


@vectorised
def _convolve(
    tile: Pointer, column: Value, n_rows: Value, taps: Any, bundle: Value, strips: Pointer
) -> None:
    """Fill a strip for each pair of a bundle."""
    pitch, sign = taps.down.fold * tile.shape[1], taps.signs[bundle]
    slots = list(product(range(BUNDLE), range(ROWS_AT_ONCE)))
    for y in loop(0, n_rows, ROWS_AT_ONCE):
        lines = [tile + ((y + row) * pitch + column) for row in range(ROWS_AT_ONCE)]
        sums = {slot: Variable(splat(0)) for slot in slots}
        for tap in loop(taps.starts[bundle], taps.starts[bundle + 1]):
            near, far = taps.offsets[2 * tap], taps.offsets[2 * tap + 1]
            pixels = [line.load(near) + line.load(far) * sign for line in lines]
            for member, row in slots:
                sums[member, row].value += pixels[row] * taps.weights[tap * BUNDLE + member]
        for member, row in slots:
            point = member // 2 * strips.shape[1] + y + row
            strips.store((2 * point + member % 2) * LANES, sums[member, row].value)
