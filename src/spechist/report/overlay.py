"""A result drawn over its image, with a legend."""

import colorsys
from collections.abc import Iterable, Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np

from ..images.raster import Raster

#: Pictures are enlarged to at least the first side, and reduced to at most the second.
LEAST_SIDE, MOST_SIDE = 256, 2048
LEGEND_WIDTH, MARGIN, LINE, FONT_SIZE = 230, 14, 21, 13
#: The legend names this many classes, the largest, in this many characters.
LEGEND_CLASSES, NAME_LENGTH = 11, 16
OPACITY = 0.35
#: Anomalies are coloured from this value on, or lower if they stand out from the rest of the map.
STRANGE = 1.5
#: Tableau's ten colours. Grey comes last, since it does not show on a grey image.
COLOURS = "1f77b4 ff7f0e 2ca02c d62728 9467bd bcbd22 17becf e377c2 8c564b 7f7f7f"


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
        colours = palette(len(names)) if colours is None else colours
        sheet = _Sheet(tinted(*self._layers(), colours))
        shown = [i for i in np.argsort(-shares, kind="stable")[:LEGEND_CLASSES] if shares[i]]
        for line, index in enumerate(shown):
            sheet.key(line, colours[index], f"{_short(names[index])} ({shares[index]:.1%})")
        return np.asarray(sheet.image)

    def anomalies(self) -> np.ndarray:
        """RGB bytes, for an anomaly map."""
        background, values = self._layers()
        lower, upper = np.percentile(values, [25, 75])
        least = np.clip(upper + 2.5 * (upper - lower), 1, STRANGE)
        most = np.clip(values.max(), least + 0.3, 2 * STRANGE)
        heat = np.clip((values - least) / (most - least), 0, 1)
        sheet = _Sheet(_blend(background, _flame(heat), 2 * OPACITY * np.minimum(3 * heat, 1)))
        sheet.key(0, None, "anomaly score")
        for line, share in enumerate(np.linspace(1, 0, 5), 1):
            text = f"{least + share * (most - least):.2f}" + " and more" * (line == 1)
            sheet.key(line, _flame(share), text)
        return np.asarray(sheet.image)

    def _layers(self) -> tuple[np.ndarray, np.ndarray]:
        """The image, and the result."""
        rows = [
            [self._sample(self.raster.read(one), one.top, one.left) for one in row]
            for row in self.raster.grid
        ]
        join = np if all(type(one) is np.ndarray for row in rows for one in row) else np.ma
        background = stretched(join.vstack([join.hstack(row) for row in rows]))
        result, zoom = np.vstack(self._strips), -(-LEAST_SIDE // max(background.shape[:2]))
        if zoom > 1:
            background, result = (
                one.repeat(zoom, 0).repeat(zoom, 1) for one in (background, result)
            )
        return background, result

    def _sample(self, part: np.ndarray, top: int, left: int) -> np.ndarray:
        return part[-top % self.step :: self.step, -left % self.step :: self.step].copy()


def stretched(piece: np.ndarray) -> np.ndarray:
    """Grey or colour bytes that run from 0 to 255. Transparent pixels are white."""
    pixels = piece.astype(np.float32)
    pixels = pixels if pixels.shape[2] in (1, 3) else pixels.mean(2, keepdims=True)
    pixels = (pixels - pixels.min()) * np.float32(255 / (pixels.max() - pixels.min() or 1))
    return (pixels if type(pixels) is np.ndarray else np.ma.filled(pixels, 255)).astype(np.uint8)


def tinted(
    background: np.ndarray, numbers: np.ndarray, colours: np.ndarray, opacity: float = OPACITY
) -> np.ndarray:
    """Bytes with each class's colour laid over them, and solid along its borders."""
    weights = np.where(_on_border(numbers), np.float32(1), np.float32(opacity)) * (numbers > 0)
    return _blend(background, np.insert(colours, 0, 0, 0).take(numbers, 0), weights)


def palette(count: int) -> np.ndarray:
    """Classes x 3, as bytes."""
    if count <= 10:
        return np.frombuffer(bytes.fromhex(COLOURS), np.uint8).reshape(-1, 3)[:count]
    hues = np.arange(count) * 0.382 % 1  # the golden angle
    return np.array([colorsys.hsv_to_rgb(hue, 1, 255) for hue in hues]).astype(np.uint8)


class _Sheet:
    """A picture, pixel for pixel, with room for a legend on its right."""

    def __init__(self, picture: np.ndarray) -> None:
        from PIL import Image, ImageDraw, ImageFont

        height, self.left = max(len(picture), LEAST_SIDE), picture.shape[1] + MARGIN
        self.image = Image.new("RGB", (picture.shape[1] + LEGEND_WIDTH, height), "white")
        self.image.paste(Image.fromarray(picture))
        self.pen, self.font = ImageDraw.Draw(self.image), ImageFont.truetype(_font(), FONT_SIZE)

    def key(self, line: int, colour: np.ndarray | None, text: str) -> None:
        left, top = self.left, MARGIN + line * LINE
        if colour is not None:
            box = left, top + 2, left + 22, top + FONT_SIZE
            self.pen.rectangle(box, tuple(map(int, colour)), "#444")
            left += 30
        self.pen.text((left, top), text, "black", self.font)


def _font() -> Path:
    """Matplotlib's, found without its slow import. Pillow's own has no Greek or Cyrillic."""
    package: Any = find_spec("matplotlib")
    return Path(package.origin).with_name("mpl-data") / "fonts" / "ttf" / "DejaVuSans.ttf"


def _blend(background: np.ndarray, tint: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    planes = np.broadcast_to(background, tint.shape)
    mixed = [
        planes[..., k] + opacity * (tint[..., k].astype("i2") - planes[..., k]) for k in range(3)
    ]
    return np.stack([plane.astype(np.uint8) for plane in mixed], 2)


def _flame(heat: Any) -> np.ndarray:
    """From yellow at 0 to red at 1."""
    return np.stack(np.broadcast_arrays(255, 255 * (1 - heat), 0), -1).astype(np.uint8)


def _on_border(numbers: np.ndarray) -> np.ndarray:
    padded = np.pad(numbers, 1, "edge")
    return (padded[2:, 1:-1] != padded[:-2, 1:-1]) | (padded[1:-1, 2:] != padded[1:-1, :-2])


def _short(name: str) -> str:
    name = "".join(letter if letter.isprintable() else " " for letter in name)
    return name if len(name) <= NAME_LENGTH else f"{name[:7]}…{name[8 - NAME_LENGTH :]}"
