"""Copies strokes to disk as they are painted, so that no closing or crash loses them."""

import hashlib
import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np
from napari.layers import Labels
from napari.utils.notifications import show_warning
from platformdirs import user_state_path
from superqt.utils import ensure_main_thread

from ..errors import InputError, cause
from ..files.atomic import replacing
from ..segmenter.live import painted_slices, same_strokes

#: Each layer has a file of its own, and an image keeps those of its last few layers.
KEPT = 10

# Python lets this thread finish before it exits.
_writer = ThreadPoolExecutor(1)
_guarded: WeakKeyDictionary[Labels, _Copy] = WeakKeyDictionary()


def folder_for(name: str, shape: tuple[int, ...], sample: np.ndarray) -> Path:
    """An image is known again by its name, its shape and some of its pixels."""
    digest = hashlib.sha256(f"{name!a} {shape}".encode() + sample.tobytes()).hexdigest()
    return Path(os.environ.get("SPECHIST_STROKES") or user_state_path("spechist"), digest[:24])


def guard(layer: Labels, folder: Path, strokes: np.ndarray | None = None) -> None:
    """Keep a copy of the layer from now on, whatever becomes of the panel.

    With ``strokes``, the layer holds those from now on, and the last ones' copy is left as it is.
    """
    on_change(layer, _renew)
    if layer not in _guarded or _guarded[layer].path.parent != folder:
        _guarded[layer] = _Copy(folder / f"{time.time_ns()}.npz")
    if strokes is not None:
        layer.data = strokes
    _guarded[layer].renew(layer.data)


def recovered(folder: Path, shape: tuple[int, ...]) -> np.ndarray:
    """The strokes that were last painted on an image, or an empty array for them."""
    _writer.submit(int).result()  # waits for any copy that is on its way
    for path in sorted(folder.glob("[0-9]*.npz"), reverse=True):
        try:
            with np.load(path) as saved:
                places, slices = saved["places"], saved["slices"]
        except Exception as error:  # a damaged archive fails in many ways
            show_warning(f"{path}: these strokes cannot be read: {error}")
            continue
        strokes = np.zeros(shape, slices.dtype if len(slices) else np.uint8)
        for place, own in zip(places, slices, strict=True):
            strokes[tuple(place)] = own
        return strokes
    return np.zeros(shape, np.uint8)


def on_change(layer: Labels, callback: Callable[..., object]) -> None:
    """Undo and redo have no event of their own; they show as `set_data`, as does a new slice."""
    for emitter in layer.events.paint, layer.events.set_data:
        emitter.connect(callback)


def _renew(event: Any) -> None:
    _guarded[event.source].renew(event.source.data)


class _Copy:
    def __init__(self, path: Path) -> None:
        self.path, self._failing = path, False
        self._written: dict[tuple[int, ...], np.ndarray] = {}
        self._waiting: Future = Future()

    def renew(self, strokes: np.ndarray) -> None:
        self._waiting.cancel()
        self._waiting = _writer.submit(self._write, strokes)

    def _write(self, strokes: np.ndarray) -> None:
        if same_strokes(slices := painted_slices(strokes), self._written):
            return
        try:
            self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
            with replacing(self.path) as draft:
                np.savez_compressed(draft, places=list(slices), slices=list(slices.values()))
            for old in sorted(self.path.parent.glob("[0-9]*.npz"))[:-KEPT]:
                old.unlink()
        except (InputError, OSError) as error:
            if not self._failing:
                warning = f"No copy of the strokes is kept, so save them yourself. {cause(error)}"
                ensure_main_thread(show_warning)(warning)
            self._failing = True
        else:
            self._written, self._failing = slices, False
