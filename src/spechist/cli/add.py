"""``spechist add``."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ..errors import InputError
from . import options, terminal, training, work

if TYPE_CHECKING:
    import numpy as np


@click.command(
    "add",
    epilog="""\b
Examples:
  spechist add model.spechist more-photos/
  spechist add model.spechist a.jpg b.jpg --label granite -o larger.spechist""",
)
@options.model
@click.argument("sources", metavar="DATA...", type=options.PATH, nargs=-1, required=True)
@click.option("--label", help="Take DATA as images or folders, all of this class.")
@options.output("Save here, and leave MODEL as it is.", "MODEL", required=False)
@options.jobs
def command(
    model_path: Path,
    sources: tuple[Path, ...],
    label: str | None,
    output: Path | None,
    jobs: int | None,
) -> None:
    """Put new images or classes into a saved model. Its old images are not needed.

    DATA is a folder per class, one class's folder, or a CSV file of path,label. MODEL is replaced
    only once the new one is whole, and a second add waits for the first.
    """
    from ..base.records import write_model
    from ..classifier.model import ClassifierModel
    from ..classifier.training import extend
    from ..files.atomic import check_output, locked
    from ..files.datasets import read_examples
    from ..models.registry import read_model

    examples = [one for source in sources for one in read_examples(source, label)]
    images, labels = training.labelled(examples)
    output = output or model_path
    check_output(output, [*sources, *images.sources])
    with locked(output):
        old = read_model(model_path)
        if not isinstance(old, ClassifierModel):
            raise InputError(f"{model_path}: only the default method can add images; train afresh")
        with work.open_workers(jobs) as idle, work.watched(idle, "Adding", len(images)) as workers:
            model = extend(old, images, _like(old.classes, labels, model_path), workers)
        write_model(model, output)
    added = len(model.examples) - len(old.examples)
    if added < len(images):
        terminal.note(f"Passed over {len(images) - added:,} exact copies of other images")
    terminal.result(f"Added {added:,} images; now {training.classes_of(model)}: {output}")


def _like(classes: np.ndarray, labels: list[str], model_path: Path) -> np.ndarray:
    """A model made in Python may have numbers for classes, which folders can only spell."""
    import numpy as np

    if classes.dtype.kind == "U":
        return np.array(labels)
    known = {str(one): one for one in classes.tolist()}
    for label in sorted(set(labels) - set(known)):
        if not (classes.dtype.kind in "iu" and label.isdecimal() and str(int(label)) == label):
            raise InputError(
                f"{model_path}: its classes are numbers, and {label!r} is not like them"
            )
        known[label] = int(label)
    return np.array([known[label] for label in labels])
