"""Made-up parts for the inspector: pieces of a photograph, and a bracket on a plain backdrop."""

from functools import cache

import numpy as np
from mosaics import photograph
from scipy import ndimage

import spechist


def cloth(index, shape=(168, 168)):
    """A finely woven surface, each index another piece of it."""
    rng, (y, x) = np.random.default_rng(index), np.indices(shape)
    weave = np.sin(1.3 * y + rng.uniform(0, 7)) * np.sin(1.3 * x + rng.uniform(0, 7))
    return np.clip(130 + 14 * weave + rng.normal(0, 6, shape), 0, 255).astype(np.uint8)


def bracket(index, *, moves=False, pegs=(0, 1, 2)):
    """An L-shaped plate with coloured pegs. Returns the image and where a point of it now lies."""
    rng, plate = np.random.default_rng(index), np.full((176, 176, 3), 215.0)
    texture = 60 + photograph("gravel")[:176, :176, None] / 8
    for piece in np.s_[48:76, 44:132], np.s_[48:128, 44:72]:
        plate[piece] = texture[piece]
    for peg in pegs:
        plate[55:69, 54 + 26 * peg : 68 + 26 * peg] = 200, 150, 40
    angle, shift = (rng.uniform(0, 7), rng.uniform(-9, 9, 2)) if moves else (0, rng.random(2))
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    offset = 88 + shift - turn @ (88, 88)
    bands = [
        ndimage.affine_transform(band, turn, offset, order=1, mode="nearest")
        for band in plate.transpose(2, 0, 1)
    ]
    image = np.clip(np.dstack(bands) + rng.normal(0, 2, plate.shape), 0, 255).astype(np.uint8)
    return image, lambda *point: tuple(np.rint(turn.T @ (point - offset)).astype(int))


def marked(image, where, value):
    image = image.copy()
    image[where] = value
    return image


@cache
def cloth_inspector():
    return spechist.Inspector().fit([cloth(index) for index in range(12)])
