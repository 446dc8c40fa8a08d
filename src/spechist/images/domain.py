"""What kind of images a model was trained on, so that other kinds are converted or refused."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from .batches import Workers, stack
from .collection import Collection


@dataclass(frozen=True)
class Domain:
    """The training images' number of bands, largest absolute value and median size."""

    bands: int
    peak: float
    shape: tuple[int, int]

    def __post_init__(self) -> None:
        if self.bands < 1 or min(self.shape) < 1:
            raise InputError(f"impossible training images: {self}")


@dataclass(frozen=True)
class Survey:
    """What one pass over the training images finds."""

    domain: Domain
    digests: np.ndarray  # uint64 an image: equal for equal pixels, whatever the name or order

    def sample(self, count: int) -> np.ndarray:
        """The indices of some distinct images, chosen by their content alone."""
        return np.unique(self.digests, return_index=True)[1][:count]


def survey(images: Collection, workers: Workers) -> Survey:
    """Read every image once, before any long work."""
    import hashlib

    if not len(images):
        raise InputError("no images")
    shapes, peaks, digests = [], [], []
    for index in range(len(images)):
        picture = images.picture(index)
        pixels = stack([picture], picture.pixels.shape[2]).pixels
        shapes.append(picture.pixels.shape)
        peaks.append(np.abs(pixels).max())
        digests.append(hashlib.sha256(pixels.data).digest()[:8])
    height, width, _ = np.median(shapes, 0).astype(int).tolist()
    domain = Domain(max(shape[2] for shape in shapes), float(max(peaks)), (height, width))
    return Survey(domain, np.frombuffer(b"".join(digests), "<u8"))
