"""The annealed Gibbs sampler of thesis 1.2.2.

The energy of an image is the sum over filters of the distance between its histogram and the
example's. Each pixel in turn is drawn with probability proportional to exp(-energy / temperature).
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from ..engine.loader import Kernel
from .ensemble import Canvas, Ensemble

DISTANCES = ("chi2", "kl", "l1")  # in the order of `kernels.gibbs`
#: The share of the first temperature that is left at each sweep, numbered from 0.
SCHEDULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "geometric": lambda sweep: 0.05 ** (sweep / len(sweep)),
    "linear": lambda sweep: 1 - (sweep + 1) / len(sweep),
    "logarithmic": lambda sweep: 1 / np.log2(sweep + 2),
}
#: A pixel takes one of this many values, evenly spaced over the example's range.
LEVELS = 32

_sample_column = Kernel("gibbs.sample_column")


class Energy(NamedTuple):
    """What does not change while sampling."""

    kernels: np.ndarray  # filters x rows x columns, each from the top left corner
    reaches: np.ndarray  # filters x 2
    bounds: np.ndarray  # filters x (bins + 1): the edges, between infinities
    wanted: np.ndarray  # filters x bins: the example's counts, at the new image's size
    distance: int
    spacing: float  # between neighbouring levels


class State(NamedTuple):
    """The image, and what follows from it."""

    levels: np.ndarray  # height x width
    responses: np.ndarray  # filters x height x width
    bins: np.ndarray  # the bin of each response
    counts: np.ndarray  # filters x bins


class Scratch(NamedTuple):
    """Each filter's responses within reach of one column, packed row after row."""

    responses: np.ndarray
    bins: np.ndarray
    floors: np.ndarray  # of each response's bin
    ceilings: np.ndarray
    taps: np.ndarray  # how much each response moves as the pixel rises by one level
    movers: np.ndarray  # the responses that some level would put in another bin
    flags: np.ndarray
    folded: np.ndarray  # each kernel, with what its mirror images add for this column
    spans: np.ndarray  # filters x (the packed rows' width, first and last tap, number of movers)
    changes: np.ndarray  # bins x (levels + 1): what a count gains from one level to the next
    energies: np.ndarray  # of each level


class Sampler:
    """An image whose responses and histograms follow it as its pixels change."""

    def __init__(self, ensemble: Ensemble, canvas: Canvas, distance: str) -> None:
        colours, kernels = ensemble.example.colours, ensemble.example.kernels
        self.canvas, self.lowest = canvas, colours.min()
        edges, wanted = ensemble.edges[0], ensemble.histograms[0] * canvas.free.size
        self.energy = Energy(
            _stacked(kernels),
            np.array([kernel.shape for kernel in kernels]) // 2,
            np.pad(edges, [(0, 0), (1, 1)], constant_values=(-np.inf, np.inf)),
            wanted,
            DISTANCES.index(distance),
            float(np.ptp(colours)) / (LEVELS - 1),
        )
        self.levels = np.rint((canvas.pixels[0] - self.lowest) / self.energy.spacing)
        self.levels = self.levels.clip(0, LEVELS - 1).astype(np.int32)
        responses = ensemble.bank.responses(self.image)[0].copy()
        pairs = zip(edges, responses, strict=True)
        bins = np.array([np.searchsorted(*pair) for pair in pairs], np.uint8)
        n_bins = wanted.shape[1]
        counts = np.array([np.bincount(own.ravel(), minlength=n_bins) for own in bins], np.int32)
        self.state = State(self.levels, responses, bins, counts)
        self.scratch = _scratch(self.energy, canvas.free.shape)

    @property
    def image(self) -> np.ndarray:
        drawn = self.lowest + self.energy.spacing * self.levels.astype(np.float32)
        return np.where(self.canvas.free, drawn, self.canvas.pixels)

    def sweep(self, temperature: float, rng: np.random.Generator) -> None:
        """Draw each free pixel once. Energy and temperature are in counts, not shares."""
        for x in rng.permutation(np.flatnonzero(self.canvas.free.any(0))):
            rows = rng.permutation(np.flatnonzero(self.canvas.free[:, x]))
            # The level of least energy, less Gumbel noise, is a draw from the Gibbs distribution.
            noise = temperature * rng.gumbel(size=(len(rows), LEVELS))
            _sample_column(self.energy, self.state, self.scratch, x, rows, noise)


def _stacked(kernels: Sequence[np.ndarray]) -> np.ndarray:
    stack = np.zeros((len(kernels), *np.max([kernel.shape for kernel in kernels], 0)), np.float32)
    for plane, kernel in zip(stack, kernels, strict=True):
        plane[: kernel.shape[0], : kernel.shape[1]] = kernel
    return stack


def _scratch(energy: Energy, shape: tuple[int, ...]) -> Scratch:
    n_filters, kernel_height, kernel_width = energy.kernels.shape
    width = min(kernel_width, shape[1])
    packed = n_filters, shape[0] * width + 1
    return Scratch(
        responses=np.zeros(packed, np.float32),
        bins=np.zeros(packed, np.uint8),
        floors=np.zeros(packed, np.float32),
        ceilings=np.zeros(packed, np.float32),
        taps=np.zeros(packed, np.float32),
        movers=np.zeros(packed, np.uint32),
        flags=np.zeros(packed, np.uint8),
        folded=np.zeros((n_filters, kernel_height * width), np.float32),
        spans=np.zeros((n_filters, 4), np.int64),
        changes=np.zeros((energy.wanted.shape[1], LEVELS + 1), np.float32),
        energies=np.zeros(LEVELS, np.float32),
    )
