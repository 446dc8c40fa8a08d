"""What callers pass as images and masks, as one sequence that reads files only on demand."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ..errors import InputError
from ..files.reading import read_masked

Image: TypeAlias = "str | os.PathLike[str] | np.ndarray"
Images: TypeAlias = "Iterable[Image] | np.ndarray | Collection"
Masks: TypeAlias = "Iterable[Image | None] | np.ndarray | None"


class Picture(NamedTuple):
    """One image in its stored type."""

    pixels: np.ndarray  # height x width x bands
    mask: np.ndarray | None  # True where a pixel counts
    name: str


@dataclass(frozen=True)
class Collection:
    """Images with their masks, and the names by which messages refer to them."""

    sources: Sequence[Any]
    masks: Sequence[Any]
    names: Sequence[str]

    @staticmethod
    def of(images: Images, masks: Masks = None) -> Collection:
        if isinstance(images, Collection):
            return images
        if isinstance(images, str | os.PathLike):
            raise InputError(f"{images}: expected a list of images; pass [image] for one")
        sources = list(images)
        own = [None] * len(sources) if masks is None else list(masks)
        if len(own) != len(sources):
            raise InputError(f"{len(own)} masks for {len(sources)} images")
        names = [
            os.fspath(source) if isinstance(source, str | os.PathLike) else f"image {index}"
            for index, source in enumerate(sources)
        ]
        return Collection(sources, own, names)

    def __len__(self) -> int:
        return len(self.sources)

    def subset(self, indices: Iterable[int]) -> Collection:
        picks = list(indices)
        fields = self.sources, self.masks, self.names
        return Collection(*([field[index] for index in picks] for field in fields))

    def picture(self, index: int) -> Picture:
        pixels, mask, name = self.sources[index], self.masks[index], self.names[index]
        if not isinstance(pixels, np.ndarray):
            pixels, opaque = read_masked(pixels)
            mask = opaque if mask is None else mask
        if pixels.ndim not in (2, 3) or pixels.dtype.kind not in "ufb" or not pixels.size:
            raise InputError(f"{name}: not an image: {pixels.dtype} of shape {pixels.shape}")
        return Picture(pixels if pixels.ndim == 3 else pixels[..., None], mask, name)
