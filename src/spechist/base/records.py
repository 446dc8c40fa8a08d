"""Trees of records to JSON and arrays, and back.

A record is a frozen dataclass whose ``TAG`` names it in files. Its ``KEYS``, if any, map fields
to other names there, so renaming in the source need not change the format. A file chooses only
among the records that type hints name, and each record checks itself as it is built.
"""

import os
from collections.abc import Mapping
from dataclasses import astuple, fields, is_dataclass
from functools import cache
from types import NoneType
from typing import Any, Literal, TypeAliasType, Union, get_args, get_origin, get_type_hints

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
        own = {key: getattr(value, name) for key, (name, _) in _fields(kind).items()}
        return {"type": kind.TAG, **encode(own, place, arrays)}
    if isinstance(value, dict):
        return {"fields": {k: encode(item, f"{place}.{k}", arrays) for k, item in value.items()}}
    if isinstance(value, tuple | list):
        return [encode(item, f"{place}.{index}", arrays) for index, item in enumerate(value)]
    if isinstance(value, np.ndarray):
        arrays[place] = value
        return {"array": place}
    return value.item() if isinstance(value, np.generic) else value


def decode(node: Any, hint: Any, place: str, arrays: Mapping[str, np.ndarray]) -> Any:
    """The value that `encode` wrote, if it is of the hinted type."""
    hint = next((option for option in _options(hint) if _fits(node, option)), None)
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
    own = node["fields"]
    if get_origin(hint) is dict:
        keys, items = get_args(hint)
        return {
            decode(k, keys, place, arrays): decode(own[k], items, f"{place}.{k}", arrays)
            for k in own
        }
    known = _fields(hint)
    if odd := set(own) ^ set(known):
        raise InputError(f"{place} has missing or unknown fields: {sorted(odd)}")
    return hint(**{known[k][0]: decode(own[k], known[k][1], f"{place}.{k}", arrays) for k in own})


def _options(hint: Any) -> list[Any]:
    """The types that a hint allows, through any aliases and unions."""
    if isinstance(hint, TypeAliasType):
        return _options(hint.__value__)
    if get_origin(hint) is Union:
        return [option for member in get_args(hint) for option in _options(member)]
    return [hint]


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
    tag = getattr(origin, "TAG", None)  # a mapping has none
    return isinstance(node, dict) and "fields" in node and node.get("type") == tag


def _item_hints(hint: Any, items: list[Any]) -> tuple[Any, ...]:
    hints = get_args(hint)
    return hints[:1] * len(items) if hints[-1] is ... else hints


@cache
def _fields(kind: Any) -> dict[str, tuple[str, Any]]:
    """Each field's name and type, by its key in a file."""
    hints, keys = get_type_hints(kind), getattr(kind, "KEYS", {})
    return {keys.get(f.name, f.name): (f.name, hints[f.name]) for f in fields(kind) if f.init}


def check_arrays(owner: object, **axes: str) -> None:
    """Refuse fields that are empty or not finite, or whose axes of one letter differ in length."""
    lengths: dict[str, int] = {}
    for name, letters in axes.items():
        array = getattr(owner, name)
        known = tuple(map(lengths.setdefault, letters, array.shape, strict=False))
        if array.ndim != len(letters) or array.shape != known or not array.size:
            raise InputError(f"{name} of shape {array.shape} does not fit the rest of the model")
        if array.dtype.kind not in "fi" or not np.isfinite(array).all():
            raise InputError(f"{name} must hold finite numbers")


def check_settings(record: Any, most: float) -> None:
    """Refuse a record of numbers unless all are positive and at most ``most``."""
    if not all(0 < value <= most for value in np.hstack(astuple(record))):
        raise InputError(f"impossible settings: {record}")
