"""Inner loops on grids of cells: each cell's extremes, and its best match nearby."""

import numpy as np

from ..target import LANES
from .entry import helper
from .lanes import Pointer, Value, Variable, loop, minimum, splat, vectorised


def cell_peaks(
    planes: np.ndarray, top: int, width: int, octaves: int, lines: np.ndarray, out: np.ndarray
) -> None:
    """The highest value of each plane, and of its negative, in cells of ``2 ** octaves`` pixels.

    ``out`` is 2 x planes x rows x columns of cells, which start at the row ``top``. ``lines`` is
    three rows of scratch, as long as whole cells.
    """
    side, last = 1 << octaves, planes.shape[1] - 1
    high, low = lines[0], lines[1]
    for index in range(len(planes)):
        for row in range(out.shape[2]):
            for x in range(len(high)):
                high[x] = low[x] = 0
            for y in range(top + side * row, min(top + side * (row + 1), last + 1)):
                values = planes[index, y]
                for x in range(width):
                    high[x], low[x] = _larger(high[x], values[x]), _larger(low[x], -values[x])
            _fold(high, lines[2], octaves, out[0, index, row])
            _fold(low, lines[2], octaves, out[1, index, row])


@helper
def _larger(a: float, b: float) -> float:
    return a if a > b else b


@helper
def _fold(line: np.ndarray, spare: np.ndarray, octaves: int, out: np.ndarray) -> None:
    """Halve a line ``octaves`` times, keeping the larger of each pair."""
    for left in range(octaves - 1, -1, -1):
        target = spare if left else out
        for x in range(len(out) << left):
            at = np.uint64(2 * x)
            target[x] = _larger(line[at], line[at + np.uint64(1)])
        line, spare = spare, line


def nearest_nearby(query: np.ndarray, references: np.ndarray, out: np.ndarray) -> None:
    """For each reference, each cell's least squared distance to the 3 x 3 cells at its place.

    ``query`` is channels x rows x columns, in whole vectors. Each reference is rows x channels x
    columns, with a rim of one cell.
    """
    for index in range(len(references)):
        for row in range(query.shape[1]):
            _match_row(query, references[index], row, out[index, row])


@vectorised
def _match_row(query: Pointer, reference: Pointer, row: Value, out: Pointer) -> None:
    (n_channels, height, width), pitch = query.shape, reference.shape[2]
    for x in loop(0, width, LANES):
        sums = {(down, across): Variable(splat(0)) for down in range(3) for across in range(3)}
        for channel in loop(0, n_channels):
            own = query.load((channel * height + row) * width + x)
            for (down, across), total in sums.items():
                at = ((row + down) * n_channels + channel) * pitch + x + across
                difference = own - reference.load(at)
                total.value += difference * difference
        least, *others = (total.value for total in sums.values())
        for other in others:
            least = minimum(least, other)
        out.store(x, least)
