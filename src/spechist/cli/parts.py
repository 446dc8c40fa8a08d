"""What the commands share for models of good parts: their options, and their evaluation."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options, terminal, work

if TYPE_CHECKING:
    from ..files.datasets import Example
    from ..images import Collection, Workers
    from ..inspector.model import InspectorModel

bad = click.option("--bad", type=options.PATH, help="Bad parts to learn from, beside good ones.")
bad_masks = click.option(
    "--bad-masks", type=options.PATH, help="Masks of their defects, named like their images."
)
region = click.option(
    "--region", type=options.PATH, metavar="MASK", help="Judge good parts only where this is white."
)
false_rejects = click.option(
    "--false-rejects",
    type=click.FloatRange(0, 1, min_open=True, max_open=True),
    metavar="SHARE",
    help="The share of good parts that may be rejected.  [default: 0.05]",
)


def bad_parts(source: Path | None, masks: Path | None) -> Collection | None:
    """The images of ``--bad``, with the masks of ``--bad-masks``."""
    from ..files.datasets import find_images
    from ..files.pairing import is_annotation, pair
    from ..files.reading import expand
    from ..images import Collection

    if source is None:
        if masks:
            raise click.UsageError("--bad-masks needs --bad.")
        return None
    found = find_images(source)
    images = expand([path for path in found if not is_annotation(path)] or found)
    return Collection.of(images, pair(images, masks) if masks else None)


def files_of(images: Collection | None) -> list[Any]:
    return [own for own in (*images.sources, *images.masks) if own] if images else []


def settings(method: str, given: dict[str, Any], **own: Any) -> dict[str, Any]:
    """For `inspector.training.train`, refusing the options of other methods."""
    from ..base.arguments import given_options
    from ..models.methods import OPTIONS

    if method != "default":
        raise click.UsageError(f"Good parts are learnt by the default method, not by {method}.")
    chosen = given_options(method, {k: v for k, v in given.items() if k in OPTIONS}, OPTIONS)
    return chosen | {name: value for name, value in own.items() if value is not None}


def train(
    data: Path,
    images: Collection,
    labels: list[str],
    marked: Collection | None,
    workers: Workers,
    chosen: dict[str, Any],
) -> InspectorModel:
    from ..files.folders import some
    from ..inspector import training

    if len(set(labels)) > 1:
        classes = some(dict.fromkeys(labels))
        raise InputError(f"{data}: these options need good parts alone, not classes: {classes}")
    model = training.train(images, workers, **chosen)
    return training.add_bad(model, marked, workers) if marked else model


def evaluate(
    data: Path,
    examples: list[Example],
    tests: list[Example],
    draws: tuple[int | None, int | None, int],
    report: Path | None,
    layout: str,
    jobs: int | None,
    chosen: dict[str, Any],
) -> None:
    """``spechist evaluate`` for one class of training images. ``draws`` is K, trials and seed."""
    from ..evaluation.inspection import evaluate_inspector, masks_beside
    from ..files.atomic import check_output

    masks = masks_beside(data, examples, tests)
    if report:
        check_output(report, [own for own in (*masks, chosen.get("region")) if own])
    with work.open_workers(jobs) as workers, terminal.progress("Evaluating", None):
        evaluation = evaluate_inspector(examples, tests, masks, *draws, workers, **chosen)
        if report:
            from ..report.inspection import write_inspection_report

            write_inspection_report(evaluation, data.resolve().name, report, workers)
    figures, kinds = evaluation.figures(), evaluation.kinds()
    if layout == "json":
        details = {"protocol": evaluation.protocol, "kinds": [own._asdict() for own in kinds]}
        click.echo(json.dumps(figures | details, indent=1))
    else:
        rows = [[own.label, f"{own.images:,}", terminal.percent(own.rejected)] for own in kinds]
        terminal.table(["kind", "images", "rejected"], rows, "<>>")
        terminal.result("", evaluation.protocol, "")
        for name, share in figures.items():
            title = name.upper() if name.startswith("au") else name.replace("_", " ")
            terminal.result(f"{title:<18}{terminal.percent(share):>8}")
    if report:
        terminal.note(f"Wrote {report}")
