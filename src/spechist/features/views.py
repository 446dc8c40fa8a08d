"""Altered copies of a training image. How its features move shows what to disregard."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np

from ..engine import resample, warp
from ..images import Batch, luminance
from .extractor import Extractor, Family
from .histogram import sample_window

#: Views of a larger image are taken from a window of this side.
WINDOW_SIDE = 768
#: Takes and gives bands x height x width, with white at 1.
type View = Callable[[np.ndarray], np.ndarray]
type Kinds = dict[Family, tuple[str, ...]]


def _corner(row: int, column: int, image: np.ndarray) -> np.ndarray:
    height, width = (math.ceil(0.6 * size) for size in image.shape[1:])
    top, left = row * (image.shape[1] - height), column * (image.shape[2] - width)
    return image[:, top : top + height, left : left + width]


def _affine(
    image: np.ndarray,
    matrix: tuple[float, ...] = (1, 0, 0, 1),
    shift: tuple[float, float] = (0, 0),
    size: float = 1,
) -> np.ndarray:
    """Sampled about the centre through a matrix, at a share of the size."""
    old, linear = np.array(image.shape[1:]), np.reshape(matrix, (2, 2))
    new = np.ceil(old * size).astype(int)
    offset = (old - 1) / 2 + old * shift - linear @ (new - 1) / 2
    return warp(image, np.column_stack([linear, offset]), tuple(new))


def _turned(degrees: float, size: float = 1) -> View:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return partial(_affine, matrix=(cos, -sin, sin, cos), size=size)


def _stretched(down: float, across: float, size: float = 1) -> View:
    return partial(_affine, matrix=(1 / down, 0, 0, 1 / across), size=size)


def _lit_from_side(strength: float, image: np.ndarray) -> np.ndarray:
    return image * np.exp(strength * np.linspace(-1, 1, image.shape[2]))


def _gamma(power: float, image: np.ndarray) -> np.ndarray:
    return image * np.abs(image) ** (power - 1)


_CORNERS: list[View] = [partial(_corner, row, column) for row in (0, 1) for column in (0, 1)]
_MIRROR: View = partial(np.flip, axis=2)

#: Each family's views, by kind. Models name their kinds, so other views need another name.
VIEWS: dict[Family, dict[str, list[View]]] = {
    "texture": {
        "part": _CORNERS,
        "mirror": [_MIRROR, partial(np.flip, axis=(1, 2))],
        "zoom": [_stretched(0.71, 0.71, size=0.71), _stretched(1.41, 1.41)],
        "tilt": [_turned(15, size=0.82), _turned(-15, size=0.82)],
        "light": [partial(_gamma, 1.4), partial(np.multiply, 0.7)],
        "turn": [_turned(45, size=0.71), _turned(120, size=0.73)],
    },
    "shape": {
        "pose": [
            *(partial(_affine, shift=s) for s in ((0.04, 0), (-0.04, 0), (0, 0.04), (0, -0.04))),
            *(_turned(degrees) for degrees in (10, -10)),
            *(_stretched(*f) for f in ((0.9, 0.9), (1.1, 1.1), (1, 0.87), (1, 1.15))),
            *(partial(_affine, matrix=(1, 0, slant, 1)) for slant in (0.2, -0.2)),
        ],
        "mirror": [_MIRROR],
    },
    "phase": {
        "light": [*(partial(_lit_from_side, side) for side in (0.7, -0.7)), partial(_gamma, 1.6)],
        "mirror": [_MIRROR],
    },
    "colour": {"part": _CORNERS},
    "peaks": {},
}
VIEWS["covariance"] = {kind: VIEWS["texture"][kind] for kind in ("part", "zoom", "light")}
VIEWS["outline"] = VIEWS["shape"]


def default_kinds(extractor: Extractor) -> Kinds:
    return {
        family: tuple(k for k in VIEWS[family] if k != "turn" or extractor.rotation_invariant)
        for family in extractor.families
    }


def movements(
    extractor: Extractor, kinds: Kinds, batch: Batch, threads: int
) -> list[list[np.ndarray]]:
    """For each image and family, views x features: how far each view moves the features."""
    masks = [None] * len(batch.pixels) if batch.masks is None else batch.masks
    side = 4 * extractor.layout.side
    return [
        [
            _movement(extractor, one, kinds[one], _subject(one, pixels, mask, side))
            for one in extractor.families
        ]
        for pixels, mask in zip(batch.pixels, masks, strict=True)
    ]


def _subject(family: Family, pixels: np.ndarray, mask: np.ndarray | None, side: int) -> np.ndarray:
    """As little of an image as gives a family's features."""
    if family in ("shape", "phase"):
        grey = luminance(pixels[None])
        return grey if grey.size <= side**2 else resample(grey, (side, side))
    if family == "outline":
        return pixels if pixels[0].size <= side**2 else resample(pixels, (side, side))
    if mask is None:
        mask = np.broadcast_to(True, pixels.shape[1:])
    window = sample_window(mask, WINDOW_SIDE)
    rows, columns = (np.flatnonzero(mask[window].any(axis)) for axis in (1, 0))
    pixels = pixels[:, *window][:, rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1]
    return luminance(pixels[None]) if family == "texture" else pixels


def _movement(
    extractor: Extractor, family: Family, kinds: tuple[str, ...], image: np.ndarray
) -> np.ndarray:
    if not kinds:
        return np.empty((0, extractor.width(family)), np.float16)
    unit = image / extractor.white
    views = [unit, *(view(unit) for kind in kinds for view in VIEWS[family][kind])]
    rows: dict[int, np.ndarray] = {}
    for shape in {view.shape for view in views}:
        alike = [index for index, view in enumerate(views) if view.shape == shape]
        pixels = np.array([views[index] for index in alike], np.float32) * extractor.white
        rows.update(zip(alike, extractor.rows([family], Batch(pixels, None)), strict=True))
    return np.array([rows[index] - rows[0] for index in range(1, len(views))], np.float16)
