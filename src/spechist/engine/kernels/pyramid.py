"""Binomial smoothing, halving and bilinear enlarging, a line at a time.

The loops are plain, so that LLVM vectorises them, and each pixel's arithmetic is the same wherever
it lies: a tile gives the same bits as the whole image.
"""

import numpy as np

from .entry import helper

HALF, FAR, NEAR, OWN = map(np.float32, (1 / 2, 1 / 16, 4 / 16, 6 / 16))


def smooth(planes: np.ndarray, step: int, line: np.ndarray, out: np.ndarray) -> None:
    """Every ``step``-th pixel (1 or 2) of the smoothed planes. ``line`` holds a row and 4 more."""
    height, width = planes.shape[1:]
    for index in range(len(planes)):
        plane = planes[index]
        for row in range(out.shape[1]):
            y = step * row
            a, b = plane[mirrored(y - 2, height)], plane[mirrored(y - 1, height)]
            d, e = plane[mirrored(y + 1, height)], plane[mirrored(y + 2, height)]
            binomial(a, b, plane[y], d, e, line[2 : width + 2])
            smooth_line(line, width, step, out[index, row])


@helper
def mirrored(index: int, size: int) -> int:
    """The edge pixel is not repeated."""
    return max(0, min(abs(index), 2 * size - 2 - abs(index)))


@helper
def binomial(
    a: np.ndarray, b: np.ndarray, c: np.ndarray, d: np.ndarray, e: np.ndarray, out: np.ndarray
) -> None:
    for x in range(len(out)):
        out[x] = FAR * (a[x] + e[x]) + NEAR * (b[x] + d[x]) + OWN * c[x]


@helper
def smooth_line(line: np.ndarray, width: int, step: int, out: np.ndarray) -> None:
    """The values start at ``line[2]``, with room for their mirror images on both sides."""
    for x in (-2, -1, width, width + 1):
        line[x + 2] = line[mirrored(x, width) + 2]
    if step == 1:
        binomial(line, line[1:], line[2:], line[3:], line[4:], out)
        return
    for x in range(len(out)):
        at = np.uint64(2 * x)
        outer = line[at] + line[at + np.uint64(4)]
        inner = line[at + np.uint64(1)] + line[at + np.uint64(3)]
        out[x] = FAR * outer + NEAR * inner + OWN * line[at + np.uint64(2)]


def expand(planes: np.ndarray, octaves: int, top: int, lines: np.ndarray, out: np.ndarray) -> None:
    """Rows from ``top`` on of the enlarged planes. ``lines`` is two long rows of scratch."""
    height, width = planes.shape[1:]
    for index in range(len(planes)):
        for row in range(out.shape[1]):
            y, target = (top + row) >> octaves, out[index, row]
            share = np.float32((top + row) / (1 << octaves) - y)
            above, below = planes[index, y], planes[index, min(y + 1, height - 1)]
            first = lines[0] if octaves else target
            for x in range(width):
                first[x] = above[x] + share * (below[x] - above[x])
            for octave in range(octaves):
                source, length = lines[octave % 2], width << octave
                source[length] = source[length - 1]
                last = octave == octaves - 1
                _double(source, target if last else lines[1 - octave % 2, : 2 * length])


@helper
def _double(line: np.ndarray, out: np.ndarray) -> None:
    following = line[1:]
    for x in range(len(out) // 2):
        at = np.uint64(2 * x)
        out[at], out[at + np.uint64(1)] = line[x], HALF * (line[x] + following[x])
    if len(out) % 2:
        out[-1] = line[len(out) // 2]


def sample(
    planes: np.ndarray, octaves: int, places: np.ndarray, first: int, out: np.ndarray
) -> None:
    """The enlarged planes at places (row, column), into ``out`` from its column ``first`` on."""
    height, width = planes.shape[1:]
    for place in range(len(places)):
        row, column, target = places[place, 0], places[place, 1], out[place, first:]
        y, x = np.uint64(row >> octaves), np.uint64(column >> octaves)
        if not octaves:
            for index in range(len(planes)):
                target[index] = planes[index, y, x]
            continue
        down, across = np.float32(row / (1 << octaves) - y), np.float32(column / (1 << octaves) - x)
        below = np.uint64(min((row >> octaves) + 1, height - 1))
        right = np.uint64(min((column >> octaves) + 1, width - 1))
        for index in range(len(planes)):
            near = planes[index, y, x] + down * (planes[index, below, x] - planes[index, y, x])
            far = planes[index, y, right]
            far += down * (planes[index, below, right] - far)
            target[index] = near + across * (far - near)
