"""What becomes of a strip of responses: they are kept, or counted above each edge, cell by cell.

A pair of filters is counted at once. Their responses are rounded to 16 bits across the span of
the edges, and share a lane, which halves the comparisons.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir

from ..target import LANES
from .fourier import Point
from .lanes import (
    INT,
    Pointer,
    Value,
    Variable,
    builder,
    loop,
    maximum,
    minimum,
    opaque,
    splat,
    vectorised,
    when,
    where,
)

EDGES_AT_ONCE = 10
#: Floats between these are whole numbers, whose last 16 bits run through all of int16 in order.
LEAST, MOST = 1.5 * 2**23 - 2**15, 1.5 * 2**23 + 2**15 - 1
_SHORTS, _WORDS = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(ir.IntType(32), LANES)


@vectorised
def deliver(strip: Pointer, pair: Pointer, place: list[Value], sink: Any) -> None:
    """Hand a strip to a `Sink`. ``place`` is its image, top, bottom and left."""
    with when(sink.planes.shape[0].equals(0)):
        _count(strip, pair, place, sink)
    image, top, bottom, left = place
    n_images, n_filters, height, width = sink.planes.shape
    for part in loop(0, where(n_images > 0, where(pair[1] < 0, pair[1] + 2, 2), 0)):
        plane = sink.planes + ((image * n_filters + pair[part]) * height * width + left)
        for y in loop(top, bottom):
            plane.store(y * width, strip.load((2 * (y - top) + part) * LANES))


def _count(strip: Pointer, pair: Pointer, place: list[Value], sink: Any) -> None:
    (image, top, bottom, left), cells = place, sink.cells
    _, n_filters, n_cells, n_edges = sink.counts.shape
    filters = pair[0], where(pair[1] < 0, pair[0], pair[1])
    # Without a mask, one row of ones stands for every row of every image.
    n_masks, mask_height, width = cells.masks.shape
    mask = cells.masks + (minimum(image, n_masks - 1) * mask_height * width + left)
    mask_pitch, n_across = where(mask_height > 1, width, 0), cells.across.shape[0]
    # AVX-512 adds under a mask in one instruction, but LLVM takes two if it knows the addend.
    one = Value(_SHORTS([1] * 2 * LANES))
    one = opaque(one) if LANES == 16 else one
    for chunk in loop(0, n_edges, EDGES_AT_ONCE):
        edges = [sink.edges + (own * n_edges + chunk) for own in filters]
        last = minimum(n_edges - chunk, EDGES_AT_ONCE) - 1
        rounded = _rounding(*(Point(edges[0][k], edges[1][k]) for k in (0, last)))
        picks = (minimum(last, k) for k in range(EDGES_AT_ONCE))
        limits = [rounded(Point(edges[0][k], edges[1][k]), splat(1)) for k in picks]
        for band in loop(0, cells.down.shape[0]):
            start = maximum(top, cells.rows[2 * band])
            stop = minimum(bottom, cells.rows[2 * band + 1])
            down = cells.down + band * cells.down.shape[1]
            tallies = [Variable(limit * 0) for limit in limits]
            for y in loop(start, stop):
                values = rounded(Point.load(strip, y - top), mask.load(y * mask_pitch) * down[y])
                for limit, tally in zip(limits, tallies, strict=True):
                    tally.value = where(values > limit, tally.value + one, tally.value)
            for cell in loop(0, where(start < stop, n_across, 0)):
                begins, ends = cells.columns[2 * cell], cells.columns[2 * cell + 1]
                with when(maximum(left, begins) < minimum(left + LANES, ends)):
                    inside = cells.across.load(cell * width + left) > 0
                    at = (image * n_filters * n_cells + band * n_across + cell) * n_edges + chunk
                    outs = [sink.counts + (at + own * n_cells * n_edges) for own in filters]
                    for k, tally in enumerate(tallies):
                        with when(last > k - 1):
                            add_halves(tally.value, inside, [out + k for out in outs], pair[1] > -1)


def _rounding(lowest: Point, highest: Point) -> Callable[[Point, Value], Value]:
    """Packs a pair's values, in order, so that these two stay apart from all beyond them.

    A lane of weight 0 becomes the least of all.
    """
    maps = []
    for low, high in ((lowest.re, highest.re), (lowest.im, highest.im)):
        span = maximum(high - low, maximum(high, -low) * 1e-4 + 1e-30)
        scale = 0.99 * (MOST - LEAST) / span
        maps.append((scale, (MOST + LEAST) / 2 - (low + high) * 0.5 * scale))

    def rounded(point: Point, weight: Value) -> Value:
        ceiling = weight * (MOST - LEAST) + LEAST
        parts = zip((point.re, point.im), maps, strict=True)
        return packed(*(minimum(maximum(x * a + b, LEAST), ceiling) for x, (a, b) in parts))

    return rounded


def packed(low: Value, high: Value) -> Value:
    """Two vectors between `LEAST` and `MOST`, as the halves of each lane."""
    first, second = (builder.bitcast(own.ir, _WORDS) for own in (low, high))
    first, second = builder.and_(first, _words(0xFFFF)), builder.shl(second, _words(16))
    return Value(builder.bitcast(builder.or_(first, second), _SHORTS))


def add_halves(shorts: Value, lanes: Value, totals: list[Pointer], both: Value) -> None:
    """Add up each half of some lanes into a float64; the high halves only with ``both``.

    Neither sum may reach 2 ** 16.
    """
    words = where(lanes, Value(builder.bitcast(shorts.ir, _WORDS)), 0).across_lanes()
    total = builder.zext(builder.extract_element(words.ir, INT(0)), INT)
    totals[0].add(builder.sitofp(builder.and_(total, INT(0xFFFF)), ir.DoubleType()))
    with when(both):
        totals[1].add(builder.sitofp(builder.lshr(total, INT(16)), ir.DoubleType()))


def _words(number: int) -> ir.Value:
    return _WORDS([number] * LANES)
