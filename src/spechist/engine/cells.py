"""Which of an image's samples count, and in which cell of a grid."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from .target import LANES, padded
from .tiling import Shape, sample_positions


class CellWeights(NamedTuple):
    """A sample is in cell (i, j) where ``down[i, y] * across[j, x] * masks[image, y, x]`` is 1."""

    down: np.ndarray
    across: np.ndarray  # padded to whole vectors, as are the masks
    rows: np.ndarray  # the span in which each row of `down` is not zero
    columns: np.ndarray
    masks: np.ndarray  # one row of ones where there is no mask
    wanted: np.ndarray  # images (or 1) x vectors across x 2: the span of rows that a mask keeps

    def totals(self) -> np.ndarray:
        """How many samples each cell has: images (or 1) x cells."""
        lines = np.einsum("nyx,jx->nyj", self.masks, self.across)  # a row's count is exact
        down = self.down if lines.shape[1] > 1 else self.down.sum(1, keepdims=True, dtype=float)
        return np.einsum("iy,nyj->nij", down, lines, dtype=float).reshape(len(lines), -1)


@lru_cache(256)
def grid_cells(shape: Shape, grid: Shape, stride: int, fold: int) -> CellWeights:
    """An even grid over every ``fold``-th pixel. Those between strides are in no cell."""
    members = []
    for size, n_cells in zip(shape, grid, strict=True):
        first = sample_positions(size, stride)[0]
        pixels = np.arange(first, size, fold)
        inside = pixels * n_cells // size == np.arange(n_cells)[:, None]
        members.append((inside & ((pixels - first) % stride == 0)).astype(np.float32))
    down, across = members[0], padded(members[1])
    ones = np.ones((1, 1, across.shape[1]), np.float32)
    wanted = np.tile(np.array([0, down.shape[1]], np.int32), (1, across.shape[1] // LANES, 1))
    return CellWeights(down, across, _spans(down), _spans(across), ones, wanted)


def masked_cells(
    shape: Shape, grid: Shape, stride: int, fold: int, masks: np.ndarray | None
) -> CellWeights:
    """`grid_cells` under masks of shape images x height x width."""
    cells = grid_cells(shape, grid, stride, fold)
    if masks is None:
        return cells
    top, left = (sample_positions(size, stride)[0] for size in shape)
    masks = padded(masks[:, top::fold, left::fold])
    kept = np.einsum("nyvl->nvy", masks.reshape(*masks.shape[:2], -1, LANES))
    return cells._replace(masks=masks, wanted=_spans(kept))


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
    """Along the last axis, the start and stop of what is not zero."""
    used = members > 0
    stops = np.where(used.any(-1), used.shape[-1] - used[..., ::-1].argmax(-1), 0)
    return np.stack([used.argmax(-1), stops], -1).astype(np.int32, order="C")
