"""Labelled tiles of the shipped photographs, and drawn figures."""

from functools import cache

import numpy as np
from mosaics import NAMES, photograph

from spechist import ImageClassifier


def tiles(half, count, names=NAMES, side=48):
    """The first tiles of the upper (0) or lower (1) half of each photograph, and their labels."""
    corners = [(y, x) for x in range(0, 512 - side, side) for y in range(0, 257 - side, side)]
    pairs = [
        (photograph(name)[256 * half + y :, x:][:side, :side], name)
        for name in names
        for y, x in corners[:count]
    ]
    return [tile for tile, _ in pairs], np.array([name for _, name in pairs])


def discs(count, seed, colours=None):
    """A disc on the left or the right: the same texture, told apart by place or by colour."""
    random, (y, x) = np.random.default_rng(seed), np.indices((32, 32))
    labels = np.arange(2 * count) % 2
    images = []
    for label in labels:
        centre = random.normal((16, 16 if colours else 10 + 12 * label), 1)
        disc = 0.2 + 0.6 * (np.hypot(y - centre[0], x - centre[1]) < 6)
        image = disc + random.normal(0, 0.03, disc.shape)
        images.append(image[..., None] * colours[label] if colours else image)
    return images, labels


def scratch(tile, row):
    marked = tile.copy()
    marked[row : row + 2, 25:70] //= 8
    return marked


def scratched(half, count):
    """Tiles of grass, every other one with a thin dark line somewhere."""
    images, _ = tiles(half, 2 * count, ["grass"], 80)
    rows = np.random.default_rng(half).integers(15, 65, count)
    images[1::2] = map(scratch, images[1::2], rows, strict=True)
    return images, np.array(["good", "bad"] * count)


@cache
def fitted():
    return ImageClassifier().fit(*tiles(0, 8))
