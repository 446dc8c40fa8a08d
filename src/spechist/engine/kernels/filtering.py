"""Convolution of image tiles with pairs of filters, through the Fourier transform."""

from typing import Any

import numpy as np

from ..target import LANES
from .counting import deliver
from .fourier import POINT, Point, transform, turn
from .lanes import Pointer, Value, loop, splat, vectorised


def filter_tiles(plan: Any, pixels: np.ndarray, tiles: Any, scratch: Any, sink: Any) -> None:
    """Filter a range of every image's tiles, and hand each strip of responses to the sink.

    The names are those of `spechist.engine.spectra`.
    """
    spectrum, strips, strip = scratch
    n_across = len(plan.across.sources)
    for image in range(len(pixels)):
        for tile in range(tiles[0], tiles[1]):
            row, column = tile // n_across, tile % n_across
            rows, columns = plan.down.sources[row], plan.across.sources[column]
            top, bottom = plan.down.bounds[row], plan.down.bounds[row + 1]
            left, right = plan.across.bounds[column], plan.across.bounds[column + 1]

            _read(pixels[image], rows, columns, plan.down.whole.slots, strips)
            for block in range(len(columns) // LANES):
                transform(strips[block], plan.down.whole)
            for block in range(len(rows) // LANES):
                turn(strips, block, plan.every_strip, plan.across.whole.slots, spectrum[block])
                transform(spectrum[block], plan.across.whole)

            for pair in range(len(plan.pairs)):
                starts = plan.starts[pair]
                for block in range(len(starts) - 1):
                    if starts[block] < starts[block + 1]:
                        _multiply(spectrum, plan, starts[block], starts[block + 1], strips[block])
                        transform(strips[block], plan.across.folded)
                for block in range((right - left + LANES - 1) // LANES):
                    turn(strips, block, starts, plan.down.folded.slots, strip)
                    transform(strip, plan.down.folded)
                    place = image, top, bottom, left + block * LANES
                    deliver(strip, plan.pairs[pair], place, sink)


@vectorised
def _read(image: Pointer, rows: Pointer, columns: Pointer, slots: Pointer, strips: Pointer) -> None:
    """Fill a strip with each block of a tile's columns."""
    for y in loop(0, rows.shape[0]):
        line = image + rows[y] * image.shape[1]
        for block in loop(0, columns.shape[0] // LANES):
            own, strip = columns + block * LANES, strips + block * strips.shape[1] * POINT
            Point(line.pick(own), splat(0)).store(strip, slots[y])


@vectorised
def _multiply(spectrum: Pointer, plan: Any, start: Value, stop: Value, strip: Pointer) -> None:
    """Apply a pair's gains to the frequencies that it passes."""
    for index in loop(0, plan.across.folded.slots.shape[0]):
        Point(splat(0), splat(0)).store(strip, index)
    for index in loop(start, stop):
        source, target = plan.routes[2 * index], plan.routes[2 * index + 1]
        # The image went through the inverse transform, which conjugates a real one's spectrum.
        image, gain = Point.load(spectrum, source), Point.load(plan.gains, index)
        (Point.load(strip, target) + Point(image.re, -image.im) * gain).store(strip, target)
