"""Roughly how many cycles each way of filtering takes. The planner only compares them."""

import math
from collections.abc import Sequence
from itertools import product

from .taps import Bundle
from .target import LANES
from .tiling import Axis, Cover, Windows, covers

#: Cycles a vector: of a bundle's tap, and of gathering a tile's pixels by phase.
TAP_COST, GATHER_COST = 3.5, 30
#: Cycles a vector: of reading a tile, of turning or clearing a strip, of a pair's gain, and of a
#: pass of a transform.
READ_COST, TURN_COST, GAIN_COST, PASS_COST = 28, 5, 6, 1.7
#: All but the transforms take up to this many times as long in a tile that leaves the cache.
MISS_FACTOR, CACHED_BYTES = 1.6, 1 << 20
#: The stages overlap, and take this share of their sum.
OVERLAP = 0.75
#: Filters of up to these reaches pass about all of a spectrum's rows, and of its points.
ALL_ROWS, ALL_POINTS = 13, 8


def tap_cost(bundles: Sequence[Bundle]) -> float:
    """For one vector of samples."""
    return TAP_COST * sum(len(bundle.places) for bundle in bundles)


def direct_cost(bundles: Sequence[Bundle], down: Windows, across: Windows) -> float:
    vectors = int(down.bounds[-1]) * math.ceil(across.bounds[-1] / LANES)
    gathered = down.sources.size * across.sources.size / LANES
    return tap_cost(bundles) * vectors + (GATHER_COST if across.fold > 1 else 2) * gathered


def fourier_cost(reaches: Sequence[int], down: Axis, across: Axis) -> tuple[float, int, int]:
    """For filters of these reaches in the tiles that suit them best, and those tiles' sides."""
    pairs = (len(reaches) + 1) // 2
    rows = sum(ALL_ROWS / max(reach, ALL_ROWS) for reach in reaches) / 2
    points = sum((ALL_POINTS / max(reach, ALL_POINTS)) ** 2 for reach in reaches) / 2

    def cost(high: Cover, wide: Cover) -> float:
        held = 8 * high.length * wide.length * (2 + points)  # spectrum, strips and gains
        slow = MISS_FACTOR - (MISS_FACTOR - 1) * min(1, CACHED_BYTES / held)
        turn, area = slow * TURN_COST, high.extent * wide.extent
        column, row = turn + PASS_COST * high.passes, turn + PASS_COST * wide.passes
        forward = area * (READ_COST + (column + row) / 2 + points * slow * GAIN_COST)
        inverse = rows * area * row + pairs * high.extent * across.size * column
        return OVERLAP * (forward + inverse / down.fold**2) / LANES

    tiles = product(covers(down), covers(across))
    return min((cost(high, wide), high.length, wide.length) for high, wide in tiles)
