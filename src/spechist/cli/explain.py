"""``spechist explain``."""

from itertools import islice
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
@click.option(
    "--examples", type=options.PATH, metavar="DATA", help="The folder that it was trained on."
)
@options.jobs
def command(
    model_path: Path, image: Path, output: Path, examples: Path | None, jobs: int | None
) -> None:
    """Show why an image gets its class: the region that decided, examples, and what differed.

    For a model of good parts, it shows the worst place beside the most alike good part. A
    classifier's examples are read from --examples or from a folder near the image or the model,
    unless it was trained with --keep-images.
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
    if examples and not examples.is_dir():
        raise InputError(f"{examples}: not a folder")
    folders = [examples, examples / "train"] if examples else _nearby(image, model_path)
    with work.open_workers(jobs) as workers, terminal.progress("Explaining", None):
        why = explain(model, Collection.of([image]), workers, folders)
        why.save(output)
    terminal.result(
        f"Class:    {why.winner} (probability {why.probability:.2f}, novelty {why.novelty:.2f})",
        *([] if why.runner_up is None else [f"Then:     {why.runner_up}"]),
        f"Why:      {why.summary}",
        f"Nearest:  {', '.join(one.name for one in why.neighbours)}",
        f"Filters:  {'; '.join(one.name for one in why.filters)}",
        f"Picture:  {output}",
    )


def _nearby(image: Path, model: Path) -> list[Path]:
    """Where a data set's root usually is: around the image, beside the model, or here."""
    around = dict.fromkeys([*image.resolve().parents[:3], model.resolve().parent, Path.cwd()])
    folders = [own for folder in around for own in (folder, *islice(folder.glob("*/"), 200))]
    return folders + [folder / "train" for folder in folders]
