"""Convolution of image tiles with pairs of filters, through the Fourier transform."""

from typing import Any

import numpy as np

from ..target import LANES
from .counting import deliver
from .entry import helper
from .fourier import POINT, Point, transform, turn
from .lanes import Pointer, Value, loop, pickers, shuffle, splat, vectorised, where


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
            wanted = sink.cells.wanted[min(image, len(sink.cells.wanted) - 1)]
            wanted = wanted[left // LANES : (right + LANES - 1) // LANES]
            if not _any_between(wanted, top, bottom):
                continue

            _forward(plan, pixels[image], rows, columns, scratch)
            for pair in range(len(plan.pairs)):
                starts = plan.starts[pair]
                for block in range(len(starts) - 1):
                    if starts[block] < starts[block + 1]:
                        _multiply(spectrum, plan, starts[block], starts[block + 1], strips[block])
                        transform(strips[block], plan.across.folded)
                for block in range(len(wanted)):
                    start, stop = max(top, wanted[block, 0]), min(bottom, wanted[block, 1])
                    if start < stop:
                        turn(strips, block, starts, plan.down.folded.slots, strip)
                        transform(strip, plan.down.folded)
                        place = image, start, stop, left + block * LANES
                        deliver(strip[start - top :], plan.pairs[pair], place, sink)


@helper
def _forward(plan: Any, image: Any, rows: np.ndarray, columns: np.ndarray, scratch: Any) -> None:
    """Twice a tile's spectrum. Pixels are real, which halves the transforms along each axis."""
    spectrum, strips, strip = scratch
    n_blocks, n_strips = len(columns) // LANES, len(rows) // LANES
    computed = n_strips // 2 + 1
    for first in range(0, n_blocks, 2):
        second = min(first + 1, n_blocks - 1)
        for part in range(2):
            own = columns[(second if part else first) * LANES :]
            _read(image, rows, own, plan.down.whole.slots, strip, part)
        transform(strip, plan.down.whole)
        _separate(strip[: len(rows)], computed * LANES, strips[first], strips[second])
    for block in range(computed):
        turn(strips, block, plan.every_strip, plan.across.whole.slots, spectrum[block])
        transform(spectrum[block], plan.across.whole)
    for block in range(computed, n_strips):
        _reflect(spectrum[n_strips - block - 1], spectrum[n_strips - block], spectrum[block])


@helper
def _any_between(spans: np.ndarray, top: int, bottom: int) -> bool:
    overlap = 0
    for index in range(len(spans)):
        overlap = max(overlap, min(bottom, spans[index, 1]) - max(top, spans[index, 0]))
    return overlap > 0


@vectorised
def _read(
    image: Pointer, rows: Pointer, columns: Pointer, slots: Pointer, strip: Pointer, part: Value
) -> None:
    """Fill a strip's real or imaginary parts with one block of a tile's columns."""
    for pick in pickers(columns):
        for y in loop(0, rows.shape[0]):
            strip.store(slots[y] * POINT + part * LANES, pick(image + rows[y] * image.shape[1]))


@vectorised
def _separate(strip: Pointer, count: Value, real: Pointer, imaginary: Pointer) -> None:
    """The first points of twice the transforms that a strip's two parts would have alone."""
    for k in loop(0, count):
        own, opposite = Point.load(strip, k), Point.load(strip, _negated(k, strip.shape[0]))
        (own + opposite.conjugate()).store(real, k)
        Point(own.im + opposite.im, opposite.re - own.re).store(imaginary, k)


@vectorised
def _reflect(near: Pointer, far: Pointer, target: Pointer) -> None:
    """A strip of negative frequencies, which are the conjugates of those in two other strips."""
    lanes = [LANES - lane for lane in range(LANES)]
    for k in loop(0, target.shape[0]):
        a, b = (Point.load(own, _negated(k, target.shape[0])) for own in (near, far))
        Point(shuffle(a.re, b.re, lanes), -shuffle(a.im, b.im, lanes)).store(target, k)


def _negated(frequency: Value, length: Value) -> Value:
    return where(frequency > 0, length - frequency, 0)


@vectorised
def _multiply(spectrum: Pointer, plan: Any, start: Value, stop: Value, strip: Pointer) -> None:
    """Apply a pair's gains to the frequencies that it passes."""
    for index in loop(0, plan.across.folded.slots.shape[0]):
        Point(splat(0), splat(0)).store(strip, index)
    for index in loop(start, stop):
        source, target = plan.routes[2 * index], plan.routes[2 * index + 1]
        # The image went through the inverse transform, which conjugates a real one's spectrum.
        image, gain = Point.load(spectrum, source), Point.load(plan.gains, index)
        (Point.load(strip, target) + image.conjugate() * gain).store(strip, target)
