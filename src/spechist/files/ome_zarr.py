"""The full-size images of an OME-Zarr."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ..errors import InputError
from .calibration import METRES, Calibration
from .decoding import WHOLE, Decoded, Stack, Window, check_size, check_slices, damaged, window_size


class ZarrImages:
    """A `Container`, from a Zarr group or the path of one. A bare array is taken too."""

    def __init__(self, source: Any, name: str) -> None:
        try:
            import zarr
        except ImportError as error:
            raise InputError(f"{name}: reading it needs Zarr: install spechist[cluster]") from error
        self.name = name
        with self._reading():
            node = zarr.open(source, mode="r") if isinstance(source, str) else source
            self.array, self.multiscale = _full_size(node, name)
            self.axes = _axes(self.multiscale, self.array.shape)
        shape = self.array.shape
        sound = len(self.axes) == len(shape) and {"Y", "X"} <= set(self.axes)
        if not (sound and self.array.dtype.kind in "uifb" and self.array.size):
            raise InputError(f"{name}: not an image: {self.array.dtype} of shape {shape}")
        self.sizes = dict(zip(self.axes, shape, strict=True))
        outer = {axis: size for axis, size in self.sizes.items() if axis not in "YXC" and size > 1}
        self.stack = Stack("".join(outer), tuple(outer.values()))
        check_slices(name, len(self.stack))

    def size(self, index: int) -> tuple[int, int]:
        return self.sizes["Y"], self.sizes["X"]

    def tile(self, index: int) -> tuple[int, int]:
        return self.array.chunks[self.axes.index("Y")], self.array.chunks[self.axes.index("X")]

    def read(self, index: int, window: Window = WHOLE, *, stored: bool = False) -> Decoded:
        check_size(self.name, *window_size(window, self.size(index)), self.sizes.get("C", 1))
        place = map(int, np.unravel_index(index, self.stack.shape))
        picks: dict[str, Any] = dict(zip(self.stack.axes, place, strict=True))
        picks |= {"Y": window[0], "X": window[1], "C": slice(None)}
        with self._reading():
            values = self.array[tuple(picks.get(axis, 0) for axis in self.axes)]
        kept = [axis for axis in self.axes if axis in "YXC"]
        values = values.transpose([kept.index(axis) for axis in "YXC" if axis in kept])
        return Decoded(np.ascontiguousarray(np.atleast_3d(values), values.dtype.newbyteorder("=")))

    def calibration(self, index: int) -> Calibration:
        try:
            height, width, depth = map(self._step, "YXZ")
            spacing = depth.width * METRES[depth.unit] / METRES[width.unit] if depth.known else None
            return Calibration.of(height.to(width.unit).width, width.width, width.unit, spacing)
        except LookupError, TypeError, AttributeError:
            return Calibration()

    def _step(self, axis: str) -> Calibration:
        """The level's own scale, times the one that all levels share."""
        if axis not in self.axes:
            return Calibration()
        at, levels = self.axes.index(axis), self.multiscale["datasets"]
        steps = [
            step["scale"][at]
            for owner in (levels[0], self.multiscale)
            for step in owner.get("coordinateTransformations", ())
            if step["type"] == "scale"
        ]
        side = math.prod(steps) if steps else None
        return Calibration.of(side, side, self.multiscale["axes"][at].get("unit"))

    @contextmanager
    def _reading(self) -> Iterator[None]:
        try:
            yield
        except InputError, MemoryError:
            raise
        except Exception as error:  # each store and codec has errors of its own
            raise damaged(self.name, error) from error


def _full_size(node: Any, name: str) -> tuple[Any, dict[str, Any]]:
    """The array of the first level, and the description of the pyramid if there is one."""
    if hasattr(node, "shape"):
        return node, {}
    attributes = node.attrs.get("ome", node.attrs)
    if "multiscales" in attributes:
        multiscale = attributes["multiscales"][0]
        return node[multiscale["datasets"][0]["path"]], multiscale
    members = {key: own for key, own in node.members() if key not in ("OME", "labels")}
    levels = all(key.isdecimal() and hasattr(own, "shape") for key, own in members.items())
    if len(members) == 1:
        return _full_size(members.popitem()[1], name)
    if (
        levels
        and "0" in members
        and sum(m.size >= members["0"].size for m in members.values()) == 1
    ):
        return members["0"], {}
    listed = ", ".join(sorted(members)[:5]) or "nothing"
    raise InputError(f"{name}: a Zarr group that is not one image; name one inside it: {listed}")


def _axes(multiscale: dict[str, Any], shape: tuple[int, ...]) -> str:
    """Before version 0.3 they were always the same five."""
    if "axes" in multiscale:
        named = [own if isinstance(own, dict) else {"name": own} for own in multiscale["axes"]]
        return "".join(
            "C" if own.get("type") == "channel" else own["name"][0].upper() for own in named
        )
    if len(shape) == 3 and not multiscale:
        return "YXC" if shape[2] < min(shape[:2]) else "IYX"
    return "TCZYX"[-len(shape) :]
