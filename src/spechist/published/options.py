"""The published methods' names, and which options each takes."""

from __future__ import annotations

import numbers
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..errors import InputError

METHODS = {
    "nearest": "the nearest perceptual component by chi-square distance (Liu and Wang)",
    "perceptron": "a three-layer perceptron on selected filters (thesis 1.4)",
    "perceptron-per-class": "one perceptron for each class (thesis 1.4.1)",
    "svm-rest": "linear support vector machines, one against the rest (thesis 1.5)",
    "svm-pairs": "linear support vector machines, one against another (thesis 1.5)",
    "oca-pixels": "the nearest neighbour in the optimal components of pixels (thesis 2)",
    "oca-histograms": "the nearest neighbour in the optimal components of spectral histograms",
}
#: Those of the thesis's first chapter, which select filters by a perceptron's error.
THESIS_METHODS = "perceptron", "perceptron-per-class", "svm-rest", "svm-pairs"
_FILTERING = tuple(name for name in METHODS if name != "oca-pixels")


class Option(NamedTuple):
    """A setting of some methods. Left out, or None, it takes the method's own default."""

    kind: type  # bool, int, float or str
    help: str
    methods: tuple[str, ...] = _FILTERING
    choices: tuple[str, ...] = ()
    least: int = 0


OPTIONS = {
    "filters": Option(str, "The bank of filters.", choices=("seven", "standard", "forty")),
    "eigenfaces": Option(int, "Use this many eigenvectors of the images as filters.", least=1),
    "bins": Option(int, "Bins in each histogram.", least=2),
    "stride": Option(int, "Count only every so-manyth pixel along both axes.", least=1),
    "select": Option(int, "Select at most this many filters; 0 keeps them all."),
    "tolerance": Option(float, "Stop selecting at this training error, or this gain in ratio."),
    "prior": Option(str, "Filters to prefer.", choices=("small", "rotation-invariant")),
    "distance": Option(str, "How histograms differ.", ("nearest",), ("chi2", "kl", "l1")),
    "prune_to": Option(int, "Prune to this many components in all.", ("nearest",), least=1),
    "prune_below": Option(float, "Prune components below this inhomogeneity.", ("nearest",)),
    "dimensions": Option(int, "The subspace's size.", ("oca-pixels", "oca-histograms"), least=1),
}


def check_choice(name: str, value: Any, choices: Mapping[str, Any] | tuple[str, ...]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} is one of {', '.join(choices)}, not {value!r}")


def check_number(name: str, value: Any, kind: type, least: int = 0) -> None:
    """Refuse anything but None, or an ``int`` or ``float`` of at least ``least``."""
    allowed, word = (numbers.Integral, "whole number") if kind is int else (numbers.Real, "number")
    if value is not None and not (isinstance(value, allowed) and float(value) >= least):
        raise InputError(f"{name} must be a {word} of at least {least}, not {value!r}")


def given_options(
    method: str, options: Mapping[str, Any], known: Mapping[str, Option] = OPTIONS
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
