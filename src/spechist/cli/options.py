"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

type Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


class _Unadorned(click.ParamType):
    """A type whose range the help does not spell out."""

    def __init__(self, kind: click.ParamType) -> None:
        self.kind, self.name = kind, "N"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        return self.kind.convert(value, param, ctx)


#: Whoever reads or writes a path checks it, and names the cause if it cannot be used.
PATH = click.Path(path_type=Path, readable=False)
COUNT = _Unadorned(click.IntRange(min=1))

model = click.argument("model_path", metavar="MODEL", type=PATH)
jobs = click.option(
    "-j", "--jobs", type=COUNT, metavar="N", help="Threads to use.  [default: all cores]"
)
seed = click.option(
    "--seed",
    type=_Unadorned(click.IntRange(0, 2**32 - 1)),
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


def scribbles(description: str) -> Decorator:
    return click.option("--scribbles", type=PATH, metavar="PATH", help=description)


def layout(*choices: str) -> Decorator:
    """``--format``, passed as ``layout``. The first choice is the default."""
    return click.option(
        "--format",
        "layout",
        type=click.Choice(choices),
        default=choices[0],
        help=f"How to print the result.  [default: {choices[0]}]",
    )


def top(default: int, description: str) -> Decorator:
    return click.option(
        "--top",
        type=COUNT,
        default=default,
        metavar="K",
        help=f"{description}  [default: {default}]",
    )
