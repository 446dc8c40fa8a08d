"""``spechist demo``."""

from __future__ import annotations

import shlex
from dataclasses import replace
from itertools import product
from pathlib import Path

import click

from .. import photographs
from ..errors import InputError
from . import options, terminal, work
from .evaluate import print_evaluation, read_tests, save_report

TILE = 64
#: Marks a folder as the demo's own, which it may write over.
MARKER = ".spechist-demo"
CAVEAT = "Training and test tiles share no pixel, but each class is a single photograph."
NEXT = """\
Open {0}/report.html in a browser, and then try:

  spechist predict {0}/model.spechist {0}/test/brick
  spechist info {0}/model.spechist
  spechist explain {0}/model.spechist {0}/test/grass/0-1.png -o {0}/why.png
  spechist evaluate {0} --train-per-class 1

To teach it your own images, put each class in a folder under photos/:

  spechist train photos/ -o model.spechist"""


@click.command(
    "demo",
    epilog="""\b
Examples:
  spechist demo
  spechist demo -o playground""",
)
@options.output("Where to put the files.  [default: spechist-demo]", "FOLDER", required=False)
@options.jobs
def command(output: Path | None, jobs: int | None) -> None:
    """Train and test on the photographs that come with spechist.

    It cuts six photographs into tiles, trains on 8 of each and tests on the other 56, and leaves
    the tiles, the model and a report in a folder.
    """
    from ..base.records import write_model
    from ..evaluation.pool import gather
    from ..evaluation.trials import evaluate, plan
    from ..files.datasets import read_examples

    folder = output or Path("spechist-demo")
    _claim(folder)
    with work.open_workers(jobs) as workers, terminal.progress("Learning six textures", None):
        _cut_tiles(folder)
        pool = gather(read_examples(folder / "train"), read_tests(folder / "test"), workers)
        evaluation = evaluate(pool, plan(pool, None, 1, 0), None, workers, keep_images=True)
    evaluation = replace(evaluation, caveats=[CAVEAT, *evaluation.caveats])
    write_model(evaluation.model, folder / "model.spechist")
    print_evaluation(evaluation, 1)
    save_report(evaluation, "Six photographs", folder / "report.html", jobs, 1)
    terminal.result("", *NEXT.format(shlex.quote(str(folder))).splitlines())


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / MARKER).exists():
        raise InputError(f"{folder}: holds other files; choose a new folder with -o")
    (folder / MARKER).touch()


def _cut_tiles(folder: Path) -> None:
    """The tiles on each photograph's diagonal are for training."""
    from ..files.reading import read_image
    from ..files.writing import write_image

    for path in photographs.folder().glob("*/*.png"):
        pixels = read_image(path)
        for row, column in product(*(range(side // TILE) for side in pixels.shape)):
            home = folder / ("train" if row == column else "test") / path.parent.name
            home.mkdir(parents=True, exist_ok=True)
            tile = pixels[row * TILE :, column * TILE :][:TILE, :TILE]
            write_image(home / f"{row}-{column}.png", tile)
