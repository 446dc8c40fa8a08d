"""Something to try the panels on, cut from the photographs that come with spechist."""

from itertools import product
from pathlib import Path
from typing import Any

import numpy as np

from .. import photographs
from ..files.reading import read_image
from ..files.writing import write_image
from ..images.samples import collage

SLICES, PART = 8, 128


def mosaic() -> list[tuple[np.ndarray, dict[str, Any]]]:
    return [(collage(), {"name": "textures"})]


def stack() -> list[tuple[np.ndarray, dict[str, Any]]]:
    return [(np.array([collage(index) for index in range(SLICES)]), {"name": "texture stack"})]


def write_parts(folder: Path) -> tuple[Path, Path]:
    """A folder of good tiles of gravel, and one of other tiles, three of which are damaged."""
    y, x = np.indices((PART, PART))
    scratch = (abs(y - 0.6 * x - 20) < 2) & (abs(x - 60) < 35)
    damage = {
        1: ("scratch", scratch, 250),
        7: ("hole", np.hypot(y - 80, x - 45) < 9, 5),
        13: ("smear", np.hypot(y - 45, (x - 75) / 1.6) < 16, 130),
    }
    good = folder / "good"
    new = folder / "new"
    gravel = read_image(photographs.folder() / "gravel" / "gravel.png")
    for number, (top, left) in enumerate(product(range(0, len(gravel), PART), repeat=2)):
        tile = gravel[top : top + PART, left : left + PART].copy()
        name, where, value = damage.get(number, ("tile", False, 0))
        tile[where] = value
        (home := new if number % 2 else good).mkdir(exist_ok=True)
        write_image(home / f"{name}-{number:02}.png", tile)
    return good, new
