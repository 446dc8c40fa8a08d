"""``spechist predict``."""

import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from . import options, terminal, work

if TYPE_CHECKING:
    from ..base.prediction import Model
    from ..files.decoding import FilePath
    from ..images import Workers


class Verdict(NamedTuple):
    path: str
    ranking: list[tuple[Any, float | None]]  # classes and probabilities, the likeliest first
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

    model = read_model(model_path, "classifier", "published", "inspector")
    failures = work.Failures()
    threshold = NOVELTY_THRESHOLD if threshold is None else threshold
    paths = work.images_in(sources, failures)
    with (
        work.open_workers(jobs, scheduler) as idle,
        work.watched(idle, "Predicting", len(paths)) as workers,
    ):
        verdicts = list(_verdicts(model, paths, top, threshold, failures.tolerated_by(workers)))
    top = min(top, len(model.classes))
    if layout == "json":
        _print_json(verdicts)
    elif layout == "csv":
        _print_csv(verdicts, top)
    elif verdicts:
        _print_table(verdicts, top)
    if failures:
        click.get_current_context().exit(1)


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
            shares = [None] if getattr(model, "inspects", False) else shares
            shown = None if math.isnan(novelty) else round(novelty, 6)
            yield Verdict(path, list(zip(labels, shares, strict=True)), shown, novelty > threshold)


def _print_table(verdicts: list[Verdict], top: int) -> None:
    rows = [
        [
            path,
            f"unknown (nearest: {ranking[0][0]})" if unknown else str(ranking[0][0]),
            "-" if ranking[0][1] is None else f"{ranking[0][1]:.3f}",
            "-" if novelty is None else f"{novelty:.3f}",
            ", ".join(f"{label} {share:.3f}" for label, share in ranking[1:]),
        ]
        for path, ranking, novelty, unknown in verdicts
    ]
    terminal.table(["path", "label", "probability", "novelty", "then" * (top > 1)], rows, "<<>><")


def _print_csv(verdicts: list[Verdict], top: int) -> None:
    header = ["path", "label", "probability", "novelty", "unknown"]
    header += [f"{name}_{rank}" for rank in range(2, top + 1) for name in header[1:3]]
    rows = (
        [path, *ranking[0], novelty, unknown, *(cell for pair in ranking[1:] for cell in pair)]
        for path, ranking, novelty, unknown in verdicts
    )
    terminal.csv(header, rows)


def _print_json(verdicts: list[Verdict]) -> None:
    records = []
    for path, ranking, novelty, unknown in verdicts:
        top = [{"label": label, "probability": share} for label, share in ranking]
        record = {"path": path, **top[0], "novelty": novelty, "unknown": unknown, "top": top}
        records.append(record)
    terminal.json_list(records)
