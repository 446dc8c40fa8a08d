"""Draws the pictures of the README from the photographs that come with spechist."""

from __future__ import annotations

import tempfile
from pathlib import Path

import common
import numpy as np

from spechist import photographs, read_image
from spechist.files.writing import write_image

PICTURES = Path(__file__).parents[1] / "docs" / "pictures"


def overlay(folder: Path) -> None:
    """A model of four photographs' upper halves labels a collage of their lower halves."""
    y, x = np.indices((256, 512))
    wavy = x + 22 * np.sin(y / 31) + 0.25 * (y - 128)
    regions = np.digitize(wavy, [140, 370])
    regions[np.hypot(y - 128, x - 300) < 82] = 3
    layers = []
    for name in ("brick", "grass", "gravel", "galaxies"):
        photograph = read_image(photographs.folder() / name / f"{name}.png")
        (folder / "train" / name).mkdir(parents=True)
        write_image(folder / "train" / name / "top.png", photograph[:256])
        layers.append(photograph[256:])
    collage, model = folder / "collage.png", folder / "model.spechist"
    write_image(collage, np.choose(regions, layers))
    common.command("train", folder / "train", "-o", model)()
    outputs = "-o", folder / "labels.png", "--overlay", PICTURES / "overlay.png"
    common.command("segment", collage, "--model", model, *outputs)()


def explanation(folder: Path) -> None:
    """Why a tile of gravel with grass in one corner is still gravel."""
    common.command("demo", "-o", folder)()
    gravel, grass = (read_image(folder / "test" / name / "5-2.png") for name in ("gravel", "grass"))
    y, x = np.indices(gravel.shape)
    write_image(folder / "tile.png", np.where(np.hypot(y - 64, x - 64) < 42, grass, gravel))
    output = "-o", PICTURES / "explanation.png"
    common.command("explain", folder / "model.spechist", folder / "tile.png", *output)()


if __name__ == "__main__":
    PICTURES.mkdir(exist_ok=True)
    for draw in (overlay, explanation):
        with tempfile.TemporaryDirectory() as scratch:
            draw(Path(scratch))
