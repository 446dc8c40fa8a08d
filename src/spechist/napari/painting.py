"""Keeps the viewer's layers and a live segmenter in step, so the result follows each stroke."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from napari import Viewer
from napari.layers import Image, Labels
from qtpy.QtWidgets import QCheckBox, QComboBox, QHBoxLayout, QLabel, QPushButton, QSizePolicy

from ..errors import InputError
from ..images import Workers
from ..segmenter.live import Labelled, LiveSegmenter, painted_slices
from ..segmenter.model import SegmenterModel
from . import recovery
from .layers import COLOURS, Place, Sheet, role_of
from .panel import Panel, counted

START = "Open an image, or try File > Open Sample > spechist."
HOW = "Paint a stroke or two of each class. Then paint where the result is wrong or unsure."
KEPT = "The strokes are kept. They come back when you pick a class, or open the image again."
CLASS_BUTTONS = 6


class _Update(NamedTuple):
    model: SegmenterModel | None
    painted: list[Place]  # that it was learnt from
    place: Place | None = None
    result: Labelled | None = None


class Painting(Panel):
    """The part of the Segment panel that touches no file. Only jobs use `live`."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(viewer)
        self.live = LiveSegmenter(Place.read, Workers())
        self.sheets: dict[Image, Sheet] = {}
        self.sheet: Sheet | None = None  # the one that is painted on
        self._model: object = None  # that the layers show
        self._backlog: list[Place] = []  # slices out of view that are wanted too
        self._wanted: Image | None = None
        self.images, self.strokes, self.unsure = QComboBox(), QComboBox(), QCheckBox()
        self.summary = QLabel(_origin(None, []))
        for box, action in (self.images, self.choose), (self.strokes, self.choose_strokes):
            box.setSizeAdjustPolicy(box.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
            box.activated.connect(
                lambda _, box=box, action=action: self._run(partial(action, box.currentData()))
            )
        self.unsure.setText("Show where it is unsure")
        self.unsure.toggled.connect(lambda _: self._show_uncertainty())
        layers = self.viewer.layers
        layers.events.inserted.connect(self._on_inserted)
        layers.events.removed.connect(self._on_removed)
        layers.events.renamed.connect(self._on_edit)
        layers.selection.events.active.connect(self._on_selected)
        self.viewer.dims.events.point.connect(self._on_edit)
        self.soon(self._take_up)

    def class_buttons(self) -> QHBoxLayout:
        row = QHBoxLayout(spacing=2)
        for label, colour in enumerate(COLOURS[:CLASS_BUTTONS], 1):
            button = self.buttons[str(label)] = QPushButton(str(label))
            button.setToolTip(f"Paint class {label}. The layer's own controls have more.")
            button.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Fixed)
            button.setStyleSheet(f"background: #{bytes(colour).hex()}; color: white")
            button.clicked.connect(lambda _=False, own=label: self._run(partial(self.brush, own)))
            row.addWidget(button)
        return row

    def choose(self, image: Image) -> None:
        """Paint on this image. The strokes on the others still count."""
        try:
            self.sheet = self._sheet(image)
        finally:
            self._list_layers()
        others = [
            one
            for one in self._images()
            if one is not image and not self.viewer.canvas.grid.enabled
        ]
        hidden = {one.unique_id for one in others if one.blending != "additive"}
        for layer in self.viewer.layers:
            role, owner = role_of(layer) or ("", layer.unique_id)
            if owner in hidden or owner == image.unique_id:
                layer.visible = owner not in hidden and (role != "uncertainty" or layer.visible)
        self.viewer.reset_view()
        self.say(HOW)
        self.brush()
        self.update_results()
        self._show_uncertainty()

    def choose_strokes(self, layer: Labels) -> None:
        """Learn from a labels layer of the user's, in place of the image's present strokes."""
        try:
            self.chosen().use_strokes(layer)
        finally:
            self._list_layers()
        self.say(HOW)
        self.brush()

    def chosen(self) -> Sheet:
        if self.sheet is None:
            raise InputError(START)
        return self.sheet

    def brush(self, label: int | None = None) -> None:
        """Hand the user the brush, on strokes that are brought back if need be."""
        sheet, layers = self.chosen(), self.viewer.layers
        if (layer := sheet.layer("strokes")) is None:
            layer = sheet.new_strokes(recovery.recovered(sheet.copies, sheet.shape))
            if layer.data.any():
                self.say(f"These are the strokes that were last painted on {sheet.name}.", HOW)
        if layers.index(layer) < layers.index(sheet.image):
            layers.move(layers.index(layer), len(layers))
        layers.selection.active, layer.visible, layer.mode = layer, True, "paint"
        layer.selected_label = label or layer.selected_label
        self._on_edit()

    def label_stack(self) -> None:
        self._backlog = self.chosen().places[::-1]
        self.say("Labelling every slice." if self._model else HOW)
        self.update_results()

    def gatherer(self) -> Callable[[], dict[Place, np.ndarray]]:
        """For a job to call. If it catches a stroke half made, the stroke's end starts another."""
        layers = {sheet: sheet.layer("strokes") for sheet in self.sheets.values()}
        stacks = {sheet: layer.data for sheet, layer in layers.items() if layer is not None}
        return lambda: {
            Place(sheet, at): strokes
            for sheet, stack in stacks.items()
            for at, strokes in painted_slices(stack).items()
        }

    def update_results(self) -> None:
        """Learn if the strokes have changed, and label one slice that needs it."""
        gather, live = self.gatherer(), self.live
        shown = [one for one in self.sheets.values() if one.image.visible and one is not self.sheet]
        places = [one.in_view for one in filter(None, [self.sheet, *shown])] + self._backlog[-1:]
        models = {place: place.sheet.labelled.get(place.at) for place in places}

        sheets = list(self.sheets.values())

        def work() -> _Update:
            live.forget(lambda place: place.sheet not in sheets)
            live.follow(gather())
            place = next((one for one, own in models.items() if own is not live.model), None)
            if live.model is None or place is None:
                return _Update(live.model, live.taught_by)
            return _Update(live.model, live.taught_by, place, live.label(place))

        self.submit(work, self._show, "results")

    def _show(self, update: _Update) -> None:
        model, painted, place, result = update
        if model is not self._model or model is None:
            self._model, self._backlog = model, []
            self.summary.setText(_origin(model, painted))
            if model and self.warning:
                self.say(HOW)
        if place and result and self.sheets.get(place.sheet.image) is place.sheet:
            place.sheet.show(place.at, result, model, unsure=self.unsure.isChecked())
        for sheet in self.sheets.values():
            sheet.clear_stale(model)
        waiting = [one for one in self._backlog if one.sheet is self.sheet]
        self._backlog = [one for one in waiting if one.at not in one.sheet.labelled]
        if waiting:
            left = len(self._backlog)
            self.say(f"{left:,} slices to go." if left else "Every slice is labelled.")
        if place or self._backlog:
            self.update_results()

    def _sheet(self, image: Image) -> Sheet:
        if image not in self.sheets or self.sheets[image].data is not image.data:
            self.sheets.pop(image, None)
            self.sheet = self.sheet if self.sheet in self.sheets.values() else None
            sheet = Sheet(self.viewer, image)
            sheet.take_up()
            self.sheets[image] = sheet
            image.events.data.connect(self._on_new_pixels)
            image.events.visible.connect(self._on_edit)
        return self.sheets[image]

    def _images(self) -> list[Image]:
        return [one for one in self.viewer.layers if isinstance(one, Image) and not role_of(one)]

    def _take_up(self) -> None:
        """Whatever the viewer holds when the panel opens, an earlier panel's strokes included."""
        owners = {role[1] for role in map(role_of, self.viewer.layers) if role}
        images, active = self._images(), self.viewer.layers.selection.active
        painted = [image for image in images if image.unique_id in owners]
        for image in painted:
            self._sheet(image)
        if images:
            self.choose(active if active in images else (painted or images)[-1])

    def _list_layers(self) -> None:
        labels = [one for one in self.viewer.layers if isinstance(one, Labels)]
        strokes = self.sheet and self.sheet.layer("strokes")
        free = [one for one in labels if one is strokes or not role_of(one)]
        _fill(self.images, self._images(), self.sheet and self.sheet.image)
        _fill(self.strokes, free, strokes)

    def _show_uncertainty(self) -> None:
        layer = self.sheet and self.sheet.layer("uncertainty")
        if layer and layer.visible != self.unsure.isChecked():
            layer.visible = self.unsure.isChecked()

    # napari calls these in the middle of its own changes, so they act a moment later.

    def _on_edit(self, _: Any = None) -> None:
        self.soon(self._catch_up)

    def _catch_up(self) -> None:
        for sheet in self.sheets.values():
            if (layer := sheet.layer("strokes")) is not None:
                recovery.on_change(layer, self._on_edit)
        self._list_layers()
        self.update_results()

    def _on_inserted(self, event: Any) -> None:
        if event.value in self._images():
            self._wanted = event.value
            self.soon(self._choose_wanted)
        self._on_edit()

    def _on_new_pixels(self, event: Any) -> None:
        self._wanted = event.source
        self.soon(self._choose_wanted)

    def _choose_wanted(self) -> None:
        if self._wanted in self._images():
            self.choose(self._wanted)
        self._wanted = None

    def _on_removed(self, event: Any) -> None:
        role, owner = role_of(event.value) or ("", None)
        if self.sheet is self.sheets.pop(event.value, False):
            self.sheet, self._backlog = None, []
        if self.sheet is None and self.sheets and self._wanted not in self._images():
            self._wanted = list(self.sheets)[-1]
            self.soon(self._choose_wanted)
        for sheet in self.sheets.values():
            if sheet.image.unique_id == owner and role == "strokes":
                self.say(KEPT)
            elif sheet.image.unique_id == owner:
                sheet.labelled.clear()
        self._on_edit()

    def _on_selected(self, _: Any) -> None:
        self.soon(self._check_selection)

    def _check_selection(self) -> None:
        layer = self.viewer.layers.selection.active
        if self.sheet and isinstance(layer, Labels):
            role, _ = role_of(layer) or ("", None)
            if role == "result":
                self.say(f"{layer.name} cannot be painted on. To correct it, pick a class above.")
            elif not role:
                self.say(f"{layer.name} is not learnt from, unless you choose it under Learn from.")


def _origin(model: SegmenterModel | None, painted: list[Place]) -> str:
    if model is None:
        return "No model until two classes are painted"
    images = len({place.sheet for place in painted})
    source = counted(images, "image") if painted else "a file"
    if len(painted) > images:
        source = f"{len(painted):,} slices of {source}"
    return f"{len(model.classes.names)} classes, from {source}"


def _fill(box: QComboBox, layers: list[Any], current: Any) -> None:
    items = [(box.itemText(row), box.itemData(row)) for row in range(box.count())]
    if items != [(layer.name, layer) for layer in layers]:
        box.clear()
        for layer in layers:
            box.addItem(layer.name, layer)
    box.setCurrentIndex(layers.index(current) if current in layers else -1)
