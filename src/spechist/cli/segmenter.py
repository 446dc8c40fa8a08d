"""What ``train``, ``evaluate`` and ``info`` do for a segmenter."""

import json
from pathlib import Path
from typing import TYPE_CHECKING

import click
from click.core import ParameterSource

from . import terminal, work

if TYPE_CHECKING:
    from ..evaluation.pixels import PixelEvaluation
    from ..files.decoding import FilePath
    from ..segmenter.model import SegmenterModel


def train(data: Path, scribbles: Path, output: Path, jobs: int | None) -> None:
    from ..base.records import write_model
    from ..files.atomic import check_output
    from ..files.folders import some
    from ..files.pairing import images_beside, pair
    from ..files.reading import expand
    from ..images import Workers
    from ..segmenter.labels import learn

    _refuse_all_but("data", "scribbles", "output", "jobs")
    images = expand(images_beside(data, scribbles))
    labels = pair(images, scribbles)
    check_output(output, [data, *images, *filter(None, labels)])
    with terminal.progress("Training", None):
        model, marks = learn(images, labels, Workers(jobs))
    write_model(model, output)
    names, drawn = model.classes.names, sum(map(bool, marks))
    terminal.result(
        f"Learned {len(names):,} class{'es' * (len(names) != 1)} ({some(names, 8)}) "
        f"from scribbles on {drawn:,} of {len(images):,} images: {output}"
    )


def evaluate(
    data: Path,
    scribbles: Path,
    test: Path | None,
    report: Path | None,
    layout: str,
    jobs: int | None,
) -> None:
    from ..evaluation.pixels import evaluate_pixels
    from ..files.atomic import check_output
    from ..files.pairing import images_beside, pair
    from ..files.reading import expand
    from ..images import Workers

    _refuse_all_but("data", "scribbles", "test", "report", "layout", "jobs")
    tests: list[FilePath] = expand(images_beside(test, scribbles)) if test else []
    images = expand(images_beside(data, scribbles, test)) + tests
    labels = pair(images, scribbles)
    if report:
        check_output(report, [data, *images, *filter(None, labels)])
    with work.watched(Workers(jobs), "Evaluating", sum(map(bool, labels))) as workers:
        evaluation = evaluate_pixels(images, labels, workers, len(tests))
    (_print_json if layout == "json" else _print_table)(evaluation)
    if report:
        from ..report.pixels import write_pixel_report

        write_pixel_report(evaluation, data.resolve().name, report)
        terminal.note(f"Wrote {report}")


def info(model: SegmenterModel, layout: str) -> None:
    names, labels = model.classes.names, [int(label) for label in model.classes.labels]
    if layout == "json":
        facts = {"kind": model.TAG, "classes": names, "labels": labels, "bands": model.bands}
        terminal.result(json.dumps(facts | {"description": model.describe()}))
        return
    kind = {1: "grey", 3: "colour"}.get(model.bands, f"{model.bands}-band")
    known = f"Knows:    {len(names):,} classes of pixel ({', '.join(names)})"
    terminal.result(known, f"Images:   {kind}, of any size", "", *model.describe())


def _refuse_all_but(*taken: str) -> None:
    context = click.get_current_context()
    for option in context.command.params:
        given = context.get_parameter_source(option.name or "") is ParameterSource.COMMANDLINE
        if given and option.name not in taken:
            raise click.UsageError(f"{option.opts[-1]} does not go with --scribbles.")


def _print_table(evaluation: PixelEvaluation) -> None:
    from ..evaluation.pixels import accuracy, mean_iou

    rows = [
        [name, f"{pixels:,}", *map(terminal.percent, shares), rival or ""]
        for _, name, pixels, *shares, rival in evaluation.class_scores()
    ]
    header = ["class", "pixels", "IoU", "recall", "precision", "most often taken for"]
    terminal.table(header, rows, "<>>>><")
    terminal.result("", evaluation.protocol, *evaluation.caveats, "")
    for name, figure in ("mean IoU", mean_iou), ("pixel accuracy", accuracy):
        terminal.result(f"{name:<18}{terminal.percent(figure(evaluation.confusion)):>8}")


def _print_json(evaluation: PixelEvaluation) -> None:
    from ..evaluation.pixels import accuracy, mean_iou

    images = evaluation.confusions.items()
    document = {
        "mean_iou": mean_iou(evaluation.confusion),
        "accuracy": accuracy(evaluation.confusion),
        "protocol": evaluation.protocol,
        "caveats": evaluation.caveats,
        "classes": [score._asdict() for score in evaluation.class_scores()],
        "images": [{"image": name, "mean_iou": mean_iou(counts)} for name, counts in images],
    }
    click.echo(json.dumps(document, indent=1))
