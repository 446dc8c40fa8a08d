"""``spechist segment``."""

import json
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options, terminal, work

if TYPE_CHECKING:
    from ..images import Workers
    from ..report.labelling import Labelling
    from ..report.outputs import Outputs

#: The progress bar moves this many times through an image, which may be large.
STEPS = 100


@click.command(
    "segment",
    epilog="""\b
Examples:
  spechist segment section.png --scribbles strokes.png -o labels.png
  spechist segment sections/ --model model.spechist -o labels/ --objects objects.csv
  spechist segment stack.tif --model model.spechist -o labels.tif --pixel-size 4nm --format csv
  spechist segment part.png --model good.spechist --anomaly -o anomaly.tif""",
)
@click.argument("sources", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@options.scribbles("Learn from these label images, where 0 is unlabelled, or coloured strokes.")
@click.option("--model", type=options.PATH, metavar="FILE", help="Use this model's classes.")
@click.option("--anomaly", is_flag=True, help="Map what the model has not seen, as a float TIFF.")
@options.output("The label image (.png or .tif) or anomaly map (.tif); a folder for many.", "PATH")
@click.option(
    "--overlay",
    type=options.PATH,
    metavar="PATH",
    help="The result drawn over the image.  [default: the output's name with -overlay.png]",
)
@click.option("--probabilities", is_flag=True, help="Also write a TIFF with a channel a class.")
@click.option(
    "--objects", type=options.PATH, metavar="FILE.csv", help="Measure each connected thing."
)
@click.option("--pixel-size", metavar="SIZE", help="Such as 4nm.  [default: what each file says]")
@options.layout("table", "csv", "json")
@options.jobs
@options.scheduler
def command(
    sources: tuple[Path, ...],
    scribbles: Path | None,
    model: Path | None,
    anomaly: bool,
    output: Path,
    overlay: Path | None,
    probabilities: bool,
    objects: Path | None,
    pixel_size: str | None,
    layout: str,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Label each pixel of images, and measure the classes; or map an image's anomalies.

    PATH is an image, a stack, a folder or a CSV list. The classes come from --model, or are learnt
    from --scribbles, which pair with the images by name. Each class's share of each image is
    printed. Transparent pixels get 0. A file that cannot be read is reported, the rest are
    finished, and the exit status is 1.
    """
    teacher = scribbles or model
    if teacher is None or (scribbles and model):
        raise click.UsageError("Give either --scribbles or --model.")
    if anomaly and not model:
        raise click.UsageError("--anomaly needs --model.")
    if anomaly and (probabilities or objects or scheduler):
        raise click.UsageError("--anomaly takes no --probabilities, --objects or --scheduler.")

    from ..files.calibration import Calibration
    from ..report.measurements import fractions, write_objects
    from ..report.outputs import check_outputs, plan_outputs

    size = None if pixel_size is None else Calibration.parse(pixel_size)
    plans = plan_outputs(sources, output, overlay, probabilities, scribbles)
    images, failures = [image for plan in plans for image in plan.images], work.Failures()
    drawn = _paired(images, scribbles, output, overlay) if scribbles else []
    check_outputs(plans, [teacher, *sources, *filter(None, drawn)], objects)
    if anomaly:
        _print(_map_anomalies(plans, teacher, jobs), layout)
        terminal.note(f"Wrote {output} and {plans[0].overlay}")
        return

    with (
        work.open_workers(jobs, scheduler) as idle,
        work.watched(idle, "Segmenting", STEPS * len(images)) as workers,
    ):
        task = _from_model(model, probabilities) if model else _learnt(images, drawn, workers)
        task = replace(task, pixel_size=size, objects=bool(objects), steps=STEPS)
        measured = task.run_all(plans, failures.tolerated_by(workers))
    if measured:
        if objects:
            write_objects(objects, measured, task.classes)
        _print(fractions(measured, task.classes, plans[0].folders or len(images) > 1), layout)
        written = [output] if plans[0].folders else plans[0].paths
        terminal.note(f"Wrote {' and '.join(str(path) for path in [*written, objects] if path)}")
    if failures:
        click.get_current_context().exit(1)


def _paired(images: list[Any], scribbles: Path, *outputs: Path | None) -> list[Any]:
    from ..files.pairing import pair

    return (
        [scribbles]
        if len(images) == 1 and not scribbles.is_dir()
        else pair(images, scribbles, *outputs)
    )


def _from_model(path: Path, probabilities: bool) -> Labelling:
    from ..models.registry import read_model
    from ..report.labelling import Labelling
    from ..segmenter.model import SegmenterModel

    model = read_model(path)
    if isinstance(model, SegmenterModel):
        return Labelling(model)
    if not hasattr(model, "local"):
        raise InputError(
            f"{path}: only a segmenter, or a classifier of the default method, segments"
        )
    if len(model.classes) == 1:
        raise InputError(f"{path}: knows one class, so every pixel would get it; try --anomaly")
    if probabilities:
        raise InputError(f"{path}: --probabilities needs a model that was trained with --scribbles")
    return Labelling(model)


def _learnt(images: list[Any], drawn: list[Any], workers: Workers) -> Labelling:
    from ..report.labelling import Labelling
    from ..segmenter.labels import learn
    from ..segmenter.scene import Scene

    names = list(map(str, images))
    scenes = [Scene.of(images[0], keep=False).keeping_if_small()] if len(images) == 1 else []
    model, marks = learn(scenes or images, drawn, workers)
    by_name = dict(zip(names, marks, strict=True))
    return Labelling(model, marks=by_name, scenes=dict(zip(names, scenes, strict=False)))


def _map_anomalies(plans: list[Outputs], path: Path, jobs: int | None) -> list[dict[str, Any]]:
    from ..images import Workers
    from ..images.raster import Raster
    from ..inspector.maps import map_sweep
    from ..models.registry import read_model
    from ..report.maps import check_exact, write_anomalies

    [plan, *others] = plans
    if others or plan.folders or len(plan.images) > 1:
        raise InputError("--anomaly maps one image into one file; for many, use spechist inspect")
    check_exact(plan.labels, deep=True)
    model, raster = read_model(path), Raster.of(plan.images[0])
    if model.TAG not in ("classifier", "inspector"):
        raise InputError(f"{path}: only the default classifier and an inspector map anomalies")
    sweep = map_sweep(model, raster) if model.TAG == "inspector" else model.anomaly_sweep(raster)
    with work.watched(Workers(jobs), "Mapping", len(sweep.raster.blocks)) as workers:
        found = write_anomalies(sweep, plan.labels, plan.overlay, workers)
    shares = {f"share_above_{level:g}": round(share, 6) for level, share in found.shares.items()}
    return [
        {"highest": round(found.highest, 2), "row": found.row, "column": found.column, **shares}
    ]


def _print(records: list[dict[str, Any]], layout: str) -> None:
    header = list(records[0])
    if layout == "json":
        terminal.result(json.dumps(records))
    elif layout == "csv":
        terminal.csv(header, [list(own.values()) for own in records])
    else:
        rows = [[_cell(*item) for item in own.items()] for own in records]
        sides = ("<" if isinstance(value, str) else ">" for value in records[0].values())
        terminal.table(header, rows, "".join(sides))


def _cell(column: str, value: Any) -> str:
    if column.startswith("share"):
        return f"{value:.2%}"
    return f"{value}²" if column == "unit" else str(value)
