"""Checks the estimator's settings, and turns them into sizes and arrays."""

from typing import Any

import numpy as np
from sklearn.utils import check_array

from ..base.arguments import check_choice, check_number, check_optional
from ..errors import InputError

DEFAULT_COMPONENTS = 10

_CHOICES = {
    "solver": ("lbfgs", "annealing"),
    "shrinkage": ("pca", "kmeans"),
    "init": ("lda", "pca", "random"),
    "levels": ("auto",),
}


def check_settings(oca: Any) -> None:
    """Refuse a setting that no data could make right."""
    check_optional("n_components", oca.n_components, int, 1)
    check_optional("max_iter", oca.max_iter, int)
    if str(oca.panels) != "auto":
        check_number("panels", oca.panels, int, 1)
    if not isinstance(oca.rescale, bool | np.bool_):
        raise InputError(f"rescale is True or False, not {oca.rescale!r}")
    for name, choices in _CHOICES.items():
        if name in ("solver", "shrinkage"):
            check_choice(name, getattr(oca, name), choices)
        elif not np.ndim(getattr(oca, name)):
            check_choice(f"{name}, unless it is an array,", getattr(oca, name), choices)
    if not (oca.factors is None or np.ndim(oca.factors)):
        raise InputError(f"factors is an array or None, not {oca.factors!r}")
    for name in "beta", "epsilon", "heat", "target", "cooling":
        value, most = getattr(oca, name), 1 if name in ("target", "cooling") else np.inf
        if (name, str(value)) != ("epsilon", "auto") and check_number(
            name, value, float, 0, most
        ) in (0, np.inf):
            raise InputError(f"{name} is positive and finite, not {value!r}")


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
