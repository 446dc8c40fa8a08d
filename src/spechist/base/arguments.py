"""Checks of callers' settings."""

import math
import numbers
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from ..errors import InputError


class Option(NamedTuple):
    """A setting of some methods. Left out, or None, it takes the method's own default."""

    kind: type  # bool, int, float or str
    help: str
    methods: tuple[str, ...]
    choices: tuple[str, ...] = ()
    least: int = 0


def check_choice(name: str, value: Any, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is one of {', '.join(choices)}, not {value!r}")


def check_number(
    name: str, value: Any, kind: type, least: float = 0, most: float = math.inf
) -> Any:
    """The value as an ``int`` or a ``float``, if it is one within these limits."""
    allowed, word = (numbers.Integral, "whole number") if kind is int else (numbers.Real, "number")
    if not (isinstance(value, allowed) and least <= float(value) <= most):
        limits = f"of at least {least}" if most == math.inf else f"from {least} to {most:,.0f}"
        raise InputError(f"{name} must be a {word} {limits}, not {value!r}")
    return kind(value)


def check_optional(name: str, value: Any, kind: type, least: int = 0) -> None:
    if value is not None:
        check_number(name, value, kind, least)


def given_options(
    method: str, options: Mapping[str, Any], known: Mapping[str, Option]
) -> dict[str, Any]:
    """The options that are set, each checked against the method."""
    given = {k: value for k, value in options.items() if value is not None and value is not False}
    for name, value in given.items():
        check_choice("an option", name, known)
        option = known[name]
        if method not in option.methods:
            raise InputError(f"{name} is for method {' or '.join(option.methods)}, not {method}")
        if option.kind in (int, float):
            check_number(name, value, option.kind, option.least)
        elif option.choices and isinstance(value, str):
            check_choice(name, value, option.choices)
    return given
