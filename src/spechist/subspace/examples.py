"""Labelled rows in the form that the search takes."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..engine.neighbours import MAX_POINTS, Roles
from ..errors import InputError

#: F is a mean over the queries. Past this many it is taken over an even sample of them, each
#: still against every reference, which keeps the time linear.
MAX_QUERIES = 8192
VALUES_AT_ONCE = 2**16

Labelled = tuple[np.ndarray, np.ndarray]


class Examples(NamedTuple):
    rows: np.ndarray  # float32 and centred; the training rows, then any validation rows
    roles: Roles
    unit: float  # what the features were divided by


def prepare(training: Labelled, validation: Labelled | None = None) -> Examples:
    """Put the rows in an order of their own, without copies, and say which are scored."""
    names = np.unique(training[1])
    if len(names) < 2:
        raise InputError("OCA needs two classes or more, but y has 1 class")
    sets = [training] if validation is None else [training, validation]
    if (n_rows := sum(len(X) for X, _ in sets)) > MAX_POINTS:
        raise InputError(f"OCA takes at most {MAX_POINTS:,} rows, not {n_rows:,}")
    unit = float(np.ptp(training[0], axis=0).max())
    if unit == 0:
        raise InputError("every row of X is the same, so no subspace tells the classes apart")

    classes = [_number(y, names) for _, y in sets]
    orders = [_distinct(X, own) for (X, _), own in zip(sets, classes, strict=True)]
    rows = _gather([X for X, _ in sets], orders, unit)
    ordered = np.concatenate([own[order] for own, order in zip(classes, orders, strict=True)])
    return Examples(rows, _roles(ordered, len(orders[0])), unit)


def _number(labels: np.ndarray, names: np.ndarray) -> np.ndarray:
    if not (known := np.isin(labels, names)).all():
        raise InputError(f"y_val has the class {labels[~known].tolist()[0]!r}, which y has not")
    return np.searchsorted(names, labels)


def _distinct(X: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Row numbers by class and content. A copy would be its twin's neighbour in every subspace."""
    contents = X.view(f"V{X.shape[1] * X.itemsize}").ravel()
    order = np.argsort(contents, kind="stable")
    order = order[np.argsort(classes[order], kind="stable")]
    probe = X[:, :: max(1, X.shape[1] // 16)][order]  # tells most neighbours apart
    copies = (probe[1:] == probe[:-1]).all(1) & (np.diff(classes[order]) == 0)
    for suspect in np.flatnonzero(copies):
        copies[suspect] = np.array_equal(X[order[suspect]], X[order[suspect + 1]])
    return order[np.r_[True, ~copies]]


def _gather(sets: list[np.ndarray], orders: list[np.ndarray], unit: float) -> np.ndarray:
    """Offset and scale are taken out before rounding to float32, a few rows at a time."""
    origin = sets[0][orders[0][0]]
    rows = np.empty((sum(map(len, orders)), len(origin)), np.float32)
    step = max(1, VALUES_AT_ONCE // len(origin))
    for X, order, out in zip(sets, orders, np.split(rows, [len(orders[0])]), strict=False):
        for start in range(0, len(order), step):
            out[start : start + step] = (X[order[start : start + step]] - origin) * (1 / unit)
    rows -= rows.mean(0, dtype=float).astype(np.float32)
    return rows


def _roles(classes: np.ndarray, n_training: int) -> Roles:
    queries = np.arange(n_training, len(classes))
    if not len(queries):  # leave one out; a class of one is a neighbour to the others only
        queries = np.flatnonzero(np.bincount(classes)[classes] > 1)
    if not len(queries):
        raise InputError("OCA needs two different examples of some class, or a validation set")
    kept = min(len(queries), MAX_QUERIES)
    return Roles(classes, queries[np.arange(kept) * len(queries) // kept], n_training)
