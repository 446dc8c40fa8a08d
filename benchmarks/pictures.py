"""Draws the pictures of the README from the photographs that come with spechist."""

import shutil
import tempfile
from pathlib import Path

import common
import numpy as np

from spechist import read_image
from spechist.files.writing import write_image

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


def overlay(folder: Path) -> None:
    """A collage of three photographs, labelled from a few strokes."""
    image, strokes = (folder / "collage" / name for name in ("image.png", "strokes.png"))
    outputs = "-o", folder / "labels.png", "--overlay", PICTURES / "overlay.png"
    common.command("segment", image, "--scribbles", strokes, *outputs)()


def inspection(folder: Path) -> None:
    shutil.copy(folder / "parts/overlays/crack-overlay.png", PICTURES / "inspection.png")


def explanation(folder: Path) -> None:
    """Why a tile of gravel with grass in one corner is still gravel."""
    gravel, grass = (read_image(folder / "test" / name / "5-2.png") for name in ("gravel", "grass"))
    y, x = np.indices(gravel.shape)
    write_image(folder / "tile.png", np.where(np.hypot(y - 64, x - 64) < 42, grass, gravel))
    output = "-o", PICTURES / "explanation.png"
    common.command("explain", folder / "model.spechist", folder / "tile.png", *output)()


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        common.command("demo", "-o", scratch)()
        for draw in overlay, inspection, explanation:
            draw(Path(scratch))
