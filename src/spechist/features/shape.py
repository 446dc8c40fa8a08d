"""Where things are in the frame: rectified responses, pooled over grids of cells."""

from dataclasses import dataclass

import numpy as np

from ..base.records import check_settings
from ..engine import resample
from ..engine.channel_table import FIRST_WAVELET
from ..engine.channels import divide_by_energy
from .texture import Groups, Wavelets, wavelet_bank

type Cells = tuple[int, int]


@dataclass(frozen=True)
class Layout:
    TAG = "layout"

    #: Every image is brought to this square, and to half and twice it, so that cells correspond.
    side: int = 32
    #: Rows and columns of cells. Wide cells forgive a turn of the head.
    coarse: Cells = (4, 4)
    medium: Cells = (6, 6)
    wide: Cells = (6, 2)
    fine: Cells = (16, 16)

    def __post_init__(self) -> None:
        check_settings(self, 256)

    def shape_groups(self, grey: np.ndarray, wavelets: Wavelets, white: float) -> Groups:
        """Groups of features, each images x channels x rows x columns of cells."""
        bank, floor = wavelet_bank(wavelets), wavelets.floor * white
        large = resample(grey, (2 * self.side, 2 * self.side))
        frame = resample(large, (self.side, self.side))
        planes = bank.responses(frame)
        coarse, medium = (
            _parts(planes, n)[:, :, FIRST_WAVELET:] for n in (self.coarse, self.medium)
        )
        typical = 2 * medium.mean((1, 2, 3, 4), keepdims=True) + np.float32(floor)
        edges = divide_by_energy(planes, floor)  # which takes out the light
        broad = divide_by_energy(
            bank.responses(resample(frame, (self.side // 2, self.side // 2))), floor
        )
        fine = divide_by_energy(wavelet_bank(wavelets, 2).responses(large), floor)
        return {
            "coarse contrasts": _rooted(coarse / typical),
            "medium contrasts": _rooted(medium / typical),
            "edges": _rectified(edges[:, 1], self.coarse),
            "broad edges": _rectified(broad[:, 0], self.coarse),
            "edges by row": _rectified(edges, self.wide),
            "fine edges by row": _rectified(fine[:, 1], self.wide),
        }

    def phase_groups(self, grey: np.ndarray, wavelets: Wavelets, white: float) -> Groups:
        """Which way each fine edge falls, nearly pixel by pixel."""
        planes = wavelet_bank(wavelets).responses(resample(grey, (self.side, self.side)))
        return {
            "phases": resample(divide_by_energy(planes, wavelets.floor * white)[:, 0], self.fine)
        }


def _rectified(planes: np.ndarray, cells: Cells) -> np.ndarray:
    return _rooted(_parts(np.ascontiguousarray(planes), cells))


def _parts(planes: np.ndarray, cells: Cells) -> np.ndarray:
    """The mean positive and negative part in each cell: a histogram of two soft bins."""
    positive = resample(planes, cells, floor=0)
    return np.stack([positive, positive - resample(planes, cells)], axis=1)


def _rooted(parts: np.ndarray) -> np.ndarray:
    """With the negative parts as further channels."""
    return np.sqrt(parts.reshape(len(parts), -1, *parts.shape[3:]) + 1e-4)
