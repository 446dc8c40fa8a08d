"""``spechist train``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from . import options, segmenter, terminal, training, work


@click.command(
    "train",
    cls=training.MethodCommand,
    epilog="""\b
Examples:
  spechist train photos/ -o model.spechist
  spechist train labels.csv -o model.spechist --rotation-invariant
  spechist train good-parts/ -o good.spechist
  spechist train sections/ --scribbles strokes/ -o phases.spechist
  spechist train faces/ -o faces.spechist --method nearest --prune-to 100""",
)
@training.data
@options.output("Where to save the model.", "MODEL")
@options.scribbles("Learn to segment, from these label images or strokes on DATA's images.")
@options.seed
@options.jobs
@options.scheduler
@training.method_options()
def command(
    data: Path,
    output: Path,
    scribbles: Path | None,
    jobs: int | None,
    scheduler: str | None,
    method: str,
    **settings: Any,
) -> None:
    """Learn classes from example images.

    DATA is a folder with a subfolder for each class, or a CSV file with the columns path and
    label. A folder of images alone is one class, whose model tells how novel an image is.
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
    check_output(output, [data, *images.sources])
    with (
        work.open_workers(jobs, scheduler) as idle,
        work.watched(idle, "Training", len(images)) as workers,
    ):
        model = train_model(method, images, labels, workers, **settings)
    write_model(model, output)
    terminal.result(f"Learned {training.classes_of(model)} from {len(images):,} images: {output}")
