"""A result drawn over its image, with a legend."""

from __future__ import annotations

import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from ..images.raster import Raster

#: Pictures are enlarged to at least the first side, and reduced to at most the second.
LEAST_SIDE, MOST_SIDE = 256, 2048
LEGEND_WIDTH, DPI = 230, 100
#: The legend names this many classes, the largest, in this many characters.
LEGEND_CLASSES, NAME_LENGTH = 11, 16
OPACITY = 0.35
#: Anomalies are coloured from this value on, or lower if they stand out from the rest of the map.
STRANGE = 1.5


class Preview:
    """An image and its result, at every few pixels if they are large."""

    def __init__(self, raster: Raster) -> None:
        self.raster, self.step = raster, -(-max(raster.shape) // MOST_SIDE)
        self._strips: list[np.ndarray] = []

    def watch(self, strips: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
        """Pass a sweep's strips on, and keep a sample of each."""
        for row, strip in zip(self.raster.grid, strips, strict=True):
            self._strips.append(self._sample(strip, row[0].top, 0))
            yield strip

    def classes(
        self, names: Sequence[str], shares: np.ndarray, colours: np.ndarray | None = None
    ) -> np.ndarray:
        """RGB bytes, for a result that numbers the classes from 1. ``colours`` are bytes too."""
        from matplotlib.patches import Patch

        palette = _palette(len(names)) if colours is None else colours
        numbers, background = self._layers()
        opacity = np.where(_on_border(numbers), 1, OPACITY) * (numbers > 0)
        figure = _figure(background, np.insert(palette, 0, 0, 0)[numbers], opacity)
        shown = [i for i in np.argsort(-shares, kind="stable")[:LEGEND_CLASSES] if shares[i]]
        legend = figure.legend(
            [Patch(facecolor=palette[i] / 255, edgecolor="0.3") for i in shown],
            [f"{_short(names[i])} ({shares[i]:.1%})" for i in shown],
            loc="upper left",
            bbox_to_anchor=(_legend_left(figure), 1),
            frameon=False,
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
        return _drawn(figure)

    def anomalies(self) -> np.ndarray:
        """RGB bytes, for an anomaly map."""
        from matplotlib import cm, colors

        values, background = self._layers()
        lower, upper = np.percentile(values, [25, 75])
        least = np.clip(upper + 2.5 * (upper - lower), 1, STRANGE)
        most = np.clip(values.max(), least + 0.3, 2 * STRANGE)
        scale = cm.ScalarMappable(colors.Normalize(least, most), "autumn_r")
        opacity = 2 * OPACITY * np.clip(3 * (values - least) / (most - least), 0, 1)
        figure = _figure(background, scale.to_rgba(values, bytes=True)[..., :3], opacity)
        left = _legend_left(figure)
        bar = figure.add_axes((left + 0.1 * (1 - left), 0.1, 0.1 * (1 - left), 0.8))
        figure.colorbar(scale, bar, extend="max", label="anomaly (1 is typical)")
        return _drawn(figure)

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        """The result, and the image stretched to run from 0 to 255."""
        rows = [
            np.ma.hstack([self._sample(self.raster.read(one), one.top, one.left) for one in row])
            for row in self.raster.grid
        ]
        pixels = np.ma.vstack(rows).astype(np.float32)
        pixels = pixels if pixels.shape[2] == 3 else pixels.mean(2, keepdims=True)
        low, high = np.ma.filled(pixels.min(), 0), np.ma.filled(pixels.max(), 0)
        stretched = (pixels - low) * np.float32(255 / (high - low or 1))
        zoom = -(-LEAST_SIDE // max(pixels.shape[:2]))
        layers = np.vstack(self._strips), np.ma.filled(stretched, 255).astype(np.uint8)
        result, background = (layer.repeat(zoom, 0).repeat(zoom, 1) for layer in layers)
        return result, background

    def _sample(self, part: np.ndarray, top: int, left: int) -> np.ndarray:
        return part[-top % self.step :: self.step, -left % self.step :: self.step].copy()


def _palette(count: int) -> np.ndarray:
    from matplotlib import colormaps

    if count <= 10:  # grey comes last, since it does not show on a grey image
        return colormaps["tab10"]([0, 1, 2, 3, 4, 8, 9, 6, 5, 7][:count], bytes=True)[:, :3]
    return colormaps["hsv"](np.arange(count) * 0.382 % 1, bytes=True)[:, :3]  # the golden angle


def _on_border(numbers: np.ndarray) -> np.ndarray:
    padded = np.pad(numbers, 1, "edge")
    return (padded[2:, 1:-1] != padded[:-2, 1:-1]) | (padded[1:-1, 2:] != padded[1:-1, :-2])


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= NAME_LENGTH else f"{name[:7]}…{name[8 - NAME_LENGTH :]}"


def _figure(background: np.ndarray, tint: np.ndarray, opacity: np.ndarray) -> Any:
    """The picture, pixel for pixel, with room on its right."""
    from matplotlib.figure import Figure

    height, width = max(len(tint), LEAST_SIDE), tint.shape[1] + LEGEND_WIDTH
    figure = Figure((width / DPI, height / DPI), DPI)
    blend = background + opacity[..., None].astype(np.float32) * (tint - background.astype("i2"))
    figure.figimage(blend.astype(np.uint8), yo=height - len(tint))
    return figure


def _legend_left(figure: Any) -> float:
    return 1 - LEGEND_WIDTH / figure.bbox.width


def _drawn(figure: Any) -> np.ndarray:
    from matplotlib.backends.backend_agg import FigureCanvasAgg

    surface = FigureCanvasAgg(figure)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the table still has the name
        surface.draw()
    return np.asarray(surface.buffer_rgba())[..., :3]
