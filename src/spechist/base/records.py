"""Trees of frozen dataclasses to JSON and arrays, and back."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np

from ..errors import InputError
from ..files.archive import write_archive


def write_model(model: Any, path: str | os.PathLike[str]) -> None:
    """Write atomically. The same model gives the same bytes."""
    arrays: dict[str, np.ndarray] = {}
    write_archive(path, {"model": encode(model, "model", arrays)}, arrays)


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


def check_arrays(owner: object, **axes: str) -> None:
    """Refuse fields that are empty or not finite, or whose axes of one letter differ in length."""
    lengths: dict[str, int] = {}
    for name, letters in axes.items():
        array = getattr(owner, name)
        known = tuple(map(lengths.setdefault, letters, array.shape))
        if array.ndim != len(letters) or array.shape != known or not array.size:
            raise InputError(f"{name} of shape {array.shape} does not fit the rest of the model")
        if array.dtype.kind not in "fi" or not np.isfinite(array).all():
            raise InputError(f"{name} must hold finite numbers")
