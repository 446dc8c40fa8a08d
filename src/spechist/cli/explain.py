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

    For a model of good parts, it shows the worst place beside the most alike good part. The
    examples appear as pictures if the model was trained with --keep-images, and by name otherwise.
    """
    from ..classifier.explanation import explain
    from ..classifier.model import ClassifierModel
    from ..files.atomic import check_output
    from ..files.writing import check_figure
    from ..images import Collection
    from ..inspector.explanation import diagnose
    from ..inspector.model import inspector_of
    from ..models.registry import read_model

    check_figure(output)
    check_output(output, [model_path, image])
    model = read_model(model_path)
    if getattr(model, "inspects", False):
        with work.open_workers(jobs) as workers, terminal.progress("Explaining", None):
            found = diagnose(inspector_of(model, model_path), Collection.of([image]), workers)
            found.save(output)
        terminal.result(found.summary, f"Nearest:  {found.nearest}", f"Picture:  {output}")
        return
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
