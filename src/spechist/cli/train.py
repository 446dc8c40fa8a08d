"""``spechist train``."""

from pathlib import Path
from typing import Any

import click

from . import options, parts, segmenter, terminal, training, work


@click.command(
    "train",
    cls=training.MethodCommand,
    epilog="""\b
Examples:
  spechist train photos/ -o model.spechist
  spechist train labels.csv -o model.spechist --rotation-invariant
  spechist train good-parts/ -o good.spechist --region roi.png --false-rejects 0.01
  spechist train sections/ --scribbles strokes/ -o phases.spechist
  spechist train faces/ -o faces.spechist --method nearest --prune-to 100""",
)
@training.data
@options.output("Where to save the model.", "MODEL")
@options.scribbles("Learn to segment, from these label images or strokes on DATA's images.")
@parts.bad
@parts.bad_masks
@parts.region
@parts.false_rejects
@options.seed
@options.jobs
@options.scheduler
@training.method_options()
def command(
    data: Path,
    output: Path,
    scribbles: Path | None,
    bad: Path | None,
    bad_masks: Path | None,
    region: Path | None,
    false_rejects: float | None,
    jobs: int | None,
    scheduler: str | None,
    method: str,
    **settings: Any,
) -> None:
    """Learn classes, good parts or scribbles from example images.

    DATA is a folder with a subfolder for each class, or a CSV file with the columns path and
    label. A folder of images alone is taken for good parts, and its model inspects.
    With --scribbles, it is an image, a stack or a folder, whose labels pair with them by name.
    """
    if scribbles:
        segmenter.train(data, scribbles, output, jobs)
        return

    from ..base.records import write_model
    from ..files.atomic import check_output
    from ..files.datasets import read_examples
    from ..models.methods import train_model

    images, labels = training.labelled(read_examples(data))
    marked = parts.bad_parts(bad, bad_masks)
    check_output(output, [data, region or data, *images.sources, *parts.files_of(marked)])
    with (
        work.open_workers(jobs, scheduler) as idle,
        work.watched(idle, "Training", len(images) + len(marked or ())) as workers,
    ):
        if marked or region or false_rejects:
            chosen = parts.settings(method, settings, region=region, false_rejects=false_rejects)
            model: Any = parts.train(data, images, labels, marked, workers, chosen)
        else:
            model = train_model(method, images, labels, workers, **settings)
    write_model(model, output)
    terminal.result(f"Learned {training.classes_of(model)} from {len(images):,} images: {output}")
