"""Area fractions and objects as the rows of tables, in physical units where those are known."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..files.spreadsheets import save_table
from ..segmenter.model import Classes
from .labelling import Measured

OBJECT_COLUMNS = (
    *("image", "label", "class", "x", "y", "area", "equivalent_diameter", "unit", "pixels"),
    "touches_border",
)


def fractions(images: Sequence[Measured], classes: Classes, several: bool) -> list[dict[str, Any]]:
    """A row for each class of each image. Areas are given if any pixel size is known."""
    calibrated, rows = any(image.calibration.known for image in images), []
    for name, calibration, pixels, _ in images:
        for label, own, count in zip(classes.labels, classes.names, pixels.tolist(), strict=True):
            row: dict[str, Any] = {"image": name} if several else {}
            share = round(count / max(int(pixels.sum()), 1), 6)
            row |= {"label": int(label), "class": own, "pixels": count, "share": share}
            if calibrated:
                row |= {"area": _rounded(count * calibration.area), "unit": calibration.unit}
            rows.append(row)
    return rows


def write_objects(path: Path, images: Sequence[Measured], classes: Classes) -> None:
    """A CSV file with a row for each object."""
    rows = (row for image in images for row in _object_rows(image, classes))
    save_table(path, OBJECT_COLUMNS, rows)


def _object_rows(image: Measured, classes: Classes) -> Iterator[list[Any]]:
    found, scale = image.objects, image.calibration
    if found is None:
        return
    areas = found.pixels * scale.area
    sizes = (
        found.columns * scale.width,
        found.rows * scale.height,
        areas,
        np.sqrt(4 * areas / np.pi),
    )
    columns = found.numbers - 1, np.transpose(sizes), found.pixels, found.touches_border
    for code, own, pixels, touches in zip(*(one.tolist() for one in columns), strict=True):
        label, name = int(classes.labels[code]), classes.names[code]
        yield [image.name, label, name, *map(_rounded, own), scale.unit, pixels, touches]


def _rounded(value: float) -> float:
    return float(f"{value:.7g}")
