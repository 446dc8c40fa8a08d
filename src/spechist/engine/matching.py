"""Grids of cells: the strongest responses in each, and each one's best match nearby."""

from __future__ import annotations

import numpy as np

from ..images.threads import spread
from .bank import Bank
from .loader import Kernel
from .target import padded, padded_width

#: Rows whose responses exist at once.
STRIP = 256
_cell_peaks, _nearest_nearby = Kernel("matching.cell_peaks"), Kernel("matching.nearest_nearby")


def cell_peaks(bank: Bank, plane: np.ndarray, octaves: int, threads: int = 1) -> np.ndarray:
    """The largest positive and negative response in cells of ``2 ** octaves`` pixels a side.

    The result is 2 x filters x rows x columns, and never below 0. Time grows with the pixels,
    and the memory for responses with the width alone.

    Examples
    --------
    >>> cell_peaks(Bank([np.ones((1, 1))]), np.array([[1, -2, 3]]), 1).round(3).ravel()
    array([1., 3., 2., 0.], dtype=float32)
    """
    (height, width), side = plane.shape, 1 << octaves
    reach, columns = max(len(kernel) for kernel in bank.kernels) // 2, -(-width // side)

    def strip(top: int) -> np.ndarray:
        first, rows = max(top - reach, 0), min(STRIP, height - top)
        responses = bank.padded_responses(plane[None, first : top + rows + reach])[0]
        out = np.empty((2, len(responses), -(-rows // side), columns), np.float32)
        lines = np.empty((3, side * columns), np.float32)
        _cell_peaks(responses, top - first, width, octaves, lines, out)
        return out

    strips = spread(strip, range(0, height, STRIP), threads)
    return strips[0] if len(strips) == 1 else np.concatenate(strips, axis=2)


class Grids:
    """Grids of features of one shape, references x channels x rows x columns, to be searched."""

    def __init__(self, references: np.ndarray) -> None:
        self.shape, width = references.shape[1:], references.shape[3]
        rim = [(0, 0), (1, 1), (0, 0), (1, 1 + padded_width(width) - width)]
        self._rimmed = np.ascontiguousarray(np.pad(references.swapaxes(1, 2), rim, "edge"), "f4")

    def distances(self, query: np.ndarray) -> np.ndarray:
        """References x rows x columns: the least squared distance within one cell of each place."""
        if query.shape != self.shape:
            raise ValueError(f"a grid of {query.shape} cannot be matched with {self.shape}")
        query = padded(query)
        out = np.empty((len(self._rimmed), *query.shape[1:]), np.float32)
        _nearest_nearby(query, self._rimmed, out)
        return out[..., : self.shape[2]]
