"""An image layer as slices that the library can read, and the layers that lie over it."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils import Colormap, CyclicLabelColormap

from ..errors import InputError
from ..files.decoding import FilePath, Stack
from ..files.reading import Slice, read_image, slices, stem
from ..files.tiled import masked
from ..images.raster import Raster
from ..report.overlay import palette
from ..segmenter.live import Labelled
from . import recovery

#: The most pixels in a slice that is painted on, and in all the slices of a stack.
MAX_SLICE, MAX_STACK = 1 << 26, 1 << 32
COLOURS = palette(10)
#: Keys of a layer's metadata: what it is to the plug-in, and the files that it shows.
ROLE, FILES = "spechist role", "spechist files"


class Place(NamedTuple):
    """One slice of one sheet."""

    sheet: Sheet
    at: tuple[int, ...]

    def read(self) -> Raster:
        return self.sheet.read(self.at)


@dataclass(eq=False)
class Sheet:
    """An image layer with its strokes and results. Only `read` may be used off the main thread."""

    viewer: Viewer
    image: Image
    #: The slices that show a result, and the model that gave it.
    labelled: dict[tuple[int, ...], object] = field(default_factory=dict)

    def __post_init__(self) -> None:
        image = self.image
        self.data, self.rgb, self.name = image.data, image.rgb, image.name
        files, shape, shown = image.metadata.get(FILES, ((), (), None))
        self.files: Sequence[FilePath] = files if shown == id(self.data) else ()
        self.shape: tuple[int, ...] = shape if self.files else tuple(self.data.shape[: image.ndim])
        large = math.prod(self.shape[-2:]) > MAX_SLICE or math.prod(self.shape) > MAX_STACK
        if image.multiscale or large:
            what = "a pyramid" if image.multiscale else "too large"
            raise InputError(f"{self.name}: {what} to paint on. Paint on a crop, and apply that.")
        source = self.files[0] if self.files else image.source.path
        self.source = source and Path(source)
        self.stem = stem(str(self.source)) if self.source else self.name
        middle = [side // 2 for side in self.data.shape[: image.ndim - 2]]
        sample = np.asarray(self.data[*middle, ::8, ::8])
        self.copies = recovery.folder_for(self.stem, self.shape, sample)

    @property
    def stack(self) -> Stack:
        """For a file of this sheet's shape."""
        if self.files and isinstance(self.files[0], Slice):
            return self.files[0].stack
        return Stack("Z", (math.prod(self.shape[:-2]),)) if len(self.shape) > 2 else Stack()

    @property
    def places(self) -> list[Place]:
        return [Place(self, at) for at in np.ndindex(self.shape[:-2])]

    @property
    def in_view(self) -> Place:
        point = self.image.world_to_data(self.viewer.dims.point)[-len(self.shape) : -2]
        pairs = zip(point, self.shape, strict=False)
        return Place(self, tuple(min(max(round(at), 0), side - 1) for at, side in pairs))

    def read(self, at: tuple[int, ...]) -> Raster:
        if self.files:
            return Raster.of(self.files[int(np.ravel_multi_index(at, self.shape[:-2]))])
        pixels = np.asarray(self.data[at] if at else self.data)
        if self.rgb and pixels.shape[2] == 4:
            pixels = masked(pixels[..., :3], None if pixels[..., 3].all() else pixels[..., 3] > 0)
        return Raster.of(pixels, f"{self.name}{list(at) or ''}")

    def layer(self, role: str) -> Any:
        """Layers are found by their marks, so a reopened panel takes up the old ones."""
        wanted = role, self.image.unique_id
        return next((one for one in self.viewer.layers if role_of(one) == wanted), None)

    def take_up(self) -> None:
        """Of the layers that an earlier sheet left, keep the strokes if they still fit."""
        for layer in filter(None, map(self.layer, ["result", "uncertainty"])):
            layer.data = np.zeros(self.shape, np.uint8)
        if (strokes := self.layer("strokes")) is not None:
            del strokes.metadata[ROLE]
            if strokes.data.shape == self.shape:
                self.use_strokes(strokes)

    def use_strokes(self, layer: Labels) -> None:
        if (role := role_of(layer)) and role != ("strokes", self.image.unique_id):
            raise InputError(f"{layer.name}: holds the {role[0]} of another image.")
        if layer.multiscale or not isinstance(layer.data, np.ndarray):
            raise InputError(f"{layer.name}: strokes must be one array in memory.")
        if layer.data.shape != self.shape:
            sizes = [" x ".join(map(str, shape)) for shape in (layer.data.shape, self.shape)]
            raise InputError(f"{layer.name}: {sizes[0]} pixels, but {self.name} has {sizes[1]}.")
        if (old := self.layer("strokes")) is not None:
            del old.metadata[ROLE]
        mark(layer, "strokes", self.image)
        recovery.guard(layer, self.copies)

    def new_strokes(self, data: np.ndarray) -> Labels:
        colours = np.vstack([[0, 0, 0, 0], np.insert(COLOURS / 255, 3, 1, axis=1)])
        colormap = CyclicLabelColormap(colors=colours)
        layer = Labels(data, opacity=1, colormap=colormap, **self._placed("strokes"))
        layer.brush_size = max(3, max(self.shape[-2:]) // 80)
        self.use_strokes(layer)
        return self.viewer.add_layer(layer)

    def show(self, at: tuple[int, ...], result: Labelled, model: object, *, unsure: bool) -> None:
        labels, uncertainty = self._results(unsure)
        if not np.can_cast(result.labels.dtype, labels.data.dtype):
            labels.data = labels.data.astype(result.labels.dtype)
        labels.data[at], uncertainty.data[at] = result.labels, result.uncertainty * 255
        self.labelled[at] = model
        if at == self.in_view.at:
            labels.refresh()
            uncertainty.refresh()

    def clear_stale(self, model: object) -> None:
        """A slice shows this model's result or none, so that a saved layer never mixes two."""
        stale = [at for at, own in self.labelled.items() if own is not model]
        for layer in filter(None, map(self.layer, ["result", "uncertainty"])):
            for at in stale:
                layer.data[at] = 0
            if self.in_view.at in stale:
                layer.refresh()
        self.labelled = {at: own for at, own in self.labelled.items() if own is model}

    def _results(self, unsure: bool) -> tuple[Labels, Image]:
        """Made afresh if the user has deleted them."""
        strokes = self.layer("strokes")
        if (labels := self.layer("result")) is None:
            labels = Labels(np.zeros(self.shape, np.uint8), opacity=0.35, **self._placed("result"))
            if strokes is not None:
                labels.colormap = strokes.colormap
            lock(labels)
            self._insert(labels, "result", self.image)
        if (uncertainty := self.layer("uncertainty")) is None:
            uncertainty = Image(
                np.zeros(self.shape, np.uint8),
                rgb=False,
                colormap=Colormap([(1, 0.95, 0.2, 0), (1, 0.95, 0.2, 0.9)], name="unsure"),
                contrast_limits=(30, 230),
                visible=unsure and self.image.visible,
                **self._placed("uncertainty"),
            )
            self._insert(uncertainty, "uncertainty", labels)
        return labels, uncertainty

    def _insert(self, layer: Layer, role: str, under: Layer) -> None:
        """Without taking the brush out of the user's hand."""
        layers = self.viewer.layers
        active, mode = layers.selection.active, getattr(layers.selection.active, "mode", None)
        mark(layer, role, self.image)
        layers.insert(layers.index(under) + 1, layer)
        self.labelled.clear()
        if active is not None:
            layers.selection.active, active.mode = active, mode

    def _placed(self, role: str) -> dict[str, Any]:
        """Where the image lies. Its first axis may hold bands, which the other layers lack."""
        count, image = len(self.shape), self.image
        place = {name: getattr(image, name)[-count:] for name in ("scale", "translate", "units")}
        if count == image.ndim:
            place |= {name: getattr(image, name) for name in ("rotate", "shear", "affine")}
        return {"name": f"{image.name} {role}", **place}


def lock(layer: Labels) -> None:
    """Paint on it would be lost at the next result. napari unlocks a layer as its view changes."""
    layer.editable = False
    layer.events.editable.connect(lambda event: setattr(event.source, "editable", False))


def mark(layer: Layer, role: str, image: Layer | None = None) -> None:
    layer.metadata[ROLE] = layer.unique_id, role, image and image.unique_id


def role_of(layer: Layer) -> tuple[str, Any] | None:
    """What a layer is, and to which image. A user's duplicate of it is the user's own."""
    own, role, image = layer.metadata.get(ROLE, (None, "", None))
    return (role, image) if own == layer.unique_id else None


def read_layer(path: Path) -> dict[str, Any]:
    """Arguments for an image layer that is read as the command line reads it.

    Bands that are not colours get a slider of their own, and are learnt from together.
    """
    files = slices(path)
    leading = files[0].stack.shape if isinstance(files[0], Slice) else ()
    first = np.atleast_3d(read_image(files[0]))
    if first.size * len(files) > MAX_STACK:
        raise InputError(f"{path}: too large to paint on. Paint on a crop, and apply that.")
    data = np.empty((*leading, *first.shape), first.dtype)
    for at, file in zip(np.ndindex(leading), files, strict=True):
        if (pixels := np.atleast_3d(read_image(file))).shape != first.shape:
            raise InputError(f"{file}: differs in size from the stack's first slice")
        data[at] = pixels
    shape, bands = data.shape[:-1], data.shape[-1]
    data = data if bands == 3 else data[..., 0] if bands == 1 else np.moveaxis(data, -1, 0)
    metadata = {FILES: (files, shape, id(data))}
    return {"data": data, "name": stem(path), "rgb": bands == 3, "metadata": metadata}
