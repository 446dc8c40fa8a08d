"""Which samples count towards which cell, and counts to histograms."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .tiling import BLOCK, sample_positions


class Cells(NamedTuple):
    """A sample's weight in cell (i, j) is ``down[i, y] * across[j, x] * masks[image, y, x]``."""

    down: np.ndarray
    across: np.ndarray  # padded to whole blocks, as are the masks
    rows: np.ndarray  # the span in which each row of `down` is not zero
    columns: np.ndarray
    masks: np.ndarray  # one row of ones where there is no mask

    def masked(self, masks: np.ndarray | None) -> Cells:
        """These cells under masks of shape (images, rows, columns)."""
        if masks is None:
            return self
        padded = np.zeros((*masks.shape[:2], self.across.shape[1]), np.float32)
        padded[..., : masks.shape[2]] = masks
        return self._replace(masks=padded)

    def totals(self) -> np.ndarray:
        """Each cell's whole weight: images (or 1) x cells."""
        lines = np.einsum("nyx,jx->nyj", self.masks, self.across, dtype=float)
        down = self.down if lines.shape[1] > 1 else self.down.sum(1, keepdims=True, dtype=float)
        return np.einsum("iy,nyj->nij", down, lines).reshape(len(lines), -1)


def padded_width(width: int) -> int:
    return -(-width // BLOCK) * BLOCK


def weighted_cells(down: np.ndarray, across: np.ndarray) -> Cells:
    """Cells from their weights along each axis: cell rows x rows, and cell columns x columns."""
    across = np.pad(across, [(0, 0), (0, padded_width(across.shape[1]) - across.shape[1])])
    ones = np.ones((1, 1, across.shape[1]), np.float32)
    down, across = (np.ascontiguousarray(weights, np.float32) for weights in (down, across))
    return Cells(down, across, _spans(down), _spans(across), ones)


@lru_cache(256)
def grid_cells(shape: tuple[int, int], grid: tuple[int, int], stride: int, fold: int) -> Cells:
    """An even grid over an image, filtered at every ``fold``-th pixel, counted at ``stride``."""
    weights = []
    for size, n_cells in zip(shape, grid, strict=True):
        first = sample_positions(size, stride)[0]
        pixels = np.arange(first, size, fold)
        inside = pixels * n_cells // size == np.arange(n_cells)[:, None]
        weights.append(inside & ((pixels - first) % stride == 0))
    return weighted_cells(*weights)


def histograms_from(above: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Shares of each bin, from the weight above each edge: images x filters x cells x edges.

    A cell with no weight is all zeros.
    """
    totals = totals[:, None, :, None]
    histograms = np.empty((*above.shape[:-1], above.shape[-1] + 1), np.float32)
    histograms[..., :1] = totals - above[..., :1]
    histograms[..., 1:-1] = above[..., :-1] - above[..., 1:]
    histograms[..., -1] = above[..., -1]
    histograms /= np.where(totals > 0, totals, 1).astype(np.float32)
    return histograms


def _spans(weights: np.ndarray) -> np.ndarray:
    used = weights > 0
    stops = np.where(used.any(1), used.shape[1] - used[:, ::-1].argmax(1), 0)
    return np.column_stack([used.argmax(1), stops]).astype(np.int32)
