"""Streams a collection through a function, a few images at a time."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..threads import spread, thread_count
from .collection import Collection, Picture

if TYPE_CHECKING:
    from .domain import Domain

#: A batch's responses should stay in the processor's cache.
BATCH_PIXELS = 1 << 16
#: Images in one thread's turn.
CHUNK = 64
LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Batch(NamedTuple):
    """Images of one size, with white at 1. Masked pixels hold the mean of the others."""

    pixels: np.ndarray  # float32: images x bands x height x width
    masks: np.ndarray | None  # bool: images x height x width


@dataclass(frozen=True)
class Workers:
    """Who does the work, and who hears of it."""

    n_jobs: int | None = None
    progress: Callable[[int], None] | None = None  # told how many more images are done

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs)


def map_batches(
    function: Callable[[Batch, int], Sequence[Any] | np.ndarray],
    images: Collection,
    domain: Domain,
    workers: Workers,
) -> list[Any]:
    """Each image's result, in order, from ``function(batch, threads)``: one result an image."""
    threads = workers.threads
    size = max(1, min(CHUNK, math.ceil(len(images) / (4 * threads))))
    chunks = [range(i, min(i + size, len(images))) for i in range(0, len(images), size)]
    inner = max(1, threads // max(1, len(chunks)))  # a lone image gets all the threads
    results: list[Any] = [None] * len(images)

    def flush(waiting: dict[Any, dict[int, Picture]]) -> None:
        for alike in waiting.values():
            rows = function(stack(list(alike.values()), domain.bands), inner)
            for index, row in zip(alike, rows, strict=True):
                results[index] = row
            if workers.progress:
                workers.progress(len(alike))
        waiting.clear()

    def work(chunk: range) -> None:
        waiting: dict[Any, dict[int, Picture]] = defaultdict(dict)
        held = 0
        for index in chunk:
            picture = images.picture(index)
            waiting[picture.pixels.shape, picture.pixels.dtype][index] = picture
            held += picture.pixels.shape[0] * picture.pixels.shape[1]
            if held >= BATCH_PIXELS:
                flush(waiting)
                held = 0
        flush(waiting)

    spread(work, chunks, threads)
    return results


def stack(pictures: Sequence[Picture], bands: int) -> Batch:
    """Pictures of one shape and type as a batch with the given number of bands."""
    stored = np.array([picture.pixels for picture in pictures]).transpose(0, 3, 1, 2)
    white = np.iinfo(stored.dtype).max if stored.dtype.kind == "u" else 1
    pixels = np.divide(stored, white, dtype=np.float32, order="C")
    if pixels.shape[1] != bands:
        pixels = luminance(pixels)[:, None].repeat(bands, 1)
    if all(picture.mask is None for picture in pictures):
        return Batch(pixels, None)
    masks = np.ones((len(pixels), *pixels.shape[2:]), bool)
    for image, mask, picture in zip(pixels, masks, pictures, strict=True):
        if picture.mask is not None:
            mask[:] = picture.mask
            image[:, ~mask] = image[:, mask].mean(1, keepdims=True)
    return Batch(pixels, masks)


def luminance(pixels: np.ndarray) -> np.ndarray:
    """Images x bands x height x width to one grey band; other than three bands weigh alike."""
    if pixels.shape[1] == 1:
        return pixels[:, 0]
    weights = LUMA if pixels.shape[1] == 3 else np.full(pixels.shape[1], 1 / pixels.shape[1], "f4")
    return np.einsum("nbyx,b->nyx", pixels, weights)
