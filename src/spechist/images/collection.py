"""What callers pass as images and masks, as one sequence that reads files only on demand."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.decoding import check_size
from ..files.reading import Slice, is_zarr_group, read_masked
from .drawings import read_mask

if TYPE_CHECKING:
    from ..files.datasets import Example

type Image = str | os.PathLike[str] | np.ndarray
type Images = Iterable[Image | Tile] | np.ndarray | Collection
type Masks = Iterable[Image | None] | np.ndarray | None
type Reader = Callable[[Any], tuple[np.ndarray, np.ndarray | None]]

_PATHS = (str, os.PathLike)


class Picture(NamedTuple):
    """One image in its stored type."""

    pixels: np.ndarray  # height x width x bands
    mask: np.ndarray | None  # True where a pixel counts; None if all do
    name: str


@dataclass(frozen=True)
class Tile:
    """A square cut from an image. The tiles of one file are read together."""

    source: Image
    top: int
    left: int
    size: int


@dataclass(frozen=True)
class Collection:
    """Images with their masks, and the names by which messages refer to them."""

    sources: Sequence[Any]
    masks: Sequence[Any]
    names: Sequence[str]
    #: Equal for images of one sample, and "" for an image on its own. Empty if all are.
    groups: Sequence[str] = ()

    @staticmethod
    def of(images: Images, masks: Masks = None) -> Collection:
        """A list of paths, arrays and tiles, or a stacked array. No pixel is read or copied."""
        if isinstance(images, Collection):
            return images if masks is None else replace(images, masks=_listed(masks, len(images)))
        _check_several(images)
        sources = list(images)
        names = [_name(source, index) for index, source in enumerate(sources)]
        groups = [os.fspath(one) if type(one) is Slice else "" for one in sources]
        return Collection(sources, _listed(masks, len(sources)), names, groups)

    def grouped(self, groups: Iterable[Any] | None) -> Collection:
        """With the caller's groups, if any. None, NaN and "" put an image in no group."""
        if groups is None:
            return self
        own = ["" if str(one) in ("None", "nan", "<NA>") else str(one) for one in groups]
        if len(own) != len(self):
            raise InputError(f"{len(own)} groups for {len(self)} images")
        return replace(self, groups=own)

    @staticmethod
    def of_examples(examples: Sequence[Example]) -> Collection:
        """In their groups, and under the relative names that a model keeps."""
        names, groups = [one.name for one in examples], [one.group for one in examples]
        return replace(Collection.of([one.path for one in examples]), names=names, groups=groups)

    def __len__(self) -> int:
        return len(self.sources)

    def subset(self, indices: Iterable[int]) -> Collection:
        """These images, in this order, under the same names."""
        picks = list(indices)
        fields = self.sources, self.masks, self.names, self.groups or [""] * len(self)
        return Collection(*([field[index] for index in picks] for field in fields))

    def absolute(self) -> Collection:
        """The same images for a process in another working folder."""
        sources, masks = ([_absolute(one) for one in field] for field in (self.sources, self.masks))
        return replace(self, sources=sources, masks=masks)

    def reading_order(self) -> Sequence[int]:
        """Every index, with the tiles of each file next to each other."""
        if Tile not in set(map(type, self.sources)):
            return range(len(self))
        files = [_file(source) for source in self.sources]
        return sorted(range(len(self)), key=files.__getitem__)

    def picture(self, index: int, read_tiled: Reader = read_masked) -> Picture:
        """Read and check one image. `read_tiled` reads the files that tiles are cut from."""
        source, mask, name = self.sources[index], self.masks[index], self.names[index]
        if type(source) is Tile:
            pixels, opaque = _cut(source, *_load(source.source, name, read_tiled), name)
        else:
            pixels, opaque = _load(source, name, read_masked)
        if mask is not None:
            mask = load_mask(mask, f"the mask of {name}", pixels.shape[:2])
            opaque = mask if opaque is None else mask & opaque
        if opaque is None or opaque.all():
            return Picture(pixels, None, name)
        if not opaque.any():
            raise InputError(f"{name}: every pixel is masked or transparent")
        return Picture(pixels, opaque, name)


def _check_several(images: Any) -> None:
    """One image can be iterated too: a colour one would pass for many, three pixels wide."""
    advice = "expected a list of images or a stacked array; pass [image] for one"
    if isinstance(images, _PATHS):
        raise InputError(f"{images}: {advice}")
    if not isinstance(images, Iterable) or isinstance(images, set | dict | bytes):
        raise InputError(f"got {type(images).__name__}: {advice}")
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if isinstance(images, list) and images and isinstance(images[0], list):
        shape = (len(images), *np.array(images[0], object).shape)
    if len(shape) == 2 or (len(shape) == 3 and shape[2] in (1, 3, 4)):
        raise InputError(f"an array of shape {shape} is one image or a table: {advice}")


def _listed(masks: Masks, count: int) -> list[Any]:
    if masks is None:
        return [None] * count
    if isinstance(masks, _PATHS) or not isinstance(masks, Iterable):
        raise InputError(f"masks is a list with a mask or None for each image, not {masks!r}")
    own = list(masks)
    if len(own) != count:
        raise InputError(f"{len(own)} masks for {count} images")
    return own


def _name(source: Any, index: int) -> str:
    if type(source) is np.ndarray:
        return f"image {index}"
    if type(source) is Tile:
        return f"{_name(source.source, index)} at row {source.top}, column {source.left}"
    if isinstance(source, _PATHS):
        return str(source) if type(source) is Slice else os.fspath(source)
    return f"image {index}"


def _file(source: Any) -> str:
    """The path that a tile is cut from; empty for anything else."""
    tiled = type(source) is Tile and isinstance(source.source, _PATHS)
    return _name(source.source, 0) if tiled else ""


def _absolute(source: Any) -> Any:
    if type(source) is Tile:
        return replace(source, source=_absolute(source.source))
    if type(source) is Slice:
        return replace(source, path=_absolute(source.path))
    return os.fspath(Path(source).absolute()) if isinstance(source, _PATHS) else source


def _load(source: Any, name: str, read: Reader) -> tuple[np.ndarray, np.ndarray | None]:
    """Height x width x bands, and which pixels the source itself says are there."""
    if type(source) is np.ndarray:
        pixels, present = source, None
    elif isinstance(source, _PATHS) or is_zarr_group(source):
        pixels, present = read(source)
        return np.atleast_3d(pixels), present
    else:
        pixels, present = _as_array(source, name)
    check_array(pixels.shape, pixels.dtype, name)
    pixels = pixels[..., None] if pixels.ndim == 2 else pixels
    check_size(name, *pixels.shape)
    return pixels, present


def check_array(shape: tuple[int, ...], dtype: np.dtype, name: str) -> None:
    """Refuse an array that is not height x width, or height x width x channels."""
    if len(shape) not in (2, 3) or dtype.kind not in "uifb" or 0 in shape:
        raise InputError(f"{name}: not an image: {dtype} of shape {shape}")
    if len(shape) == 3 and _channels_first(*shape):
        raise InputError(
            f"{name}: shape {shape} has its channels first, or is a stack; an image is "
            "height x width x channels (see numpy.moveaxis)"
        )


def _channels_first(first: int, second: int, last: int) -> bool:
    """The axis whose length stands apart from the other two holds the channels."""
    if last <= 4 or first <= 4:
        return last > 4
    if second == last:
        return first != second
    shorter, longer = sorted((second, last))
    return 2 * first <= shorter or (first < shorter and longer * first < shorter * second)


def _as_array(source: Any, name: str) -> tuple[np.ndarray, np.ndarray | None]:
    """Other objects are refused: a palette picture from Pillow would turn into its indices."""
    if not isinstance(source, np.ndarray | list | tuple):
        raise InputError(f"{name}: an image is a path or an array, not {type(source).__name__}")
    if np.ma.isMaskedArray(source):
        return np.ma.getdata(source), np.all(~np.atleast_3d(np.ma.getmaskarray(source)), axis=2)
    try:
        return np.asarray(source), None
    except ValueError as error:
        raise InputError(f"{name}: not an image: its rows differ in length") from error


def _cut(
    tile: Tile, pixels: np.ndarray, present: np.ndarray | None, name: str
) -> tuple[np.ndarray, np.ndarray | None]:
    window = slice(tile.top, tile.top + tile.size), slice(tile.left, tile.left + tile.size)
    if min(tile.top, tile.left, tile.size - 1) < 0 or min(pixels[window].shape[:2]) < tile.size:
        raise InputError(f"{name}: a tile of {tile.size} pixels does not fit {pixels.shape[:2]}")
    return pixels[window], None if present is None else present[window]


def load_mask(source: Any, name: str, shape: tuple[int, ...] | None = None) -> np.ndarray:
    """A pixel counts where the mask is above zero, and not transparent."""
    values, present = _load(source, name, lambda path: (read_mask(path), None))
    if shape and values.shape[:2] != shape:
        raise InputError(f"{name} has shape {values.shape[:2]}, and the image {shape}")
    one_band = values.shape[2] == 1 and values.dtype == bool
    mask = values[..., 0].copy() if one_band else np.logical_or.reduce(values > 0, axis=2)
    return mask if present is None else mask & present
