"""From the end of a stroke to its result in napari's layers, on 1,024 x 1,024 pixels.

It opens a real viewer; without a display, start it with ``xvfb-run``.
"""

import os
import statistics
import tempfile
import time
from typing import Any

import napari
import numpy as np
from common import duration, parser, print_table
from qtpy.QtCore import QEventLoop, QTimer

from spechist import read_image

SIDE, STROKES = 1024, 10
SETS = "neurites", "nuclei", "steel"


def until_shown(panel: Any) -> tuple[float, float]:
    """Seconds until the panel is idle, and the longest that the window's thread was held."""
    loop, timer, ticks = QEventLoop(), QTimer(interval=2), [time.perf_counter()]
    timer.timeout.connect(lambda: ticks.append(time.perf_counter()) or panel.busy or loop.quit())
    timer.start()
    loop.exec()
    return ticks[-1] - ticks[0], max(np.diff(ticks))


def measure(viewer: napari.Viewer, panel: Any, image: np.ndarray, labels: np.ndarray) -> list[str]:
    """The set's scribbles come at once, and then each stroke confirms the class at some place."""
    viewer.layers.clear()
    missing = [(0, SIDE - side) for side in labels.shape]
    viewer.add_image(np.pad(image, missing + [(0, 0)] * (image.ndim - 2), "symmetric"), name="it")
    until_shown(panel)
    strokes = viewer.layers["it strokes"]
    strokes.data = np.pad(labels, missing)
    first, _ = until_shown(panel)
    times, processor = [], time.process_time()
    for place in np.random.default_rng(0).integers(SIDE, size=(STROKES, 2)):
        strokes.paint(place, int(viewer.layers["it result"].data[*place]))
        times.append(until_shown(panel))
    processor = (time.process_time() - processor) / STROKES
    waits, holds = zip(*times, strict=True)
    figures = first, statistics.median(waits), max(waits), processor, max(holds)
    return list(map(duration, figures))


def main() -> None:
    data = parser(__doc__).parse_args().data
    viewer = napari.Viewer()
    _, panel = viewer.window.add_plugin_dock_widget("spechist", "Segment")

    def row(name: str) -> list[str]:
        folder = data / "micrographs" / name / "train"
        image, labels = (read_image(folder / part / "0.png") for part in ("images", "scribbles"))
        return [name, *measure(viewer, panel, image, labels)]

    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as os.environ["SPECHIST_STROKES"]:
        row(SETS[0])  # loads the kernels
        header = "Image", "First result", "A stroke, median", "Slowest", "CPU", "Window held"
        print_table(header, map(row, SETS))
    viewer.close()


if __name__ == "__main__":
    main()
