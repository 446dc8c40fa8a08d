"""One real viewer for all of the plug-in's tests, and a user to sit at it."""

import gc
import os
import sys
import time

import numpy as np
import pytest


@pytest.fixture(scope="session")
def window(tmp_path_factory):
    if sys.platform == "linux" and not {"DISPLAY", "WAYLAND_DISPLAY"} & set(os.environ):
        pytest.skip("napari needs a display: run xvfb-run pytest tests/viewer, as .ci/run does")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("NAPARI_CONFIG", str(tmp_path_factory.mktemp("napari") / "settings.yaml"))
        import napari

        viewer = napari.Viewer()
        # napari 0.10 frees a deleted layer in whichever OpenGL context is current, with or without
        # a plug-in, and Mesa may then crash at the next draw.
        canvas = viewer.window._qt_viewer.canvas._scene_canvas
        finish = canvas.context.finish
        patch.setattr(canvas.context, "finish", lambda: (canvas.set_current(), finish()))
        gc.freeze()  # napari collects at each layer that is deleted
        yield viewer
        gc.unfreeze()
        viewer.close()


@pytest.fixture
def user(window, tmp_path, monkeypatch):
    monkeypatch.setenv("SPECHIST_STROKES", str(tmp_path / "recovery"))
    monkeypatch.chdir(tmp_path)
    user = User(window, monkeypatch)
    monkeypatch.setattr(sys, "excepthook", lambda _, error, __: user.crashes.append(error))
    yield user
    if user.panel:
        user.wait()
        user.close_panel()
    window.layers.clear()


class User:
    def __init__(self, viewer, monkeypatch):
        from qtpy.QtWidgets import QApplication, QFileDialog

        self.viewer, self.app = viewer, QApplication.instance()
        self.panel, self.answers, self.crashes = None, [], []
        for name, reply in {
            "getOpenFileName": lambda *_: (self.answers.pop(0), ""),
            "getSaveFileName": lambda *_: (self.answers.pop(0), ""),
            "getOpenFileNames": lambda *_: ([self.answers.pop() for _ in self.answers[:]], ""),
            "getExistingDirectory": lambda *_: self.answers.pop(0),
        }.items():
            monkeypatch.setattr(QFileDialog, name, reply)

    def open_panel(self, name):
        """Through the entry point and the manifest, as the Plugins menu does."""
        self.dock, self.panel = self.viewer.window.add_plugin_dock_widget("spechist", name)
        self.wait()
        return self.panel

    def close_panel(self):
        self.dock.destroyOnClose()
        self.panel = None

    def press(self, button, *answers):
        """The answers are for its file dialogs. Gives the panel's message."""
        self.answers[:] = map(str, answers)
        self.panel.buttons[button].click()
        return self.wait()

    def stroke(self, label, start, end):
        """One drag of the brush, on the selected layer."""
        layer = self.viewer.layers.selection.active
        assert layer.mode == "paint"
        with layer.block_history():
            for point in np.linspace(start, end, 30):
                layer.paint(point, label)

    def wait(self):
        deadline = time.monotonic() + 300  # a first run compiles kernels
        self.app.processEvents()
        while self.panel.busy:
            assert time.monotonic() < deadline
            time.sleep(0.005)
            self.app.processEvents()
        if self.crashes:
            raise self.crashes.pop()
        return self.panel.message.toPlainText()

    def data(self, name):
        return self.viewer.layers[name].data
