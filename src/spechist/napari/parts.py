"""The layers that show one inspected part: its image, its map, its defects and the user's own."""

from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels, Layer
from napari.utils import Colormap, DirectLabelColormap

from ..errors import InputError
from ..files.decoding import FilePath
from ..files.reading import read_image, stem
from ..inspector.overlay import OUTLINE, SCALE
from ..inspector.results import Inspection
from ..report.overlay import stretched
from . import recovery
from .layers import lock, mark, role_of

ROLES = "part", "map", "defects", "painted defect"
BRUSH = 0, 200, 255


class PartView:
    """The same layers serve every part, so they keep the user's settings and step quickly."""

    def __init__(self, viewer: Viewer) -> None:
        self.viewer, self._hidden = viewer, False
        self._painted: dict[FilePath, np.ndarray] = {}

    def show(self, image: FilePath, pixels: np.ndarray, values: np.ndarray, *, paint: bool) -> None:
        """With ``paint``, there is also a layer to paint the defect on."""
        part, heat, outlines = (self._found(role) or self._add(role) for role in ROLES[:3])
        if self._hidden:
            part.visible, heat.visible, outlines.visible, self._hidden = True, True, True, False
        resized = part.data.shape != pixels.shape
        part.data, part.name = pixels, stem(image)
        heat.data, outlines.data = values, (values > 1).view(np.uint8)
        if resized:
            outlines.contour = max(1, max(values.shape) // 400)
        if paint:
            self._offer_brush(image, pixels)
        elif brush := self._found("painted defect"):
            brush.mode, brush.visible = "pan_zoom", False
            self.viewer.layers.selection.active = heat
        if resized:
            self.viewer.reset_view()

    def painted(self, image: FilePath) -> np.ndarray | None:
        mask = self._painted.get(image)
        return mask > 0 if mask is not None and mask.any() else None

    def hide(self) -> None:
        """Until the next part is shown."""
        for layer in filter(None, map(self._found, ROLES)):
            layer.visible, self._hidden = False, True

    def _offer_brush(self, image: FilePath, pixels: np.ndarray) -> None:
        layer, shape = self._found(ROLES[3]) or self._add(ROLES[3]), pixels.shape[:2]
        folder = recovery.folder_for(f"defect of {stem(image)}", shape, pixels[::8, ::8])
        if image not in self._painted or self._painted[image].shape != shape:
            self._painted[image] = recovery.recovered(folder, shape)
        recovery.guard(layer, folder, self._painted[image])
        self.viewer.layers.selection.active, layer.visible = layer, True
        layer.mode, layer.brush_size = "paint", max(3, max(shape) // 60)

    def _found(self, role: str) -> Any:
        return next((one for one in self.viewer.layers if role_of(one) == (role, None)), None)

    def _add(self, role: str) -> Layer:
        """Under those of the later roles."""
        layers, layer = self.viewer.layers, _blank(role)
        above = filter(None, map(self._found, ROLES[ROLES.index(role) + 1 :]))
        layer.name = role
        mark(layer, role)
        layers.insert(min(map(layers.index, above), default=len(layers)), layer)
        return layer


def read_part(image: FilePath, result: Inspection) -> tuple[np.ndarray, np.ndarray]:
    """RGB bytes, and the map."""
    pixels = np.atleast_3d(read_image(image))
    if pixels.shape[:2] != result.shape:
        raise InputError(f"{image}: has changed since it was inspected; open the folder again")
    if pixels.dtype != np.uint8 or pixels.shape[2] not in (1, 3):
        pixels = stretched(pixels)
    return pixels.repeat(3 // pixels.shape[2], 2), result.drawn()


def _blank(role: str) -> Layer:
    if role == "part":
        return Image(np.zeros((2, 2, 3), np.uint8), rgb=True)
    if role == "map":
        scores, colours = np.array(list(SCALE)), np.array(list(SCALE.values())) / 255
        colormap = Colormap(colours, controls=(scores - scores[0]) / np.ptp(scores), name="score")
        return Image(np.zeros((2, 2), "f4"), colormap=colormap, contrast_limits=scores[[0, -1]])
    colour = np.array([*(OUTLINE if role == "defects" else BRUSH), 255]) / 255
    colormap = DirectLabelColormap(color_dict={0: "transparent", None: colour})
    layer = Labels(np.zeros((2, 2), np.uint8), opacity=0.8, colormap=colormap)
    if role == "defects":
        layer.contour = 1
        lock(layer)
    return layer
