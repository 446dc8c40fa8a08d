"""``spechist segment``."""

from __future__ import annotations

import io
import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options, terminal, work

if TYPE_CHECKING:
    from ..images import Workers
    from ..images.raster import Raster
    from ..images.sweep import Sweep
    from ..report.maps import Anomalies, Legend


@click.command(
    "segment",
    epilog="""\b
Examples:
  spechist segment section.png --scribbles strokes.png -o labels.png
  spechist segment slide.tif --model model.spechist -o labels.tif --format csv
  spechist segment part.png --model good.spechist --anomaly -o anomaly.tif""",
)
@click.argument("image", type=options.PATH)
@click.option(
    "--scribbles",
    type=options.PATH,
    metavar="FILE",
    help="A label image, where 0 is unlabelled, or coloured strokes on a transparent layer.",
)
@click.option("--model", type=options.PATH, metavar="FILE", help="Use this model's classes.")
@click.option("--anomaly", is_flag=True, help="Map what the model has not seen, as a float TIFF.")
@options.output("The label image (.png or .tif), or the anomaly map (.tif).")
@click.option(
    "--overlay",
    type=options.PATH,
    metavar="FILE",
    help="The result drawn over the image.  [default: the output's name with -overlay.png]",
)
@options.layout("table", "csv", "json")
@options.jobs
def command(
    image: Path,
    scribbles: Path | None,
    model: Path | None,
    anomaly: bool,
    output: Path,
    overlay: Path | None,
    layout: str,
    jobs: int | None,
) -> None:
    """Label each pixel of an image, or map its anomalies.

    The classes come from --scribbles or from --model. Each one's label and share of the area are
    printed. Transparent pixels get 0. A tiled TIFF of any size is read a part at a time.
    """
    teacher = scribbles or model
    if teacher is None or (scribbles and model):
        raise click.UsageError("Give either --scribbles or --model.")
    if anomaly and not model:
        raise click.UsageError("--anomaly needs --model.")

    from ..images import Workers
    from ..images.raster import Raster
    from ..report.maps import write_anomalies, write_labels

    overlay = overlay or output.parent / f"{output.stem}-overlay.png"
    _check_outputs(output, overlay, [image, teacher], anomaly)
    raster = Raster.of(image)
    with work.watched(Workers(jobs), "Segmenting", len(raster.blocks)) as workers:
        if anomaly:
            local = _read_segmenter(teacher).local
            found = write_anomalies(local.sweep(raster, local.meter), output, overlay, workers)
            records = [_anomaly_record(found)]
        else:
            sweep, legend = _by_model(raster, model) if model else _seeded(raster, teacher, workers)
            records = _class_records(legend, write_labels(sweep, legend, output, overlay, workers))
    _print(records, layout)
    terminal.note(f"Wrote {output} and {overlay}")


def _check_outputs(output: Path, overlay: Path, inputs: list[Path], anomaly: bool) -> None:
    from ..files.atomic import check_output
    from ..files.writing import check_format
    from ..report.maps import check_exact

    check_output(output, inputs)
    check_output(overlay, inputs)
    check_exact(output, deep=anomaly)
    check_format(overlay)
    if output.resolve() == overlay.resolve():
        raise InputError(f"{overlay}: the overlay would replace the output")


def _read_segmenter(path: Path) -> Any:
    from ..models.registry import read_model

    model = read_model(path)
    if not hasattr(model, "local"):
        raise InputError(f"{path}: only a model of the default method can segment")
    return model


def _by_model(raster: Raster, path: Path) -> tuple[Sweep, Legend]:
    import numpy as np

    from ..report.maps import Legend

    model = _read_segmenter(path)
    if len(model.classes) == 1:
        raise InputError(f"{path}: knows one class, so every pixel would get it; try --anomaly")
    legend = Legend(np.arange(1, len(model.classes) + 1), list(map(str, model.classes.tolist())))
    rule = model.local.labeller(legend.numbers, blanks=True)
    return model.local.sweep(raster, rule), legend


def _seeded(raster: Raster, path: Path, workers: Workers) -> tuple[Sweep, Legend]:
    from ..report.maps import Legend
    from ..segmenter.labels import learn
    from ..segmenter.scene import Scene

    scene = Scene.of(raster, keep=False).keeping_if_small()
    model, [marks] = learn([scene], [path], workers)
    legend = Legend(model.classes.labels, list(model.classes.names), model.classes.colours)
    return model.sweep(scene, workers, "numbers", marks), legend


def _class_records(legend: Legend, counts: Any) -> list[dict[str, Any]]:
    total = max(int(counts.sum()), 1)
    return [
        {"label": int(label), "class": name, "pixels": count, "share": round(count / total, 6)}
        for label, name, count in zip(legend.labels, legend.names, counts.tolist(), strict=True)
    ]


def _anomaly_record(found: Anomalies) -> dict[str, Any]:
    shares = {f"share_above_{level:g}": round(share, 6) for level, share in found.shares.items()}
    return {"highest": round(found.highest, 2), "row": found.row, "column": found.column, **shares}


def _print(records: list[dict[str, Any]], layout: str) -> None:
    from ..files.spreadsheets import write_table

    header = list(records[0])
    if layout == "json":
        terminal.result(json.dumps(records))
    elif layout == "csv":
        write_table(table := io.StringIO(), header, [list(own.values()) for own in records])
        terminal.result(*table.getvalue().split("\n")[:-1])
    else:
        rows = [
            [
                f"{value:.2%}" if name.startswith("share") else str(value)
                for name, value in own.items()
            ]
            for own in records
        ]
        terminal.table(header, rows, "".join("<" if name == "class" else ">" for name in header))
