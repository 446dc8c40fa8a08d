"""The Inspect panel: a folder's parts, worst first, and corrections that teach the model."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from napari import Viewer
from qtpy.QtGui import QColor
from qtpy.QtWidgets import QHeaderView, QLabel, QTreeWidget, QTreeWidgetItem

from ..base.records import write_model
from ..errors import InputError
from ..files.atomic import check_output, locked
from ..files.datasets import find_images, read_examples
from ..files.decoding import FilePath
from ..files.reading import expand, stem
from ..images import Collection
from ..inspector.results import Inspection
from ..inspector.training import train
from ..models.registry import read_inspector, read_model
from ..models.teaching import taught
from . import samples
from .panel import MODELS, BatchJob, Panel, counted
from .parts import PartView, read_part

START = "Open a model of good parts, or train one. Then open a folder of parts to inspect."
HOW = "The arrow keys step through the list. Mark the verdicts that are wrong, and then teach."
REJECTED = QColor(255, 120, 90)

type Results = list[tuple[FilePath, Inspection]]


class InspectPanel(Panel):
    """Step through parts with their maps. The model's file changes only on Teach and save."""

    def __init__(self, napari_viewer: Viewer) -> None:
        super().__init__(napari_viewer)
        self.model: Path | None = None
        self.folder: Path | None = None
        self.results: Results = []  # the worst first
        #: The parts whose verdict is wrong, and whether each is really good.
        self.marks: dict[FilePath, bool] = {}
        self.view, self.summary, self.table = PartView(self.viewer), QLabel(), QTreeWidget()
        self.table.setHeaderLabels(["Score", "Verdict", "Part"])
        self.table.setRootIsDecorated(False)
        self.table.header().setSectionResizeMode(QHeaderView.ResizeMode.ResizeToContents)
        self.table.currentItemChanged.connect(lambda *_: self.soon(self._show_part))
        self.add_buttons(
            "Model",
            ("Open…", self.open_model, "A model from spechist train on good parts."),
            ("Train…", self.train, "Learn from a folder of good parts, and save the model."),
        )
        self.add_buttons(
            "Parts",
            ("Open…", self.open_folder, "Inspect every image in a folder."),
            ("Try a sample", self.try_sample, "Tiles of gravel, three of them damaged."),
        )
        self.form.addRow(self.summary)
        self.form.addRow(self.table)
        self.add_buttons(
            "",
            ("Wrong verdict", self.mark, "Mark this part, or take its mark back."),
            ("Teach and save", self.teach, "Add the marked parts to the model's file."),
        )
        self.add_footer(START)
        self.message.setMaximumHeight(120)

    def open_model(self) -> None:
        if path := self.ask_file("Open a model", MODELS):
            self._inspect(path, self.folder)

    def open_folder(self) -> None:
        if self.model is None:
            raise InputError(START)
        if folder := self.ask_folder("The folder of parts"):
            self._inspect(self.model, folder)

    def train(self) -> None:
        good = self.ask_folder("A folder of good parts")
        if good and (path := self.ask_output("Save the model", "good.spechist", MODELS)):
            self._inspect(path, self.folder, partial(_train, good, path))

    def try_sample(self) -> None:
        sample = tempfile.TemporaryDirectory(prefix="spechist-")
        good, new = samples.write_parts(Path(sample.name))
        path = good.with_suffix(".spechist")
        self._inspect(path, new, partial(_train, good, path))
        self._sample = sample  # its files last as long as it does

    def mark(self) -> None:
        if not self.results:
            raise InputError(START)
        image, result = self.results[self._row]
        if self.marks.pop(image, None) is not None:
            self.say(f"{stem(image)} is no longer marked.")
        elif result.passed:
            self.marks[image] = False
            self.say(f"{stem(image)} is marked as bad. Paint over its defect to teach it where.")
        else:
            self.marks[image] = True
            self.say(f"{stem(image)} is marked as good.")
        self._describe(self._row)
        self._show_part()
        self.table.setFocus()

    def teach(self) -> None:
        if self.model is None or not self.marks:
            raise InputError("No part is marked. Select one, and press Wrong verdict.")
        good = [image for image, sound in self.marks.items() if sound]
        bad = [image for image, sound in self.marks.items() if not sound]
        marked = Collection.of(bad, [self.view.painted(image) for image in bad])
        teach = partial(_teach, self.model, Collection.of(good), marked)
        self._inspect(self.model, self.folder, teach, dict(self.marks))

    def _inspect(
        self,
        model: Path,
        folder: Path | None,
        first: Callable[[BatchJob], None] | None = None,
        corrections: dict[FilePath, bool] | None = None,
    ) -> None:
        """Nothing in the panel changes unless all of it succeeds."""

        def work(job: BatchJob) -> Results:
            if first:
                first(job)
            return _ranked(model, folder, job)

        def show(results: Results) -> list[str]:
            listed, learnt = dict(results), corrections or {}
            left = self.marks.keys() - listed.keys() - learnt.keys()
            self.model, self.folder, self.results = model, folder, results
            self.marks = {
                image: sound
                for image, sound in self.marks.items()
                if image not in learnt and _wrong(listed.get(image), sound)
            }
            self._list()
            lines = [f"Saved {model.name}"] * bool(first)
            if left:
                lines.append(f"Dropped {counted(len(left), 'mark')} on parts of the last folder.")
            if stubborn := [stem(one) for one in learnt if _wrong(listed.get(one), learnt[one])]:
                lines.append(f"Still wrong: {', '.join(stubborn)}. More parts like them may help.")
            return [*lines, HOW if folder else "Now open a folder of parts to inspect."]

        self.submit_batch(work, show)
        self.say("Learning." if first else "Inspecting.")

    @property
    def _row(self) -> int:
        return max(self.table.currentIndex().row(), 0)

    def _list(self) -> None:
        rejected = sum(not result.passed for _, result in self.results)
        text = f"{rejected:,} of {counted(len(self.results), 'part')} rejected"
        self.summary.setText(text if self.results else "")
        self.table.clear()
        self.table.addTopLevelItems([QTreeWidgetItem() for _ in self.results])
        for row in range(len(self.results)):
            self._describe(row)
        self.table.setCurrentItem(self.table.topLevelItem(0))
        self.table.setFocus()
        self.soon(self._show_part)

    def _describe(self, row: int) -> None:
        (image, result), item = self.results[row], self.table.topLevelItem(row)
        verdict = "pass" if result.passed else "reject"
        if image in self.marks:
            verdict += " → good" if self.marks[image] else " → bad"
        name = str(image).removeprefix(str(self.folder)).lstrip("/\\")
        for column, text in enumerate([f"{result.score:.2f}", verdict, name]):
            item.setText(column, text)
        if not result.passed:
            item.setForeground(1, REJECTED)

    def _show_part(self) -> None:
        def show(arrays: tuple[np.ndarray, np.ndarray]) -> None:
            if self.results and self.results[self._row][1] is result:
                self.view.show(image, *arrays, paint=self.marks.get(image) is False)

        if not self.results:
            return self.view.hide()
        image, result = self.results[self._row]
        return self.submit(partial(read_part, image, result), show, "part")


def _wrong(result: Inspection | None, sound: bool) -> bool:
    return result is not None and result.passed != sound


def _ranked(path: Path, folder: Path | None, job: BatchJob) -> Results:
    model = read_inspector(path)
    images = expand(find_images(folder)) if folder else []
    results = model.inspect(Collection.of(images), job.workers(len(images)))
    pairs = [(image, one) for image, one in zip(images, results, strict=True) if one is not None]
    return sorted(pairs, key=lambda pair: -pair[1].score)


def _train(folder: Path, path: Path, job: BatchJob) -> None:
    examples = read_examples(folder)
    if len(kinds := {one.label for one in examples}) > 1:
        raise InputError(f"{folder}: holds {len(kinds)} folders; choose the one of good parts")
    images = Collection.of_examples(examples)
    check_output(path, images.sources)
    model = train(images, job.workers(strict=True))
    with locked(path):
        write_model(model, path)


def _teach(path: Path, good: Collection, bad: Collection, job: BatchJob) -> None:
    """The file is read again, since another program may have added to it."""
    with locked(path):
        write_model(taught(read_model(path), good, bad, job.workers(strict=True)), path)
