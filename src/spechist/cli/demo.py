"""``spechist demo``."""

import shlex
from dataclasses import replace
from pathlib import Path

import click

from ..errors import InputError
from . import options, terminal, training, work
from .evaluate import print_evaluation, read_tests, save_report
from .inspect import print_verdicts

#: Marks a folder as the demo's own, which it may write over.
MARKER = ".spechist-demo"
CAVEAT = "Training and test tiles share no pixel, but each class is a single photograph."
NEXT = """\
Open {0}/report.html in a browser, look in {0}/parts/overlays, and then try:

  spechist predict {0}/model.spechist {0}/test/brick
  spechist explain {0}/model.spechist {0}/test/grass/0-1.png -o {0}/why.png
  spechist inspect {0}/parts/good.spechist {0}/parts/test
  spechist segment {0}/collage/image.png --scribbles {0}/collage/strokes.png -o {0}/labels.png

To teach it your own images, put each class in a folder under photos/, or good parts in one:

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
    the tiles, the model and a report in a folder. It then inspects pieces of a wall, on some of
    which it has painted defects, and leaves a collage with strokes to segment.
    """
    from ..base.records import write_model
    from ..evaluation.pool import gather
    from ..evaluation.trials import evaluate, plan
    from ..files.datasets import read_examples
    from ..files.writing import write_image
    from ..images.samples import demo_images

    folder = output or Path("spechist-demo")
    _claim(folder)
    with work.open_workers(jobs) as workers, terminal.progress("Learning six textures", None):
        for name, pixels in demo_images():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            write_image(folder / name, pixels)
        pool = gather(read_examples(folder / "train"), read_tests(folder / "test"), workers)
        evaluation = evaluate(pool, plan(pool, None, 1, 0), None, workers, keep_images=True)
    evaluation = replace(evaluation, caveats=[CAVEAT, *evaluation.caveats])
    write_model(evaluation.model, folder / "model.spechist")
    print_evaluation(evaluation, 1)
    save_report(evaluation, "Six photographs", folder / "report.html", jobs, 1)
    _inspect(folder / "parts", jobs)
    terminal.result("", *NEXT.format(shlex.quote(str(folder))).splitlines())


def _claim(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()) and not (folder / MARKER).exists():
        raise InputError(f"{folder}: holds other files; choose a new folder with -o")
    (folder / MARKER).touch()


def _inspect(folder: Path, jobs: int | None) -> None:
    from ..base.records import write_model
    from ..files.datasets import find_images, read_examples
    from ..inspector.training import train
    from ..report.verdicts import verdicts

    with work.open_workers(jobs) as workers, terminal.progress("Learning a sound wall", None):
        good, _ = training.labelled(read_examples(folder / "train"))
        model = train(good, workers, keep_images=True)
        found = verdicts(model, find_images(folder / "test"), workers, folder / "overlays")
    write_model(model, folder / "good.spechist")
    terminal.result("", f"Inspected against {len(good)} other pieces of the wall:", "")
    print_verdicts([record for record in found if record])
