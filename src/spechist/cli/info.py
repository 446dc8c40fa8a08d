"""``spechist info``."""

import json
from pathlib import Path

import click

from . import options, segmenter, terminal, training


@click.command(
    "info",
    epilog="""\b
Examples:
  spechist info model.spechist
  spechist info model.spechist --format json""",
)
@options.model
@options.layout("text", "json")
def command(model_path: Path, layout: str) -> None:
    """Say what a model knows and relies on. JSON lists every class and filter."""
    from ..files.folders import some
    from ..models.registry import read_model

    model = read_model(model_path)
    if model.TAG == "segmenter":
        segmenter.info(model, layout)
        return
    bands, (height, width) = model.domain.bands, model.domain.shape
    filters = [one.name for one in model.filters]
    if layout == "json":
        facts = {"classes": model.classes.tolist(), "bands": bands, "shape": [height, width]}
        terminal.result(json.dumps(facts | {"filters": filters, "description": model.describe()}))
        return
    kind = {1: "grey", 3: "colour"}.get(bands, f"{bands}-band")
    terminal.result(
        f"Knows:    {training.classes_of(model, 100)}",
        f"Images:   {kind}, typically {width} x {height} pixels",
        f"Filters:  {some(filters, 5) or 'none'}",
        "",
        *model.describe(),
    )
