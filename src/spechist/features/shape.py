"""Where things are in the frame: rectified responses, pooled over grids of cells."""

from __future__ import annotations

import numpy as np

from ..engine import resample
from ..engine.kernels.channel_table import FIRST_WAVELET, N_SCALES
from ..engine.loader import Kernel
from .texture import Groups, even_weights
from .wavelets import BANKS, FLOOR

#: Every image is brought to this square, and to half and twice it, so that cells correspond.
SIDE = 32
#: Rows and columns of cells. Wide cells forgive a turn of the head.
COARSE, MEDIUM, WIDE, FINE = (4, 4), (6, 6), (6, 2), (16, 16)

_divide_by_energy = Kernel("channels.divide_by_energy")


def shape_groups(grey: np.ndarray, white: float) -> Groups:
    """Groups of features, each images x channels x rows x columns of cells."""
    large = resample(grey, (2 * SIDE, 2 * SIDE))
    frame = resample(large, (SIDE, SIDE))
    planes = BANKS[1].planes(frame)
    coarse, medium = (_parts(planes, cells)[:, :, FIRST_WAVELET:] for cells in (COARSE, MEDIUM))
    typical = 2 * medium.mean((1, 2, 3, 4), keepdims=True) + np.float32(FLOOR * white)
    edges = _relative(planes, white)
    small = _relative(BANKS[1].planes(resample(frame, (SIDE // 2, SIDE // 2))), white)
    return {
        "coarse contrasts": _rooted(coarse / typical),
        "medium contrasts": _rooted(medium / typical),
        "edges": _rectified(edges[:, 1], COARSE),
        "broad edges": _rectified(small[:, 0], COARSE),
        "edges by row": _rectified(edges, WIDE),
        "fine edges by row": _rectified(_relative(BANKS[2].planes(large), white)[:, 1], WIDE),
    }


def phase_groups(grey: np.ndarray, white: float) -> Groups:
    """Which way each fine edge falls, nearly pixel by pixel."""
    planes = BANKS[1].planes(resample(grey, (SIDE, SIDE)))
    return {"phases": resample(_relative(planes, white)[:, 0], FINE)}


def _relative(planes: np.ndarray, white: float) -> np.ndarray:
    """Divide by local energy, which takes out the light: images x scales x parts x pixels."""
    flat = planes.reshape(*planes.shape[:2], -1)
    _divide_by_energy(flat, even_weights(planes.shape[2:], 1), np.array([FLOOR * white], "f4"))
    return planes[:, FIRST_WAVELET:].reshape(len(planes), N_SCALES, -1, *planes.shape[2:])


def _rectified(planes: np.ndarray, cells: tuple[int, int]) -> np.ndarray:
    return _rooted(_parts(np.ascontiguousarray(planes), cells))


def _parts(planes: np.ndarray, cells: tuple[int, int]) -> np.ndarray:
    """The mean positive and negative part in each cell: a histogram of two soft bins."""
    positive = resample(planes, cells, floor=0)
    return np.stack([positive, positive - resample(planes, cells)], axis=1)


def _rooted(parts: np.ndarray) -> np.ndarray:
    """With the negative parts as further channels."""
    return np.sqrt(parts.reshape(len(parts), -1, *parts.shape[3:]) + 1e-4)
