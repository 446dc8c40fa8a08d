"""Fourier transforms of many columns at once, one column a lane.

A *point* is a vector of real parts followed by a vector of imaginary parts, and a *strip* is a
run of points. Transforming strips, turning them, and transforming again is a 2-D transform.
"""

import cmath
import math
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

from ..target import LANES
from ..tiling import BLOCK, RADICES
from .lanes import Pointer, Value, loop, shuffle, splat, vectorised, when

POINT = 2 * LANES


@dataclass(frozen=True)
class Point:
    re: Value
    im: Value

    @staticmethod
    def load(strip: Pointer, index: Value | int) -> Point:
        return Point(strip.load(index * POINT), strip.load(index * POINT + LANES))

    def store(self, strip: Pointer, index: Value | int) -> None:
        strip.store(index * POINT, self.re)
        strip.store(index * POINT + LANES, self.im)

    def __add__(self, other: Point) -> Point:
        return Point(self.re + other.re, self.im + other.im)

    def __sub__(self, other: Point) -> Point:
        return Point(self.re - other.re, self.im - other.im)

    def __mul__(self, other: Point) -> Point:
        return Point(
            self.re * other.re - self.im * other.im, self.re * other.im + self.im * other.re
        )

    def conjugate(self) -> Point:
        return Point(self.re, -self.im)

    def scaled(self, factor: float) -> Point:
        return Point(self.re * factor, self.im * factor)

    def rotated(self, steps: int, per_turn: int) -> Point:
        """Times a root of unity; quarter turns are free."""
        quarters, rest = divmod(4 * steps, per_turn)
        if rest:
            root = cmath.exp(2j * math.pi * steps / per_turn)
            return self * Point(splat(root.real), splat(root.imag))
        return Point(-self.im, self.re).rotated(quarters - 1, 4) if quarters else self


def dft(points: list[Point]) -> list[Point]:
    """The unnormalised inverse transform of a few points, by Cooley and Tukey's recursion."""
    n = len(points)
    if n == 2:
        return [points[0] + points[1], points[0] - points[1]]
    factor = next((f for f in (4, 2, 3) if n % f == 0 and f < n), None)
    if factor is None:
        return _odd_dft(points)
    rest = n // factor
    if math.gcd(factor, rest) == 1:  # Good and Thomas's order needs no rotations
        parts = [
            dft([points[(j * rest + i * factor) % n] for i in range(rest)]) for j in range(factor)
        ]
        joined = [dft([part[k] for part in parts]) for k in range(rest)]
        return [joined[k % rest][k % factor] for k in range(n)]
    parts = [dft(points[j::factor]) for j in range(factor)]
    joined = [dft([own[k].rotated(j * k, n) for j, own in enumerate(parts)]) for k in range(rest)]
    return [column[j] for j in range(factor) for column in joined]


def _odd_dft(points: list[Point]) -> list[Point]:
    """By the definition, with frequencies k and -k sharing their products."""
    n, half = len(points), range(1, len(points) // 2 + 1)
    sums = {j: points[j] + points[-j] for j in half}
    gaps = {j: points[j] - points[-j] for j in half}
    result = [reduce(add, sums.values(), points[0])] * n
    for k in half:
        angle = 2 * math.pi * k / n
        even = reduce(add, (sums[j].scaled(math.cos(angle * j)) for j in half), points[0])
        odd = reduce(add, (gaps[j].scaled(math.sin(angle * j)) for j in half)).rotated(1, 4)
        result[k], result[-k] = even + odd, even - odd
    return result


@vectorised
def transform(strip: Pointer, axis: Any) -> None:
    """Transform a strip in place. Input k stands at ``axis.slots[k]``; the output is in order."""
    length = axis.slots.shape[0]
    for start in loop(0, length, BLOCK):
        group = strip + start * POINT
        for k, point in enumerate(dft([Point.load(group, j) for j in range(BLOCK)])):
            point.store(group, k)
    for stage in loop(0, axis.stages.shape[0]):
        radix, span, first_root = (axis.stages[3 * stage + i] for i in range(3))
        for candidate in RADICES:
            with when(radix.equals(candidate)):
                _join(strip, length, candidate, span, axis.roots + first_root)


def _join(strip: Pointer, length: Value, radix: int, span: Value, roots: Pointer) -> None:
    """Join each ``radix`` neighbouring transforms of ``span`` points into one."""
    for start in loop(0, length, span * radix):
        for k in loop(0, span):
            group, own = strip + (start + k) * POINT, roots + k * (2 * radix)
            points = [Point.load(group, 0)] + [
                Point.load(group, span * j) * Point(own[2 * j], own[2 * j + 1])
                for j in range(1, radix)
            ]
            for j, point in enumerate(dft(points)):
                point.store(group, span * j)


@vectorised
def turn(strips: Pointer, block: Value, starts: Pointer, slots: Pointer, target: Pointer) -> None:
    """Make a strip whose lanes are one block of the points of ``strips``.

    Strip s counts as zero where ``starts[s]`` equals ``starts[s + 1]``.
    """
    pitch = strips.shape[1] * POINT
    for strip in loop(0, slots.shape[0] // LANES):
        source, own = strips + (strip * pitch + block * (LANES * POINT)), slots + strip * LANES
        with when(starts[strip].equals(starts[strip + 1])):
            for index in loop(0, LANES):
                Point(splat(0), splat(0)).store(target, own[index])
        with when(starts[strip] < starts[strip + 1]):
            for part in loop(0, POINT, LANES):
                square = [source.load(part + row * POINT) for row in range(LANES)]
                for lane, vector in enumerate(_transposed(square)):
                    target.store(own[lane] * POINT + part, vector)


def _transposed(rows: list[Value]) -> list[Value]:
    """Swap the off-diagonal halves of ever smaller squares, then zip the squares of four."""
    for half in (half for half in (8, 4) if half < LANES):
        upper = [lane + (LANES - half if lane & half else 0) for lane in range(LANES)]
        lower = [lane + half for lane in upper]
        rows = [
            shuffle(rows[i & ~half], rows[i | half], lower if i & half else upper)
            for i in range(LANES)
        ]
    zipped = [(lane & ~3) + lane % 4 // 2 + lane % 2 * LANES for lane in range(LANES)]
    for _ in range(2):
        sources = [(i & ~3) + i % 4 // 2 for i in range(LANES)]
        rows = [
            shuffle(rows[own], rows[own + 2], [lane + i % 2 * 2 for lane in zipped])
            for i, own in enumerate(sources)
        ]
    return rows
