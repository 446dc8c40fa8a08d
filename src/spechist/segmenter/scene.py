"""An image as the segmenter sees it: standardised, in blocks, with a sample of its features."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ..engine.pyramid import sample
from ..errors import InputError
from ..features.dense import REACH, FeatureStack, Invariants, n_tints, opponents
from ..images.pixels import MAX_VALUE, white
from ..images.raster import Block, Raster

#: The side of a block. An image of up to one and a half times this is one block.
SIDE = 1024
#: A larger image is surveyed through a grid of up to this many windows a side, of this size.
WINDOWS, WINDOW = 4, 256
#: Pixels whose features stand for an image.
SAMPLE = 1024


class Tone(NamedTuple):
    """An image's mean in each plane of `opponents`, and its grey's standard deviation."""

    means: np.ndarray
    contrast: float
    white: int  # the stored value that counts as 1
    bands: int  # that the image is given

    def standardised(self, piece: np.ndarray, name: str) -> np.ndarray:
        """Planes of stored pixels. Transparent ones become the mean."""
        planes = _planes(piece, name, self.bands)
        planes -= self.means[:, None, None]
        planes /= np.float32(self.contrast)
        if (opaque := opaque_in(piece)) is not None:
            planes *= opaque
        return planes


class Described(NamedTuple):
    """The features of a rectangle of an image."""

    outer: Block
    stacks: list[FeatureStack]
    opaque: np.ndarray | None


class Overview(NamedTuple):
    """What is known of a whole image before any block of it is labelled."""

    tone: Tone
    rows: np.ndarray  # pixels x channels


@dataclass(frozen=True, eq=False)
class Scene:
    """An image, and as much of its features as has been asked to be kept.

    A scene that keeps its features is learnt from and labelled again in a fraction of the time,
    and takes about 60 bytes a pixel.
    """

    raster: Raster
    features: Invariants
    bands: int  # grey may pass for colour, and colour for grey
    kept: dict[Block, Described] | None

    @staticmethod
    def of(image: Any, features: Invariants | None = None, *, keep: bool = True) -> Scene:
        """From a path, an array or a `Raster`. Nothing is computed yet."""
        raster = Raster.of(image)
        return Scene(
            replace(raster, side=SIDE), features or Invariants(), raster.bands, {} if keep else None
        )

    def like(self, features: Invariants, bands: int) -> Scene:
        """The same image with these features and bands."""
        if (features, bands) == (self.features, self.bands):
            return self
        return Scene(self.raster, features, bands, None)

    def keeping(self) -> Scene:
        """The same scene, if it keeps its features; or else one that does, with what is known."""
        if self.kept is not None:
            return self
        twin = replace(self, kept={})
        vars(twin).update(vars(self) | {"kept": {}})
        return twin

    def keeping_if_small(self) -> Scene:
        """The overview of an image of one block finds all of its features anyway."""
        return self.keeping() if len(self.raster.blocks) == 1 else self

    @cached_property
    def tone(self) -> Tone:
        pieces = [self.raster.read(window)[::2, ::2] for window in self._windows]
        values = np.hstack([_visible(piece, self.raster.name, self.bands) for piece in pieces])
        means, contrast = values.mean(1, float), values[0].std(dtype=float)
        least = 1e-5 * abs(means[0]) or 1e-5  # for a blank image, far above float32's rounding
        return Tone(
            means.astype(np.float32), max(contrast, least), white(pieces[0].dtype), self.bands
        )

    @cached_property
    def overview(self) -> Overview:
        count = -(-SAMPLE // len(self._windows))
        whole = len(self.raster.blocks) == 1
        parts = map(self.described if whole else self._describe, self._windows)
        rows = [sample(part.stacks, scattered(part, part.outer, count)) for part in parts]
        return Overview(self.tone, np.vstack(rows))

    def described(self, block: Block) -> Described:
        """The features of a block, with all that can reach it."""
        if self.kept is not None and block in self.kept:
            return self.kept[block]
        described = self._describe(block.grown(REACH, self.raster.shape))
        if self.kept is not None:
            self.kept[block] = described
        return described

    def _describe(self, outer: Block) -> Described:
        piece = self.raster.read(outer)
        planes = self.tone.standardised(piece, self.raster.name)
        return Described(outer, self.features.describe(planes), opaque_in(piece))

    @cached_property
    def _windows(self) -> list[Block]:
        """Rectangles that stand for the image, none of them wholly transparent."""
        blocks = self.raster.blocks
        tops, lefts = (_starts(side) for side in self.raster.shape)
        grid = [Block(y, y + WINDOW, x, x + WINDOW) for y in tops for x in lefts]
        windows = blocks if len(blocks) == 1 else [one.grown(0, self.raster.shape) for one in grid]
        if shown := list(filter(self._shows, windows)):
            return shown
        return [next(filter(self._shows, blocks), blocks[0])]

    def _shows(self, block: Block) -> bool:
        opaque = opaque_in(self.raster.read(block))
        return opaque is None or bool(opaque.any())


def opaque_in(piece: np.ndarray) -> np.ndarray | None:
    """Which of a raster's pixels count; None if all do."""
    masked = type(piece) is not np.ndarray and np.ma.is_masked(piece)
    return np.asarray(~np.ma.getmaskarray(piece).any(2)) if masked else None


def scattered(described: Described, block: Block, count: int) -> np.ndarray:
    """Visible pixels of a block, as rows and columns of the described rectangle."""
    rng, (rows, columns) = np.random.default_rng(0), block.within(described.outer)
    if described.opaque is None or not described.opaque[rows, columns].any():
        places = rng.integers(block.shape, size=(count, 2))
    else:
        places = rng.choice(np.argwhere(described.opaque[rows, columns]), count)
    return places[np.argsort(places[:, 0], kind="stable")] + np.array([rows.start, columns.start])


def _starts(side: int) -> list[int]:
    count = min(WINDOWS, max(1, side // WINDOW))
    return [max(0, (2 * i + 1) * side // (2 * count) - WINDOW // 2) for i in range(count)]


def _planes(piece: np.ndarray, name: str, bands: int) -> np.ndarray:
    values = piece if type(piece) is np.ndarray else np.ma.filled(piece, 0)
    if (
        values.dtype.kind == "f"
        and not -MAX_VALUE <= float(values.min()) <= float(values.max()) <= MAX_VALUE
    ):
        what = f"values past {MAX_VALUE:g}" if np.isfinite(values).all() else "NaN or infinity"
        raise InputError(f"{name}: holds {what}; replace those pixels or mask them")
    planes = opponents(values)
    if values.shape[2] < bands:
        return np.pad(planes, [(0, n_tints(bands)), (0, 0), (0, 0)])
    return planes[: 1 + n_tints(bands)]


def _visible(piece: np.ndarray, name: str, bands: int) -> np.ndarray:
    planes, opaque = _planes(piece, name, bands), opaque_in(piece)
    return (
        planes[:, opaque]
        if opaque is not None and opaque.any()
        else planes.reshape(len(planes), -1)
    )
