"""``spechist predict``."""

from __future__ import annotations

import io
import json
import math
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from ..errors import InputError
from . import options, terminal, work

if TYPE_CHECKING:
    from ..base.prediction import Model
    from ..files.decoding import FilePath
    from ..images import Workers


class Verdict(NamedTuple):
    path: str
    ranking: list[tuple[Any, float]]  # classes with their probabilities, the likeliest first
    novelty: float | None
    unknown: bool


@click.command(
    "predict",
    epilog="""\b
Examples:
  spechist predict model.spechist photo.jpg --top 3
  spechist predict model.spechist inbox/ --format csv > results.csv""",
)
@options.model
@click.argument("sources", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@options.top(1, "Show this many of the likeliest classes.")
@click.option(
    "--threshold",
    type=click.FloatRange(0, 1),
    metavar="NOVELTY",
    help="Mark images above this novelty as unknown; 1 marks none.  [default: 0.95]",
)
@options.layout("table", "csv", "json")
@options.jobs
@options.scheduler
def command(
    model_path: Path,
    sources: tuple[Path, ...],
    top: int,
    threshold: float | None,
    layout: str,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Classify images, and mark those of no known class.

    PATH is an image, a folder of them at any depth, or a CSV file that lists them. Each slice of a
    stack gets a row. Novelty is the share of known images that look less strange. A file that
    cannot be read is reported, the rest are finished, and the exit status is 1.
    """
    from ..base.prediction import NOVELTY_THRESHOLD
    from ..models.registry import read_model

    model, failures = read_model(model_path), []
    threshold = NOVELTY_THRESHOLD if threshold is None else threshold

    def report(error: InputError) -> None:
        failures.append(error)
        terminal.error(str(error))

    paths = list(_paths(sources, report))
    with (
        work.open_workers(jobs, scheduler) as idle,
        work.watched(idle, "Predicting", len(paths)) as workers,
    ):
        tolerant = replace(workers, on_error=lambda _, error: report(error))
        verdicts = list(_verdicts(model, paths, top, threshold, tolerant))
    top = min(top, len(model.classes))
    if layout == "json":
        _print_json(verdicts)
    elif layout == "csv":
        _print_csv(verdicts, top)
    elif verdicts:
        _print_table(verdicts, top)
    if failures:
        click.get_current_context().exit(1)


def _paths(sources: tuple[Path, ...], report: Callable[[InputError], None]) -> Iterator[FilePath]:
    from ..files.datasets import find_images
    from ..files.reading import expand

    for source in sources:
        try:
            yield from expand(find_images(source))
        except InputError as error:
            report(error)


def _verdicts(
    model: Model, paths: list[FilePath], top: int, threshold: float, workers: Workers
) -> Iterator[Verdict]:
    import numpy as np

    from ..base.prediction import predict
    from ..images import Collection

    probabilities, novelties = predict(model, Collection.of(paths), workers)
    order = np.argsort(-probabilities, axis=1, kind="stable")[:, :top]
    best = np.take_along_axis(probabilities, order, 1).astype(float).round(6)
    columns = map(str, paths), model.classes[order].tolist(), best.tolist(), novelties.tolist()
    for path, labels, shares, novelty in zip(*columns, strict=True):
        if not math.isnan(shares[0]):  # an image that failed has been reported
            shown = None if math.isnan(novelty) else round(novelty, 6)
            yield Verdict(path, list(zip(labels, shares, strict=True)), shown, novelty > threshold)


def _print_table(verdicts: list[Verdict], top: int) -> None:
    rows = [
        [
            path,
            f"unknown (nearest: {ranking[0][0]})" if unknown else str(ranking[0][0]),
            f"{ranking[0][1]:.3f}",
            "-" if novelty is None else f"{novelty:.3f}",
            ", ".join(f"{label} {share:.3f}" for label, share in ranking[1:]),
        ]
        for path, ranking, novelty, unknown in verdicts
    ]
    terminal.table(["path", "label", "probability", "novelty", "then" * (top > 1)], rows, "<<>><")


def _print_csv(verdicts: list[Verdict], top: int) -> None:
    from ..files.spreadsheets import write_table

    header = ["path", "label", "probability", "novelty", "unknown"]
    header += [f"{name}_{rank}" for rank in range(2, top + 1) for name in header[1:3]]
    rows = (
        [path, *ranking[0], novelty, unknown, *(cell for pair in ranking[1:] for cell in pair)]
        for path, ranking, novelty, unknown in verdicts
    )
    table = io.StringIO()
    write_table(table, header, rows)
    if sys.stdout.isatty():
        terminal.result(*table.getvalue().splitlines())
    else:  # a program needs the names exactly, whatever the locale
        click.echo(table.getvalue().encode("utf-8", "surrogateescape"), nl=False)


def _print_json(verdicts: list[Verdict]) -> None:
    records = []
    for path, ranking, novelty, unknown in verdicts:
        top = [{"label": label, "probability": share} for label, share in ranking]
        record = {"path": path, **top[0], "novelty": novelty, "unknown": unknown, "top": top}
        records.append(json.dumps(record))
    click.echo("[" + ",\n ".join(records) + "]")
