"""``spechist add``."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options, parts, terminal, training, work

if TYPE_CHECKING:
    import numpy as np

    from ..files.datasets import Example
    from ..images import Collection, Workers


@click.command(
    "add",
    epilog="""\b
Examples:
  spechist add model.spechist more-photos/
  spechist add model.spechist a.jpg b.jpg --label granite -o larger.spechist
  spechist add good.spechist wrongly-rejected.png --bad escaped/""",
)
@options.model
@click.argument("sources", metavar="DATA...", type=options.PATH, nargs=-1)
@click.option("--label", help="Take DATA as images or folders, all of this class.")
@parts.bad
@parts.bad_masks
@options.output("Save here, and leave MODEL as it is.", "MODEL", required=False)
@options.jobs
def command(
    model_path: Path,
    sources: tuple[Path, ...],
    label: str | None,
    bad: Path | None,
    bad_masks: Path | None,
    output: Path | None,
    jobs: int | None,
) -> None:
    """Put new images or classes into a saved model. Its old images are not needed.

    DATA is a folder per class, one class's folder, or a CSV file of path,label. For a model of good
    parts it may also be images, which are taken as good; a folder of good parts needs the name of
    the model's class, or --label. MODEL is replaced only once the new one is whole, and a second
    add waits for the first.
    """
    if not (sources or bad):
        raise click.UsageError("Give DATA or --bad.")

    from ..base.records import write_model
    from ..files.atomic import check_output, locked
    from ..models.registry import read_model

    output, marked = output or model_path, parts.bad_parts(bad, bad_masks)
    check_output(output, [*sources, *parts.files_of(marked)])
    with locked(output), work.open_workers(jobs) as idle:
        old = read_model(model_path)
        if old.TAG not in ("classifier", "inspector"):
            raise InputError(f"{model_path}: only the default method can add images; train afresh")
        examples = [one for source in sources for one in _examples(source, label, old, idle)]
        images, labels = training.labelled(examples)
        check_output(output, images.sources)
        with work.watched(idle, "Adding", len(images) + len(marked or ())) as workers:
            model = _extended(old, images, labels, marked, model_path, workers)
        write_model(model, output)
    added = _count(model) - _count(old)
    if (copies := len(images) + len(marked or ()) - added) > 0 and model.TAG == "classifier":
        terminal.note(f"Passed over {copies:,} exact copies of other images")
    terminal.result(f"Added {added:,} images; now {training.classes_of(model)}: {output}")


def _examples(source: Path, label: str | None, model: Any, workers: Workers) -> list[Example]:
    """Loose images are good parts. A folder of another name may be those, or a new class."""
    from ..files.datasets import read_examples
    from ..files.folders import IMAGE_NAME

    if label or not getattr(model, "inspects", False):
        return read_examples(source, label)
    own = str(model.classes[0])
    if IMAGE_NAME.search(source.name) and source.is_file():
        return read_examples(source, own)
    examples = read_examples(source)
    if {one.label for one in examples} - {own} != {source.resolve().name}:
        return examples
    advice = f"say what they are: --label {own} for good ones, --bad for bad ones"
    if model.TAG == "inspector":
        raise InputError(f"{source}: these may be good parts or bad, so {advice}")
    if _mostly_sound(model, examples, workers):
        raise InputError(
            f"{source}: these look like the model's own parts, so {advice}, or another --label "
            "for a class of their own"
        )
    return examples


def _mostly_sound(model: Any, examples: list[Example], workers: Workers) -> bool:
    from ..inspector.model import inspector_of

    results = inspector_of(model, "").inspect(training.labelled(examples[:8])[0], workers)
    return sum(float((one.drawn() > 1).mean()) for one in results) < len(results) / 4


def _extended(
    old: Any,
    images: Collection,
    labels: list[str],
    bad: Collection | None,
    path: Path,
    workers: Workers,
) -> Any:
    from ..classifier.training import extend
    from ..inspector.model import inspector_of
    from ..models.teaching import taught

    if old.TAG == "classifier" and bad is None:
        return extend(old, images, _like(old.classes, labels, path), workers)
    inspector_of(old, path)
    if others := set(labels) - {str(old.classes[0])}:
        raise InputError(f"{path}: inspects, so it takes good parts and --bad, not {min(others)!r}")
    return taught(old, images, bad, workers)


def _count(model: Any) -> int:
    inspector = getattr(model, "inspector", model)
    good = len(model.examples) if model.TAG == "classifier" else inspector.n_parts
    return good + (len(inspector.bad_digests) if inspector else 0)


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
