"""The images that share an example's spectral histogram, and how far another is from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine import Bank, learn_edges
from ..images.threads import chunks

#: A channel's responses to one filter are kept as at most this many quantiles.
QUANTILES = 1 << 14
#: Filters are applied a few at a time, so that this many responses are held at once.
HELD_RESPONSES = 1 << 20


class Canvas(NamedTuple):
    """Where a new image takes shape."""

    pixels: np.ndarray  # bands x height x width: noise where it is free, surroundings elsewhere
    free: np.ndarray  # height x width
    tileable: bool  # whether filters wrap round at the border, or see it mirrored


@dataclass(frozen=True, eq=False)
class Exemplar:
    """The observed image, and the filters through which it is seen."""

    pixels: np.ndarray  # bands x height x width
    mask: np.ndarray  # height x width: True where a pixel counts
    kernels: Sequence[np.ndarray]
    threads: int

    @cached_property
    def colours(self) -> np.ndarray:
        """Bands x the pixels that count."""
        return self.pixels[:, self.mask]

    @cached_property
    def limits(self) -> tuple[np.ndarray, np.ndarray]:
        """Each band's least and greatest value, shaped for `numpy.clip` on an image."""
        return self.colours.min(1)[:, None, None], self.colours.max(1)[:, None, None]

    def quantiles(self, planes: np.ndarray) -> np.ndarray:
        """Planes x filters x sorted responses, of planes derived from the example's bands."""
        n_pixels = self.colours.shape[1]
        ranks = even_ranks(n_pixels, min(n_pixels, QUANTILES))
        step, found = max(1, HELD_RESPONSES // planes.size), []
        for kernels in chunks(self.kernels, step):
            responses = Bank(kernels).responses(planes, self.threads)
            found.append(np.sort(responses[..., self.mask])[..., ranks])
        return np.concatenate(found, 1)


class Ensemble:
    """The example's bin edges and histograms, each bands x filters x edges or bins."""

    def __init__(self, example: Exemplar, bins: int) -> None:
        self.example, self.bank = example, Bank(example.kernels)
        sizes = np.array([np.abs(kernel).sum() for kernel in example.kernels])
        ceilings = np.abs(example.colours).max() * sizes
        samples = example.quantiles(example.pixels)
        self.edges = np.array([learn_edges(own, bins, ceilings) for own in samples], np.float32)
        self.histograms = self._histograms(example.pixels, example.mask[None])

    def distance(self, pixels: np.ndarray, tileable: bool) -> float:
        """The L1 distance between histograms, as a mean over bands and filters."""
        masks = None
        if tileable:
            masks = np.pad(np.ones(pixels.shape[1:], bool), margins(self.bank.kernels))[None]
            pixels = np.pad(pixels, [(0, 0), *margins(self.bank.kernels)], "wrap")
        return float(np.abs(self._histograms(pixels, masks) - self.histograms).sum(2).mean())

    def _histograms(self, pixels: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        return np.array(
            [
                self.bank.histograms(band[None], edges, (1, 1), masks, self.example.threads)[
                    0, :, 0
                ]
                for band, edges in zip(pixels, self.edges, strict=True)
            ]
        )


def even_ranks(n_values: int, n_picks: int) -> np.ndarray:
    """Which of some sorted values stand in the middle of each of ``n_picks`` equal shares."""
    return (2 * np.arange(n_picks) + 1) * n_values // (2 * n_picks)


def margins(kernels: Sequence[np.ndarray]) -> list[tuple[int, int]]:
    """How far the kernels reach past each side of an image, as `numpy.pad` takes it."""
    return [(side // 2, side // 2) for side in np.max([k.shape for k in kernels], 0).tolist()]
