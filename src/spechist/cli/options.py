"""Arguments and options that several commands share."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias

import click

Decorator: TypeAlias = Callable[[Callable[..., Any]], Callable[..., Any]]

#: Whoever reads or writes a path checks it, and names the cause if it cannot be used.
PATH = click.Path(path_type=Path, readable=False)
COUNT = click.IntRange(min=1)

model = click.argument("model_path", metavar="MODEL", type=PATH)
jobs = click.option(
    "-j", "--jobs", type=COUNT, metavar="N", help="Threads to use.  [default: all cores]"
)
seed = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    metavar="N",
    help="Fixes every random choice.  [default: 0]",
)
scheduler = click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Spread the images over this Dask cluster, whose workers see the same files.",
)


def output(description: str, metavar: str = "FILE", *, required: bool = True) -> Decorator:
    """``-o``, passed as ``output``."""
    return click.option(
        "-o", "--output", type=PATH, metavar=metavar, required=required, help=description
    )
