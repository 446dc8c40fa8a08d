"""``spechist explain``."""

from __future__ import annotations

from pathlib import Path

import click

from ..errors import InputError
from . import options, terminal, work


@click.command(
    "explain",
    epilog="""\b
Examples:
  spechist explain model.spechist part.png -o why.png""",
)
@options.model
@click.argument("image", type=options.PATH)
@options.output("The picture to write: .png, .svg or .pdf.")
@options.jobs
def command(model_path: Path, image: Path, output: Path, jobs: int | None) -> None:
    """Show why an image gets its class: the nearest examples, the filters and the regions.

    The examples appear as pictures if the model was trained with --keep-images, and by name
    otherwise.
    """
    from ..classifier.explanation import explain
    from ..classifier.figure import check_format
    from ..classifier.model import ClassifierModel
    from ..files.atomic import check_output
    from ..images import Collection
    from ..models.registry import read_model

    check_format(output)
    check_output(output, [model_path, image])
    model = read_model(model_path)
    if not isinstance(model, ClassifierModel):
        raise InputError(f"{model_path}: only the default method explains itself")
    with work.open_workers(jobs) as workers, terminal.progress("Explaining", None):
        why = explain(model, Collection.of([image]), workers)
        why.save(output)
    terminal.result(
        f"Class:    {why.winner} (probability {why.probability:.2f}, novelty {why.novelty:.2f})",
        *([] if why.runner_up is None else [f"Then:     {why.runner_up}"]),
        f"Nearest:  {', '.join(one.name for one in why.neighbours)}",
        f"Filters:  {'; '.join(one.name for one in why.filters)}",
        f"Picture:  {output}",
    )
