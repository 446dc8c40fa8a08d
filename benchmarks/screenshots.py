"""Makes the manual's pictures of the napari panels. Without a display, start it with xvfb-run."""

import os
import tempfile
from pathlib import Path
from typing import Any

import napari
import numpy as np
from painting import until_shown
from PIL import Image
from qtpy.QtTest import QTest

PICTURES = Path(__file__).parent.parent / "docs" / "pictures"
#: Each class's stroke, through three points given as row and column.
STROKES = {
    1: [(30, 190), (90, 40), (470, 45)],
    2: [(40, 360), (250, 450), (480, 350)],
    3: [(170, 150), (250, 260), (330, 170)],
}


def save(viewer: napari.Viewer, panel: Any, name: str) -> None:
    until_shown(panel)
    viewer.reset_view()
    QTest.qWait(500)
    picture = Image.fromarray(viewer.window.screenshot(flash=False)).convert("RGB")
    picture.save(PICTURES / f"napari-{name}.jpg", quality=72, optimize=True)
    viewer.close()


def opened(name: str) -> tuple[napari.Viewer, Any]:
    viewer = napari.Viewer()
    viewer.window.resize(1200, 720)
    return viewer, viewer.window.add_plugin_dock_widget("spechist", name)[1]


def segment() -> None:
    viewer, panel = opened("Segment")
    viewer.open_sample("spechist", "mosaic")
    until_shown(panel)
    for label, (start, middle, end) in STROKES.items():
        for point in np.vstack([np.linspace(start, middle, 150), np.linspace(middle, end, 150)]):
            viewer.layers["textures strokes"].paint(point, label)
    panel.unsure.click()
    save(viewer, panel, "segment")


def inspect() -> None:
    viewer, panel = opened("Inspect")
    panel.try_sample()
    until_shown(panel)
    save(viewer, panel, "inspect")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["SPECHIST_STROKES"]:
        segment()
        inspect()
