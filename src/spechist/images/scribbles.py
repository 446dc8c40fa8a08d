"""Label images and coloured strokes to class numbers, kept only for the blocks that have any."""

import math
import os
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.reading import decode, is_zarr_group
from ..files.tiled import TiledFile, open_tiled
from .drawings import LARGEST_NUMBER, Tally, around, numbered
from .raster import Block, Raster

MAX_CLASSES = 255
#: In a soft drawing, shades of 255 this close are one paint, and two paints are at least APART.
SAME, APART = 8, 32
#: Fewer pixels than this, in a soft drawing, are no stroke.
LEAST_STROKE = 16
#: The widest soft edge that is allowed for, in pixels.
BRUSH_EDGE = 16

_CHANNEL_SHIFTS = np.array([16, 8, 0])
_HARD_BRUSH = "draw with a hard, opaque brush on a transparent layer, and save it as PNG"


class Scribbles(NamedTuple):
    """Classes are in the order of their labels, or of their colours as 0xRRGGBB."""

    marks: dict[Block, np.ndarray]  # uint8: a pixel's class number from 1, or 0
    values: np.ndarray  # each class's label in the result
    colours: np.ndarray | None  # classes x 3, uint8, if they were strokes or had a palette
    names: list[str]  # the label, or for strokes the colour as #rrggbb
    source: str


def read_scribbles(source: Any, image: Raster, *, blank_ok: bool = False) -> Scribbles:
    """One band holds labels, where 0 is none. Colours are strokes.

    Strokes lie on transparency, on black, or on a copy of the image. The blends at a soft brush's
    edge are left unlabelled, and a drawing whose classes are not plain to see is refused. So is
    an empty one, unless ``blank_ok``.
    """
    layer = _Layer.of(source, image)
    painted = {block: own for block in image.blocks if (own := layer.painted(block)) is not None}
    if not painted and blank_ok:
        return Scribbles({}, np.empty(0, np.uint8), None, [], layer.name)
    if not painted:
        raise _wrong_count(layer.name, 0)
    tally = Tally.total([Tally.of(*own, layer.strengths(own[0])) for own in painted.values()])
    _check_drawing(layer, tally)
    soft = layer.is_soft(tally)
    keys, classes = _paints(layer, tally) if soft else (tally.keys, 1 + np.arange(len(tally.keys)))
    if len(keys) > MAX_CLASSES:
        raise _wrong_count(layer.name, len(keys))
    marks = {}
    for block in list(painted):
        present, numbers = painted.pop(block)
        found = np.append(0, classes[np.searchsorted(tally.keys, present)]).astype(np.uint8)[
            numbers
        ]
        if soft:
            bold = np.append(False, layer.is_bold(present, keys))[numbers]
            found = _cores(layer, keys, found, bold, block)
        if found.any():
            marks[block] = found
    if layer.strokes:
        values = np.arange(1, len(keys) + 1, dtype=np.uint8)
        colours = layer.shades(keys).astype(np.uint8)
        return Scribbles(marks, values, colours, [f"#{key:06x}" for key in keys], layer.name)
    shown = None if layer.palette is None else layer.palette[keys]
    return Scribbles(marks, keys, shown, [str(int(key)) for key in keys], layer.name)


@dataclass(frozen=True)
class _Layer:
    """A drawing over an image. Its keys are labels, or colours as 0xRRGGBB."""

    raster: Raster
    image: Raster
    strokes: bool
    palette: np.ndarray | None = None

    @staticmethod
    def of(source: Any, image: Raster) -> _Layer:
        if isinstance(source, str | os.PathLike) or is_zarr_group(source):
            raster, palette = _read_layer(source)
        else:
            raster, palette = Raster.of(source, "the scribbles"), None
        if raster.shape != image.shape or raster.bands > 4:
            raise InputError(
                f"{raster.name}: shape {tuple(raster.pixels.shape)} is not labels or colours for "
                f"the {image.shape} pixels of {image.name}"
            )
        return _Layer(raster, image, raster.bands > 1, palette)

    @property
    def name(self) -> str:
        return self.raster.name

    @property
    def on_black(self) -> bool:
        return self.raster.bands % 2 == 1 and not self.on_image

    @cached_property
    def on_image(self) -> bool:
        """Whether it is a copy of the image, judged by a few blocks."""
        same = lit = 0
        for block in self.image.blocks[:: max(1, len(self.image.blocks) // 4)]:
            drawn = self.raster.read(block)
            if self.raster.bands % 2 and drawn.any() and self.image.bands in (1, 3):
                shown = _bytes(np.ma.getdata(self.image.read(block)))
                same += int((~_differs(_bytes(drawn), shown) & (shown.max(2) > 1)).sum())
                lit += int((shown.max(2) > 1).sum())
        return (
            bool(2 * same > lit > 0) and self.palette is None and self.raster.pixels.dtype == "u1"
        )

    def painted(self, block: Block) -> tuple[np.ndarray, np.ndarray] | None:
        """The keys in a block, and each pixel's place among them from 1, or 0."""
        piece = self.raster.read(block)
        values = np.ma.filled(piece, 0)
        if not values.any() and not np.ma.is_masked(piece):
            return None
        channels = _bytes(values) if self.strokes else values
        if self.raster.bands in (2, 4):
            where = _pressed(channels[..., -1])
        elif self.on_image:
            where = _differs(channels, _bytes(np.ma.getdata(self.image.read(block))))
        elif self.strokes and np.ma.isMaskedArray(piece):
            where = ~np.ma.getmaskarray(piece)[..., 0]
        else:
            where = np.logical_or.reduce(channels != 0, axis=2)
        if not self.strokes:
            return numbered(values[..., 0], where & (values[..., 0] != 0)) if where.any() else None
        colours = channels[..., :3] if self.raster.bands > 2 else channels[..., [0, 0, 0]]
        return numbered(colours @ (1 << _CHANNEL_SHIFTS), where) if where.any() else None

    def shades(self, keys: np.ndarray) -> np.ndarray:
        """Keys x channels, out of 255."""
        if self.strokes:
            return keys[:, None] >> _CHANNEL_SHIFTS & 255
        return keys[:, None] / (257 if keys.dtype == np.uint16 else 1)

    def strengths(self, keys: np.ndarray) -> np.ndarray:
        """On black, a brush's edge is darker than its middle. Elsewhere it may be any colour."""
        return self.shades(keys).sum(1) * self.on_black

    def is_bold(self, keys: np.ndarray, paints: np.ndarray) -> np.ndarray:
        """Which keys are too strong to be noise."""
        return self.strengths(keys) >= self.strengths(paints).min() / 2

    def is_pure(self, keys: np.ndarray) -> np.ndarray:
        """Which keys cannot be a stronger paint mixed with what lies under the strokes."""
        shades = self.shades(keys)
        if self.on_image:
            return (shades.max(1) == 255) & (shades.min(1) == 0)
        return (shades.max(1) == 255) | (not self.on_black)

    def is_soft(self, tally: Tally) -> bool:
        """Whether there are more keys than classes."""
        shades = self.shades(tally.keys)
        numbers = self.palette is not None or tally.keys.dtype not in ("u1", "u2")
        if (numbers and not self.strokes) or shades.max() <= LARGEST_NUMBER:
            return False
        some = shades[:MAX_CLASSES]  # editors round the colour of a translucent pixel
        rounded = (np.abs(some[:, None] - some).max(2) <= 2).sum() > len(some)
        return (rounded and not self.on_black) or tally.is_soft(math.prod(self.image.shape))


def _read_layer(source: Any) -> tuple[Raster, np.ndarray | None]:
    """A file's stored values, with alpha as a last band if it has any; and its palette."""
    tiled = open_tiled(source, stored=True)
    decoded = tiled or decode(source, stored=True)
    if decoded.lossy:
        raise InputError(f"{source}: lossy compression has changed its values; {_HARD_BRUSH}")
    if isinstance(decoded, TiledFile):
        return Raster(decoded, str(source)), decoded.palette
    pixels, alpha, palette, _ = decoded
    if palette is not None and _is_reduced(pixels, alpha, palette):
        pixels, palette = palette[pixels[..., 0]], None
    if alpha is not None and not alpha.all():
        if palette is not None or alpha.dtype == bool:
            pixels = np.where(alpha[..., None], pixels, 0)
        else:
            pixels = np.dstack([pixels, alpha])
    return Raster(pixels, str(source)), palette


def _is_reduced(indices: np.ndarray, alpha: np.ndarray | None, palette: np.ndarray) -> bool:
    """Whether an editor made a palette of coloured strokes, so that its indices mean nothing."""
    keys, numbers = numbered(indices[..., 0], indices[..., 0] > 0)
    colours = palette[np.append(0, keys)].astype(int)
    if Tally.of(keys, numbers, colours[1:].sum(1)).blends.sum() > max(8, len(keys) / 2):
        return True
    if alpha is not None and not alpha.all():
        return bool(alpha[numbers == 0].any())
    background = np.bincount(numbers.ravel()).argmax()
    return bool(background and not colours[background].any() and np.ptp(colours, axis=1).any())


def _check_drawing(layer: _Layer, tally: Tally) -> None:
    keys = tally.keys
    if not layer.strokes:
        if (odd := ~((keys > 0) & np.isfinite(keys) & (keys == keys.round()))).any():
            raise InputError(
                f"{layer.name}: labels are positive whole numbers, and 0 for none; "
                f"found {keys[odd][0]}"
            )
        return
    # Most of one colour, or of white, may be the paper that the strokes are on.
    area = math.prod(layer.image.shape)
    paper = tally.pixels.max() > 0.9 * area or keys[tally.pixels.argmax()] == 0xFFFFFF
    if paper and tally.pixels.sum() == area:
        raise InputError(f"{layer.name}: every pixel has a colour; draw on a transparent layer")


def _paints(layer: _Layer, tally: Tally) -> tuple[np.ndarray, np.ndarray]:
    """The keys that a soft drawing was made with, and each key's class from 1, or 0 for a blend."""
    shades = layer.shades(tally.keys)
    solid = tally.broad | (~tally.blends & layer.is_pure(tally.keys))
    solid = solid & (tally.pixels >= LEAST_STROKE) & ~(layer.on_black & (shades.max(1) <= APART))
    paints: list[int] = []
    for index in np.flatnonzero(solid)[np.argsort(-tally.pixels[solid], kind="stable")]:
        gap = np.abs(shades[paints] - shades[index]).max(1).min(initial=255)
        if SAME < gap < APART:
            raise _unclear(layer)
        if gap >= APART:
            paints.append(index)
    paints.sort()
    classes = np.zeros(len(shades), int)
    for number, index in enumerate(paints, 1):
        classes[np.abs(shades - shades[index]).max(1) <= SAME] = number
    if 8 * tally.pixels[classes > 0].sum() < tally.pixels.sum():
        raise _unclear(layer)
    return tally.keys[paints], classes


def _cores(
    layer: _Layer, paints: np.ndarray, marks: np.ndarray, bold: np.ndarray, block: Block
) -> np.ndarray:
    """The marks less the blends that happen to equal another paint. No stroke may be lost."""
    from scipy import ndimage

    if layer.on_black:
        inner = marks * (around(marks, np.minimum) == around(marks, np.maximum))
        pure = np.append(False, layer.is_pure(paints))[marks]
        marks = marks * (pure | (around(inner, np.maximum) == marks))
    strokes, _ = ndimage.label(bold, np.ones((3, 3)))
    lost = np.bincount(strokes.ravel()) >= LEAST_STROKE
    lost[0] = lost[strokes[marks > 0]] = False
    if block.shape != layer.image.shape:  # a stroke's core may lie in the next block
        lost[strokes[[0, -1]]] = lost[strokes[:, [0, -1]]] = False
    if lost.any():
        raise _unclear(layer)
    return marks


def _pressed(alpha: np.ndarray) -> np.ndarray:
    """Where a stroke has at least half of its opacity, however translucent its brush was."""
    from scipy import ndimage

    return alpha > ndimage.maximum_filter(alpha, 2 * BRUSH_EDGE + 1) // 2


def _bytes(channels: np.ndarray) -> np.ndarray:
    if channels.dtype.kind == "u":
        return (channels >> 8 * (channels.itemsize - 1)).astype(np.uint8)
    scale = 255 if channels.max() <= 1 else 1
    return np.clip(np.rint(np.nan_to_num(channels) * scale), 0, 255).astype(np.uint8)


def _differs(drawn: np.ndarray, shown: np.ndarray) -> np.ndarray:
    """By more than two decoders of one JPEG do."""
    return (np.abs(drawn.astype(np.int16) - shown) > 1).any(2)


def _unclear(layer: _Layer) -> InputError:
    return InputError(
        f"{layer.name}: its shades run into each other, and so its classes; {_HARD_BRUSH}"
    )


def _wrong_count(name: str, count: int) -> InputError:
    return InputError(f"{name}: scribbles need 1 to {MAX_CLASSES} labels or colours, not {count}")
