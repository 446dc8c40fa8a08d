"""Checks the estimator's settings, and turns them into sizes and arrays."""

from __future__ import annotations

from collections.abc import Callable
from numbers import Integral, Real
from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..errors import InputError

DEFAULT_COMPONENTS = 10

Rule = tuple[Callable[[Any], bool], str]


def _one_of(*words: str) -> Rule:
    return lambda value: isinstance(value, str) and value in words, " or ".join(map(repr, words))


def _whole(least: int) -> Rule:
    return (
        lambda value: isinstance(value, Integral) and int(value) >= least,
        f"a whole number >= {least}",
    )


_NONE: Rule = lambda value: value is None, "None"
_POSITIVE: Rule = lambda value: isinstance(value, Real) and 0 < float(value) < np.inf, "positive"
_FRACTION: Rule = lambda value: isinstance(value, Real) and 0 < float(value) <= 1, "in (0, 1]"
_ARRAY: Rule = lambda value: np.ndim(value) > 0, "an array"
_RULES = {
    "n_components": [_whole(1), _NONE],
    "solver": [_one_of("lbfgs", "annealing")],
    "init": [_one_of("lda", "pca", "random"), _ARRAY],
    "beta": [_POSITIVE],
    "epsilon": [_POSITIVE, _one_of("auto")],
    "levels": [_one_of("auto"), _ARRAY],
    "factors": [_ARRAY, _NONE],
    "shrinkage": [_one_of("pca", "kmeans")],
    "max_iter": [_whole(0), _NONE],
    "target": [_FRACTION],
    "heat": [_POSITIVE],
    "cooling": [_FRACTION],
}


def check_settings(estimator: object) -> None:
    """Refuse a setting that no data could make right."""
    for name, rules in _RULES.items():
        value = getattr(estimator, name)
        if not any(holds(value) for holds, _ in rules):
            raise InputError(f"{name} is {' or '.join(text for _, text in rules)}, not {value!r}")


def dimension(n_components: int | None, n_features: int) -> int:
    d = n_components or min(DEFAULT_COMPONENTS, n_features)
    if d > n_features:
        raise InputError(f"n_components={d} is more than X has features (n_features={n_features})")
    return d


def starting_point(init: Any, d: int, n_features: int) -> str | np.ndarray:
    """A start's name, or a given basis as rows."""
    if isinstance(init, str):
        return init
    basis = check_array(init, dtype=float, input_name="init")
    if basis.shape != (d, n_features):
        raise InputError(f"init has the shape {basis.shape}, and should have {(d, n_features)}")
    if np.linalg.matrix_rank(basis) < d:
        raise InputError("the rows of init are not linearly independent")
    return basis


def level_sizes(levels: Any, factors: Any, d: int, n_features: int) -> list[int] | None:
    """The sizes of the levels below level 0, or None where they are left to the data."""
    if factors is None and isinstance(levels, str):
        return None
    if factors is not None and not isinstance(levels, str):
        raise InputError("give levels or factors, not both")
    given = np.ravel(levels if factors is None else factors).astype(float)
    sizes = given if factors is None else np.ceil(n_features / np.maximum(given, 1))
    if not ((np.diff([n_features, *sizes, d - 1]) < 0).all() and (sizes % 1 == 0).all()):
        raise InputError(
            f"the levels' sizes must be whole and fall from below the {n_features} features to no "
            f"less than the {d} components, but are {', '.join(f'{size:g}' for size in sizes)}"
        )
    return sizes.astype(int).tolist()
