"""Something to try each job on, cut from the photographs that come with spechist."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from .. import photographs
from ..files.reading import read_image

TILE, PART = 64, 160
TEXTURES = "brick", "grass", "gravel"

Files = Iterator[tuple[str, np.ndarray]]


def demo_images() -> Files:
    """Every sample, under its place in the demo's folder."""
    yield from tiles()
    yield from ((f"parts/{name}", pixels) for name, pixels in parts())
    yield "collage/image.png", collage()
    yield "collage/strokes.png", strokes()


def tiles() -> Files:
    """A class a photograph. The tiles on its diagonal are for training."""
    for path in photographs.folder().glob("*/*.png"):
        pixels = read_image(path)
        for row, column in product(*(range(side // TILE) for side in pixels.shape)):
            side, tile = "train" if row == column else "test", pixels[row * TILE :, column * TILE :]
            yield f"{side}/{path.parent.name}/{row}-{column}.png", tile[:TILE, :TILE]


def parts() -> Files:
    """Pieces of a wall in MVTec's layout. The test pieces share no pixel with the others."""
    wall, (y, x) = _photograph("brick"), np.indices((PART, PART))
    starts = range(0, len(wall) - PART + 1, 88)
    for top, left in product(starts[:3], starts):
        yield f"train/good/{top}-{left}.png", wall[top:, left:][:PART, :PART]
    damage = {
        "crack": ((abs(y - 0.55 * x - 5 * np.sin(x / 9) - 35) < 1) & (abs(x - 80) < 45), 35),
        "chip": (np.hypot(y - 105, x - 62) < 3.5, 20),
        "stain": (np.hypot(y - 60, (x - 95) / 1.5) < 13 + 2 * np.sin(y / 3), 55),
    }
    for index, (name, (where, value)) in enumerate(damage.items()):
        piece = wall[-PART:, 176 * index :][:, :PART]
        yield f"test/good/{index}.png", piece
        yield f"test/bad/{name}.png", np.where(where, np.uint8(value), piece)
        yield f"ground_truth/bad/{name}_mask.png", where * np.uint8(255)


def regions(index: int = 0) -> np.ndarray:
    """Which texture lies where, from 1: an island on a wavy border, which drift with the index."""
    y, x = np.indices((512, 512))
    y_off, x_off = y - 250, x - 200 - 16 * index
    island = np.hypot(y_off, x_off) < 125 + 16 * np.sin(3 * np.arctan2(y_off, x_off))
    return np.where(island, 3, 1 + (x + 40 * np.sin(y / 70 + index / 2) > 270)).astype(np.uint8)


def collage(index: int = 0) -> np.ndarray:
    return np.choose(regions(index) - 1, [_photograph(name) for name in TEXTURES])


def strokes() -> np.ndarray:
    """A few in each region of the first collage."""
    drawn = np.zeros((512, 512), bool)
    drawn[60:64, 30:200] = drawn[450:454, 30:200] = drawn[60:450, 430:434] = True
    drawn[248:252, 130:270] = drawn[180:320, 198:202] = True
    return regions() * drawn


def _photograph(name: str) -> np.ndarray:
    return read_image(photographs.folder() / name / f"{name}.png")
