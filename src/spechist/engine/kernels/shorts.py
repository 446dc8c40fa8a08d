"""Vectors of 16-bit integers, two to a lane."""

from __future__ import annotations

from llvmlite import ir

from ..target import LANES
from .lanes import INT, Pointer, Value, builder, when, where

#: Floats between these are whole numbers, whose last 16 bits run through all of int16 in order.
LEAST, MOST = 1.5 * 2**23 - 2**15, 1.5 * 2**23 + 2**15 - 1
_SHORTS, _WORDS = ir.VectorType(ir.IntType(16), 2 * LANES), ir.VectorType(ir.IntType(32), LANES)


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
