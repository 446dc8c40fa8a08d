"""What both panels are built on: work off the window's thread, messages, and file dialogs."""

import threading
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from napari import Viewer
from qtpy.QtCore import QEvent, Qt, QTimer, Signal
from qtpy.QtWidgets import (
    QApplication,
    QFileDialog,
    QFormLayout,
    QHBoxLayout,
    QPlainTextEdit,
    QProgressBar,
    QPushButton,
    QWidget,
)

from ..errors import USER_ERRORS, InputError, cause
from ..images import Workers

MODELS = "spechist models (*.spechist);;All files (*)"
#: This many of the files that failed are named.
NAMED_FAILURES = 20
#: Milliseconds after which a job shows that it is running.
PATIENCE = 1000


class Panel(QWidget):
    """A form whose jobs run in order on one thread, but for a batch, which has its own."""

    _call = Signal(object)

    def __init__(self, viewer: Viewer) -> None:
        super().__init__()
        # napari hands over a proxy, whose layers would be new objects at every look.
        self.viewer = getattr(viewer, "__wrapped__", viewer)
        self.form, self.buttons = QFormLayout(self), dict[str, QPushButton]()
        self.form.setFieldGrowthPolicy(QFormLayout.FieldGrowthPolicy.AllNonFixedFieldsGrow)
        self.message, self.bar = QPlainTextEdit(readOnly=True), QProgressBar()
        self._quick, self._slow = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self._latest: dict[Hashable, Future] = {}
        self._unheard: set[Future] = set()
        self._due: set[Callable[[], object]] = set()
        self._stop, self._closed, self._folder = threading.Event(), False, ""
        self._pulse = QProgressBar(maximum=0, maximumHeight=6, textVisible=False, visible=False)
        self._patience = QTimer(self, interval=PATIENCE, singleShot=True, timeout=self._pulse.show)
        self._call.connect(self._run, Qt.ConnectionType.QueuedConnection)
        self.destroyed.connect(partial(threading.Event.set, self._stop))
        QApplication.instance().aboutToQuit.connect(self.stop)

    def add_buttons(self, title: str, *buttons: tuple[str, Callable[[], object], str]) -> None:
        """A row of the form. Each button has a text, an action and a tooltip."""
        row = QHBoxLayout()
        for text, action, tip in buttons:
            button = self.buttons[f"{title} {text}".strip()] = QPushButton(text, toolTip=tip)
            button.clicked.connect(lambda _=False, action=action: self._run(action))
            row.addWidget(button)
        self.form.addRow(*[title] * bool(title), row)

    def add_footer(self, message: str) -> None:
        self._progress, stop = QWidget(visible=False), QPushButton("Stop")
        stop.clicked.connect(self.stop)
        row = QHBoxLayout(self._progress)
        row.addWidget(self.bar)
        row.addWidget(stop)
        self.form.addRow(self._progress)
        self.form.addRow(self.message)
        self.form.addRow(self._pulse)
        self.say(message)

    def say(self, *lines: str) -> None:
        self.message.setPlainText("\n".join(lines))
        self.message.setStyleSheet("")
        self.warning = False

    def warn(self, *lines: str) -> None:
        self.say(*lines)
        self.message.setStyleSheet("border: 2px solid #e8803a")
        self.warning = True

    @property
    def busy(self) -> bool:
        return bool(self._unheard or self._due)

    def later(self, action: Callable[[], object]) -> None:
        """From any thread, have the window's thread do something once it is idle."""
        with suppress(RuntimeError):  # the window is gone
            self._call.emit(action)

    def soon(self, action: Callable[[], object]) -> None:
        """`later`, but once however often it is asked for until then."""

        def act() -> None:
            self._due.remove(action)
            action()

        if action not in self._due:
            self._due.add(action)
            self.later(act)

    def submit(
        self, work: Callable[[], Any], then: Callable[[Any], object], key: Hashable = None
    ) -> None:
        """``then`` gets the result, on the window's thread. A job with this key need not start."""
        if key is not None and key in self._latest:
            self._latest[key].cancel()
        future = self._latest[key] = self._watched(self._quick.submit(work), then)
        future.add_done_callback(lambda _: self.later(self._rest))
        if not self._patience.isActive():
            self._patience.start()

    def submit_batch(
        self, work: Callable[[BatchJob], Any], then: Callable[[Any], list[str]]
    ) -> None:
        """Work on many files, which can be stopped. ``then`` gives the lines that report on it."""
        if not self._progress.isHidden():
            raise InputError("The last job is still running. Wait for it, or press Stop.")
        job = BatchJob(self)

        def report(result: Any) -> None:
            lines, failures = then(result), job.failures
            if failures:
                self.warn(*lines, f"{len(failures):,} left out:", *failures[:NAMED_FAILURES])
            else:
                self.say(*lines)

        self._stop.clear()
        self.bar.setRange(0, 0)
        self._progress.show()
        future = self._slow.submit(work, job)
        future.add_done_callback(lambda _: self.later(self._progress.hide))
        self._watched(future, report)

    def stop(self) -> None:
        self._stop.set()

    def ask_file(self, title: str, kinds: str = "") -> Path | None:
        return self._chosen(QFileDialog.getOpenFileName(self, title, self._folder, kinds)[0])

    def ask_files(self, title: str) -> Sequence[Path]:
        names = QFileDialog.getOpenFileNames(self, title, self._folder)[0]
        return [path for name in names if (path := self._chosen(name))]

    def ask_folder(self, title: str) -> Path | None:
        return self._chosen(QFileDialog.getExistingDirectory(self, title, self._folder))

    def ask_output(self, title: str, name: str, kinds: str = "") -> Path | None:
        start = str(Path(self._folder, name))
        return self._chosen(QFileDialog.getSaveFileName(self, title, start, kinds)[0])

    def event(self, event: QEvent) -> bool:
        """napari closes a panel by taking it out of its dock."""
        if event.type() == QEvent.Type.ParentChange and hasattr(self, "_closed"):
            self._closed = self.parent() is None
            if self._closed:
                self.stop()
        return super().event(event)

    def _rest(self) -> None:
        if all(future.done() for future in self._latest.values()):
            self._patience.stop()
            self._pulse.hide()

    def _chosen(self, name: str) -> Path | None:
        self._folder = str(Path(name).parent) if name else self._folder
        return Path(name) if name else None

    def _watched(self, future: Future, then: Callable[[Any], object]) -> Future:
        def hear() -> None:
            self._unheard.discard(future)
            if not future.cancelled():
                then(future.result())

        self._unheard.add(future)
        future.add_done_callback(lambda _: self.later(hear))
        return future

    def _run(self, action: Callable[[], object]) -> None:
        try:
            if not self._closed:
                action()
        except CancelledError:
            self.say("Stopped.")
        except USER_ERRORS as error:
            self.warn(cause(error))


class BatchJob:
    """How a long job tells its panel of progress and of bad files, and learns that it must stop."""

    def __init__(self, panel: Panel) -> None:
        self.panel, self.failures = panel, list[str]()

    def workers(self, total: int = 0, *, strict: bool = False) -> Workers:
        """For a step over this many images, if known. Unless ``strict``, bad ones are left out."""
        panel, bar = self.panel, self.panel.bar

        def advance(count: int) -> None:
            if panel._stop.is_set():
                raise CancelledError
            panel.later(lambda: bar.setValue(max(bar.value(), 0) + count))

        panel.later(lambda: (bar.reset(), bar.setRange(0, total)))
        return Workers(progress=advance, on_error=None if strict else self._fail)

    def _fail(self, _: int, error: InputError) -> None:
        self.failures.append(str(error))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
