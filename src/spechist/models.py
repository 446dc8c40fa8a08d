"""Fitted models to files and back.

A model is a tree of frozen dataclasses. A file chooses only among the classes that the fields'
type hints name, and each class checks its own shapes as it is built.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from importlib import import_module
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from .errors import InputError
from .files.archive import read_archive, write_archive

if TYPE_CHECKING:
    from .prediction import Model

#: Each kind of model, with its estimator. Only the kind in the file is imported.
KINDS = {
    "Recogniser": ("classifier.model.Recogniser", "classifier.estimator.ImageClassifier"),
    "PublishedModel": ("published.model.PublishedModel", "published.estimator.PublishedClassifier"),
}


def load(path: str | os.PathLike[str]) -> Any:
    """A saved model, as a fitted estimator. Nothing in the file is run.

    Parameters
    ----------
    path : str or path
        A file written by an estimator's ``save`` or by ``spechist train``.

    Returns
    -------
    ImageClassifier or PublishedClassifier

    Raises
    ------
    InputError
        If the file is truncated, altered, not a model, or from a newer version.

    Examples
    --------
    >>> import tempfile, spechist
    >>> noise = np.random.default_rng(0).random((4, 32, 32))
    >>> images = [noise[0], noise[1], np.sort(noise[2]), np.sort(noise[3])]
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     _ = spechist.ImageClassifier().fit(images, [7, 7, 9, 9]).save(f"{folder}/model.npz")
    ...     load(f"{folder}/model.npz").predict(images).tolist()
    [7, 7, 9, 9]
    """
    model = read_model(path)
    return _imported(KINDS[type(model).__name__][1]).from_model(model)


def write_model(model: Model, path: str | os.PathLike[str]) -> None:
    """Write atomically. The same model gives the same bytes."""
    arrays: dict[str, np.ndarray] = {}
    write_archive(path, {"model": encode(model, "model", arrays)}, arrays)


def read_model(path: str | os.PathLike[str]) -> Model:
    """A saved model as plain arrays, without scikit-learn."""
    document, arrays = read_archive(path)
    try:
        node = document["model"]
        if node["type"] not in KINDS:
            raise InputError(f"this spechist knows no kind of model called {node['type']!r}")
        return decode(node, _imported(KINDS[node["type"]][0]), "model", arrays)
    except (ValueError, TypeError, LookupError, ArithmeticError) as error:
        raise InputError(f"{path}: not a valid model: {error}") from error


def encode(value: Any, place: str, arrays: dict[str, np.ndarray]) -> Any:
    """The value as JSON. Its arrays go into `arrays`, named by their place in the tree."""
    if is_dataclass(value):
        kind: Any = type(value)
        own = {name: getattr(value, name) for name in _hints(kind)}
        own = {name: encode(item, f"{place}.{name}", arrays) for name, item in own.items()}
        return {"type": kind.__name__, "fields": own}
    if isinstance(value, tuple | list):
        return [encode(item, f"{place}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return {"array": place}
    return value.item() if isinstance(value, np.generic) else value


def decode(node: Any, hint: Any, place: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `encode` wrote, if it is of the hinted type."""
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    hint = next((option for option in options if _fits(node, option)), None)
    if hint is None:
        raise InputError(f"{place} cannot be {node!r:.60}")
    if isinstance(node, list):
        return tuple(
            decode(item, own, f"{place}.{index}", arrays)
            for index, (item, own) in enumerate(zip(node, _item_hints(hint, node), strict=True))
        )
    if not isinstance(node, dict):
        return node
    if "array" in node:
        return arrays[node["array"]]
    hints, own = _hints(hint), node["fields"]
    if odd := set(own) ^ set(hints):
        raise InputError(f"{place} has missing or unknown fields: {sorted(odd)}")
    return hint(**{name: decode(own[name], hints[name], f"{place}.{name}", arrays) for name in own})


def _fits(node: Any, hint: Any) -> bool:
    origin = get_origin(hint) or hint
    if origin is Literal:
        return node in get_args(hint)
    if origin is tuple:
        return isinstance(node, list) and len(node) == len(_item_hints(hint, node))
    if origin in (str, int, float, bool, NoneType):
        return type(node) is origin or (origin is float and type(node) is int)
    if origin is np.ndarray:
        return isinstance(node, dict) and "array" in node
    return isinstance(node, dict) and "array" not in node and node["type"] == origin.__name__


def _item_hints(hint: Any, items: list[Any]) -> tuple[Any, ...]:
    hints = get_args(hint)
    return hints[:1] * len(items) if hints[-1] is ... else hints


@cache
def _hints(kind: Any) -> dict[str, Any]:
    hints = get_type_hints(kind)
    return {field.name: hints[field.name] for field in fields(kind) if field.init}


def _imported(name: str) -> Any:
    module, _, attribute = name.rpartition(".")
    return getattr(import_module(f".{module}", __package__), attribute)
