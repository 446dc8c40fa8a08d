"""The Segment panel: its controls, and the files that it opens and saves."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from napari import Viewer
from napari.layers import Image

from ..base.records import write_model
from ..errors import InputError
from ..files.atomic import check_output, locked
from ..files.reading import read_calibration, slices
from ..files.spreadsheets import save_table
from ..files.writing import write_strips
from ..models.registry import read_model
from ..report.labelling import Labelling
from ..report.maps import check_exact
from ..report.measurements import fractions, write_objects
from ..report.outputs import check_outputs, plan_outputs
from ..segmenter.live import read_strokes
from ..segmenter.model import SegmenterModel
from .layers import Sheet, read_layer
from .painting import START, Painting
from .panel import MODELS, BatchJob, counted


class SegmentPanel(Painting):
    """Paint a few strokes of each class, and see every pixel labelled."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.form.addRow("Image", self.images)
        self.form.addRow("Learn from", self.strokes)
        self.form.addRow("Class", self.class_buttons())
        self.form.addRow(self.unsure)
        self.form.addRow(self.summary)
        self.add_buttons(
            "Images",
            ("Open…", self.open_images, "Read images and stacks as the command line does."),
            ("Label all slices", self.label_stack, "Otherwise only those in view are labelled."),
        )
        self.add_buttons(
            "Strokes",
            ("Open…", self.open_strokes, "A label image, or coloured strokes, for this image."),
            ("Save…", self.save_strokes, "This image's strokes, for spechist train --scribbles."),
        )
        self.add_buttons(
            "Model",
            ("Open…", self.open_model, "A model from here, or from spechist train --scribbles."),
            ("Save…", self.save_model, "For spechist segment --model."),
        )
        self.add_buttons(
            "", ("Apply to a folder…", self.apply, "Write labels, overlays and measurements.")
        )
        self.add_footer(START)

    def open_images(self) -> None:
        for path in self.ask_files("Open images"):
            self.submit(partial(read_layer, path), lambda own: self.viewer.add_layer(Image(**own)))

    def open_strokes(self) -> None:
        sheet = self.chosen()

        def add(strokes: np.ndarray) -> None:
            """Strokes that are there already stay, in a layer that is no longer learnt from."""
            if sheet is not self.sheet:
                return
            if (layer := sheet.layer("strokes")) is None or layer.data.any():
                layer = sheet.new_strokes(strokes)
            layer.data = strokes
            self.choose_strokes(layer)

        if path := self.ask_file(f"Open strokes for {sheet.name}"):
            self.submit(partial(_read_strokes, path, sheet), add)

    def save_strokes(self) -> None:
        sheet = self.chosen()
        if (layer := sheet.layer("strokes")) is None or not layer.data.any():
            raise InputError(f"Nothing is painted on {sheet.name} yet.")
        if path := self.ask_output("Save the strokes", f"{sheet.stem}_strokes.tif"):
            work = partial(_write_strokes, path, sheet, layer.data, self._sources())
            self.submit(work, lambda _: self.say(f"Saved {path}"))

    def open_model(self) -> None:
        gather = self.gatherer()

        def opened(_: None) -> None:
            self.say(f"Opened {path}.", "New strokes train a new model, from the strokes alone.")
            self.update_results()

        if path := self.ask_file("Open a model", MODELS):
            self.submit(lambda: self.live.adopt(read_model(path, "segmenter"), gather()), opened)

    def save_model(self) -> None:
        def save(model: SegmenterModel) -> None:
            sources = self._sources()
            if path := self.ask_output("Save the model", "model.spechist", MODELS):
                work = partial(_write_model, path, model, sources)
                self.submit(work, lambda _: self.say(f"Saved {path}"))

        self._with_model(save)

    def apply(self) -> None:
        def ask(model: SegmenterModel) -> None:
            source = self.ask_folder("The folder of images")
            if source and (output := self.ask_folder("A folder for the results")):
                self.say(f"Segmenting {source}")
                self.submit_batch(
                    partial(_label_folder, model, source, output),
                    lambda count: [f"Labelled and measured {counted(count, 'image')} in {output}"],
                )

        self._with_model(ask)

    def _with_model(self, then: Callable[[SegmenterModel], None]) -> None:
        """The model that has seen the last stroke."""
        gather = self.gatherer()

        def work() -> SegmenterModel:
            self.live.follow(gather())
            if self.live.model is None:
                raise InputError("There is no model yet. Paint two classes or more, or open one.")
            return self.live.model

        self.submit(work, then)

    def _sources(self) -> list[Any]:
        """The open images' files, which nothing may replace."""
        files = [one.source.path for one in self._images()]
        return list(filter(None, files + [sheet.source for sheet in self.sheets.values()]))


def _read_strokes(path: Path, sheet: Sheet) -> np.ndarray:
    parts, places = slices(path), sheet.places
    if len(parts) != len(places):
        raise InputError(f"{path}: {counted(len(parts), 'slice')} for {len(places):,} in the image")
    return read_strokes([place.read() for place in places], parts).reshape(sheet.shape)


def _write_strokes(path: Path, sheet: Sheet, strokes: np.ndarray, sources: Sequence[Any]) -> None:
    kind = np.promote_types(
        *(np.min_scalar_type(int(end)) for end in (strokes.min(), strokes.max()))
    )
    check_exact(path, deep=kind not in (np.uint8, np.uint16))
    check_output(path, sources)
    planes = (strokes[place.at].astype(kind) for place in sheet.places)
    calibration = read_calibration(sheet.files[0]) if sheet.files else None
    write_strips(path, sheet.shape[-2], planes, calibration, stack=sheet.stack)


def _write_model(path: Path, model: SegmenterModel, sources: Sequence[Any]) -> None:
    check_output(path, sources)
    with locked(path):
        write_model(model, path)


def _label_folder(model: SegmenterModel, source: Path, output: Path, job: BatchJob) -> int:
    """What ``spechist segment`` writes, with its two tables."""
    plans = plan_outputs([source], output, None, False, None)
    check_outputs(plans, [], output / "objects.csv")
    workers = job.workers(sum(len(plan.images) for plan in plans))
    if measured := Labelling(model, objects=True).run_all(plans, workers):
        write_objects(output / "objects.csv", measured, model.classes)
        rows = fractions(measured, model.classes, True)
        save_table(output / "shares.csv", list(rows[0]), [list(row.values()) for row in rows])
    return len(measured)
