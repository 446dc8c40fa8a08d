"""What the commands that learn share: the choice of method, and labelled images."""

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import click

from ..models.methods import METHODS, OPTIONS
from . import options

if TYPE_CHECKING:
    from ..base.prediction import Model
    from ..files.datasets import Example
    from ..images import Collection

data = click.argument("data", type=options.PATH)


class MethodCommand(click.Command):
    """A command whose help lists the methods."""

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Methods"):
            formatter.write_dl(list(METHODS.items()))
        super().format_epilog(ctx, formatter)


def method_options(*without: str) -> options.Decorator:
    """``--method``, and an option for each of `methods.OPTIONS`."""
    choice = click.option(
        "--method",
        type=click.Choice(list(METHODS)),
        default="default",
        metavar="NAME",
        help="One of the methods below.",
    )
    decorators = [choice, *(_option(name) for name in OPTIONS if name not in without)]

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return decorate


def _option(name: str) -> options.Decorator:
    option, flag = OPTIONS[name], f"--{name.replace('_', '-')}"
    takers = "published" if len(option.methods) > 2 else ", ".join(option.methods)
    description = f"{option.help}  [method: {takers}]"
    if option.kind is bool:
        return click.option(flag, is_flag=True, help=description)
    if option.choices:
        return click.option(flag, type=click.Choice(option.choices), help=description)
    return click.option(flag, type=option.kind, metavar="N", help=description)


def labelled(examples: Sequence[Example]) -> tuple[Collection, list[str]]:
    from ..images import Collection

    return Collection.of_examples(examples), [one.label for one in examples]


def classes_of(model: Model, shown: int = 8) -> str:
    """Such as ``2 classes (brick, grass)``."""
    from ..files.folders import some

    count = len(model.classes)
    return f"{count:,} class{'es' * (count != 1)} ({some(model.classes, shown)})"
