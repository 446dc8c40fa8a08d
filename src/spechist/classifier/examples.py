"""What a classifier keeps of its training images, so that it can learn again without them."""

from dataclasses import dataclass

import numpy as np

from ..errors import InputError
from ..features.views import Kinds


@dataclass(frozen=True, eq=False)
class Examples:
    """The training images, in an order that depends only on their content and labels.

    The order takes one image from each class in turn, so every prefix is a balanced sample.
    """

    TAG = "examples"

    names: np.ndarray
    digests: np.ndarray
    codes: np.ndarray
    #: Images x side x side x bands, uint8. The side is 0 unless the user asked for them.
    thumbnails: np.ndarray

    def __post_init__(self) -> None:
        sizes = {self.names.shape, self.digests.shape, self.codes.shape, self.thumbnails.shape[:-3]}
        if len(sizes) != 1 or self.codes.ndim != 1 or self.codes.dtype.kind != "i":
            raise InputError(f"the examples' names, digests, codes and pictures differ: {sizes}")

    def __len__(self) -> int:
        return len(self.codes)


@dataclass(frozen=True, eq=False)
class MemoryBank:
    """Every family's features, whole. Kept while there are few enough images."""

    TAG = "memory"

    features: tuple[np.ndarray, ...]  # for each family, float16: examples x features
    movements: tuple[np.ndarray, ...]  # for each family, float16: sources x views x features
    sources: np.ndarray  # the examples that views were made of
    views: Kinds

    def __post_init__(self) -> None:
        for features, movements in zip(self.features, self.movements, strict=True):
            expected = self.sources.shape + features.shape[1:]
            if features.ndim != 2 or movements.ndim != 3 or movements.shape[::2] != expected:
                raise InputError(f"features {features.shape} do not fit views {movements.shape}")


def ranks_in_class(codes: np.ndarray) -> np.ndarray:
    """How many of its class come before each image."""
    order = np.argsort(codes, kind="stable")
    ranks = np.empty(len(codes), int)
    ranks[order] = np.arange(len(codes)) - np.searchsorted(codes[order], codes[order])
    return ranks


def arrange(names: np.ndarray, digests: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The order of `Examples`, with each distinct image once."""
    order = np.lexsort((names, digests))
    repeats = digests[order[1:]] == digests[order[:-1]]
    clashes = [
        f"{names[a]} ({labels[a]}) and {names[b]} ({labels[b]})"
        for a, b in zip(order[:-1][repeats], order[1:][repeats], strict=True)
        if labels[a] != labels[b]
    ]
    if clashes:
        raise InputError(f"identical images have different labels: {'; '.join(clashes)}")
    order = order[np.append(True, ~repeats)]
    codes = np.unique(labels[order], return_inverse=True)[1]
    return order[np.argsort(ranks_in_class(codes), kind="stable")]
