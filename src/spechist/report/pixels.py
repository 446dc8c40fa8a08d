"""The page of a segmenter's evaluation."""

import os
from pathlib import Path

import numpy as np

from ..evaluation.pixels import PixelEvaluation, Region, accuracy, mean_iou
from .html import write_page
from .overlay import palette, stretched, tinted
from .pictures import address

#: The table lists this many images, the worst.
IMAGES = 30


def write_pixel_report(
    evaluation: PixelEvaluation, title: str, path: str | os.PathLike[str]
) -> None:
    """Write the page atomically."""
    classes = evaluation.classes
    colours = palette(len(classes.names)) if classes.colours is None else classes.colours
    # A page is passed on, so it does not tell where the images are kept.
    paths = {name: Path(name).absolute() for name in evaluation.confusions}
    root = os.path.commonpath([own.parent for own in paths.values()])
    short = {name: own.relative_to(root).as_posix() for name, own in paths.items()}
    images = [
        (mean_iou(counts), accuracy(counts), name, int(counts.sum()))
        for name, counts in evaluation.confusions.items()
    ]
    write_page(
        "pixels.html",
        path,
        title=title,
        short=short,
        evaluation=evaluation,
        mean_iou=mean_iou(evaluation.confusion),
        accuracy=accuracy(evaluation.confusion),
        scores=list(zip(evaluation.class_scores(), (bytes(c).hex() for c in colours), strict=True)),
        images=sorted(images)[:IMAGES],
        regions=[(region, _pictures(region, colours)) for region in evaluation.regions],
    )


def _pictures(region: Region, colours: np.ndarray) -> dict[str, str]:
    background = stretched(region.pixels)
    layers = {"image": 0 * region.drawn, "drawn": region.drawn, "found": region.found}
    return {name: address(tinted(background, own, colours), "png") for name, own in layers.items()}
