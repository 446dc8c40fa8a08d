"""The annealed Gibbs sampler of thesis 1.2.2.

The energy of an image is the sum over filters of the distance between its histogram and the
example's. Each pixel in turn is drawn with probability proportional to exp(-energy / temperature).
"""

from collections.abc import Callable, Sequence

import numpy as np

from ..engine.gibbs import DISTANCES, LEVELS, Energy, State, column_sampler
from .ensemble import Canvas, Ensemble

#: The share of the first temperature that is left at each sweep, numbered from 0.
SCHEDULES: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "geometric": lambda sweep: 0.05 ** (sweep / len(sweep)),
    "linear": lambda sweep: 1 - (sweep + 1) / len(sweep),
    "logarithmic": lambda sweep: 1 / np.log2(sweep + 2),
}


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
        self._sample_column = column_sampler(self.energy, self.state)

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
            self._sample_column(x, rows, noise)


def _stacked(kernels: Sequence[np.ndarray]) -> np.ndarray:
    stack = np.zeros((len(kernels), *np.max([kernel.shape for kernel in kernels], 0)), np.float32)
    for plane, kernel in zip(stack, kernels, strict=True):
        plane[: kernel.shape[0], : kernel.shape[1]] = kernel
    return stack
