"""Which samples count towards which cell, and counts to histograms."""

from __future__ import annotations

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .target import padded
from .tiling import Shape, fold_of, sample_positions


class Cells(NamedTuple):
    """A sample is in cell (i, j) where ``down[i, y] * across[j, x] * masks[image, y, x]`` is 1."""

    down: np.ndarray
    across: np.ndarray  # padded to whole vectors, as are the masks
    rows: np.ndarray  # the span in which each row of `down` is not zero
    columns: np.ndarray
    masks: np.ndarray  # one row of ones where there is no mask

    def totals(self) -> np.ndarray:
        """How many samples each cell has: images (or 1) x cells."""
        lines = np.einsum("nyx,jx->nyj", self.masks, self.across, dtype=float)
        down = self.down if lines.shape[1] > 1 else self.down.sum(1, keepdims=True, dtype=float)
        return np.einsum("iy,nyj->nij", down, lines).reshape(len(lines), -1)


@lru_cache(256)
def grid_cells(shape: Shape, grid: Shape, stride: int) -> Cells:
    """An even grid over the kernels' samples. Those between strides are in no cell."""
    members = []
    for size, n_cells in zip(shape, grid, strict=True):
        first = sample_positions(size, stride)[0]
        pixels = np.arange(first, size, fold_of(stride))
        inside = pixels * n_cells // size == np.arange(n_cells)[:, None]
        members.append((inside & ((pixels - first) % stride == 0)).astype(np.float32))
    down, across = members[0], padded(members[1])
    ones = np.ones((1, 1, across.shape[1]), np.float32)
    return Cells(down, across, _spans(down), _spans(across), ones)


def masked_cells(shape: Shape, grid: Shape, stride: int, masks: np.ndarray | None) -> Cells:
    """`grid_cells` under masks of shape images x height x width."""
    cells, fold = grid_cells(shape, grid, stride), fold_of(stride)
    if masks is None:
        return cells
    top, left = (sample_positions(size, stride)[0] for size in shape)
    return cells._replace(masks=padded(masks[:, top::fold, left::fold]))


def histograms_from(above: np.ndarray, totals: np.ndarray) -> np.ndarray:
    """Shares of each bin, from the counts above each edge (last axis) and each cell's whole count.

    An empty cell is all zeros.
    """
    totals = totals[..., None]
    histograms = np.empty((*above.shape[:-1], above.shape[-1] + 1), np.float32)
    histograms[..., :1] = totals - above[..., :1]
    histograms[..., 1:-1] = above[..., :-1] - above[..., 1:]
    histograms[..., -1] = above[..., -1]
    histograms /= np.maximum(totals, 1).astype(np.float32)
    return histograms


def _spans(members: np.ndarray) -> np.ndarray:
    used = members > 0
    stops = np.where(used.any(1), used.shape[1] - used[:, ::-1].argmax(1), 0)
    return np.column_stack([used.argmax(1), stops]).astype(np.int32)
