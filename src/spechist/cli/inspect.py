"""``spechist inspect``."""

import json
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import USER_ERRORS, cause
from . import options, terminal, work

if TYPE_CHECKING:
    from ..report.verdicts import Record

UNREADABLE, REJECTED = 1, 3
MEASURES = "x", "y", "width", "height", "area", "unit", "peak"


@click.command(
    "inspect",
    epilog="""\b
Examples:
  spechist inspect good.spechist part.png
  spechist inspect good.spechist today/ -o overlays/ --pixel-size 0.1mm --format csv
  camera | spechist inspect good.spechist -""",
)
@options.model
@click.argument("sources", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@options.output("Draw each part's map and outlines into this folder.", "FOLDER", required=False)
@click.option("--pixel-size", metavar="LENGTH", help="Such as 0.1mm.  [default: the file's own]")
@click.option(
    "--defects", type=options.PATH, metavar="FILE.csv", help="Write a row for each defect."
)
@options.layout("table", "csv", "json")
@options.jobs
@options.scheduler
def command(
    model_path: Path,
    sources: tuple[Path, ...],
    output: Path | None,
    pixel_size: str | None,
    defects: Path | None,
    layout: str,
    jobs: int | None,
    scheduler: str | None,
) -> None:
    """Pass or reject parts, and locate their defects.

    MODEL was trained on good parts. PATH is an image, a folder of them at any depth, or a CSV file
    that lists them. With - for PATH, each line of standard input names a file, and is answered at
    once by a line of JSON. A score above 1 rejects. The exit status is 1 if a file could not be
    read, or else 3 if a part was rejected.
    """
    streaming = Path("-") in sources
    if streaming and (len(sources) > 1 or defects or scheduler):
        raise click.UsageError("With - for PATH, give no other PATH, --defects or --scheduler.")

    from ..files.atomic import check_output
    from ..files.calibration import Calibration
    from ..files.spreadsheets import save_table
    from ..images import Workers
    from ..models.registry import read_inspector
    from ..report.verdicts import verdicts

    scale = Calibration.parse(pixel_size) if pixel_size else None
    model, failures = read_inspector(model_path), work.Failures()
    if streaming:
        model.warm_up()
        rejected = _serve(lambda own: verdicts(model, own, Workers(jobs), output, scale), failures)
    else:
        images = work.images_in(sources, failures)
        if defects:
            check_output(defects, [model_path, *sources, *images])
        with (
            work.open_workers(jobs, scheduler) as idle,
            work.watched(idle, "Inspecting", len(images)) as workers,
        ):
            tolerant = failures.tolerated_by(workers)
            records = [own for own in verdicts(model, images, tolerant, output, scale) if own]
        if defects:
            rows = ([own["path"], *_cells(one)] for own in records for one in own["defects"])
            save_table(defects, ["path", *MEASURES], rows)
        {"table": print_verdicts, "csv": _print_csv, "json": terminal.json_list}[layout](records)
        rejected = any(own["verdict"] != "pass" for own in records)
    sys.stdout.flush()
    click.get_current_context().exit(UNREADABLE if failures else REJECTED if rejected else 0)


def _serve(inspect: Callable[[list[Any]], list[Any]], failures: work.Failures) -> bool:
    """One line out for each line in, whatever goes wrong. A stack answers with its worst slice."""
    from ..files.reading import slices

    rejected = False
    for line in sys.stdin.buffer:
        path = os.fsdecode(line.removeprefix(b"\xef\xbb\xbf").rstrip(b"\r\n"))
        if not path.strip():
            continue
        try:
            records = inspect(slices(path))
            record = max(records, key=lambda own: own["score"]) | {"path": path}
            record |= {"slices": records} if len(records) > 1 else {}
        except USER_ERRORS as error:
            failures.report(error)
            record = {"path": path, "verdict": "reject", "score": None, "defects": []}
            record["error"] = cause(error)
        rejected |= record["verdict"] != "pass"
        click.echo(json.dumps(record))
    return rejected


def _cells(defect: Record) -> list[Any]:
    return [defect.get(name) for name in MEASURES]


def _print_csv(records: list[Record]) -> None:
    """A row a part, with its worst defect."""
    rows = (
        [own["path"], own["verdict"], own["score"], len(found), *_cells(found[0] if found else {})]
        for own in records
        for found in [own["defects"]]
    )
    terminal.csv(["path", "verdict", "score", "defects", *MEASURES], rows)


def print_verdicts(records: list[Record]) -> None:
    rows = []
    for own in records:
        part = [own["path"], own["verdict"], f"{own['score']:.2f}"]
        for found in map(_in_words, own["defects"]) if own["defects"] else [[""] * 4]:
            rows.append(part + found)
            part = [""] * 3
    if records:
        terminal.table(
            ["path", "verdict", "score", "x, y", "size", "area", "peak"], rows, "<<>>>>>"
        )
        count = sum(own["verdict"] != "pass" for own in records)
        terminal.note(f"Rejected {count:,} of {len(records):,}")


def _in_words(defect: Record) -> list[str]:
    x, y, width, height, area = (f"{defect[name]:.10g}" for name in MEASURES[:5])
    unit = defect["unit"]
    squared = unit if unit == "px" else f"{unit}²"
    return [f"{x}, {y}", f"{width} x {height} {unit}", f"{area} {squared}", f"{defect['peak']:.2f}"]
