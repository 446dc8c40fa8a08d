"""Grids of cells: the strongest responses in each, and each one's best match nearby."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..images.threads import spread
from .bank import Bank
from .loader import Kernel
from .target import padded, padded_width

#: Rows whose responses exist at once.
STRIP = 256
_cell_peaks, _nearest_nearby = Kernel("matching.cell_peaks"), Kernel("matching.nearest_nearby")


class PeakJob(NamedTuple):
    bank: Bank
    planes: np.ndarray  # planes x height x width
    octaves: int  # a cell's side is 2 to this power


def cell_peaks(jobs: Sequence[PeakJob], threads: int = 1) -> list[np.ndarray]:
    """For each job, the largest positive and negative response in each cell.

    That is planes x 2 x filters x rows x columns, and never below 0. Time grows with the pixels,
    and the memory for responses with the width alone.

    Examples
    --------
    >>> [peaks] = cell_peaks([PeakJob(Bank([np.ones((1, 1))]), np.array([[[1, -2, 3]]]), 1)])
    >>> peaks.round(3).ravel()
    array([1., 3., 2., 0.], dtype=float32)
    """
    tops = [range(0, job.planes.shape[1], STRIP) for job in jobs]
    strips = [(job, top) for job, own in zip(jobs, tops, strict=True) for top in own]
    found = iter(spread(lambda strip: _strip_peaks(*strip), strips, threads))
    return [np.concatenate([next(found) for _ in own], axis=3) for own in tops]


def _strip_peaks(job: PeakJob, top: int) -> np.ndarray:
    (count, height, width), side = job.planes.shape, 1 << job.octaves
    reach, columns = max(map(len, job.bank.kernels)) // 2, -(-width // side)
    first, rows = max(top - reach, 0), min(STRIP, height - top)
    responses = job.bank.padded_responses(job.planes[:, first : top + rows + reach])
    out = np.empty((count, 2, responses.shape[1], -(-rows // side), columns), np.float32)
    lines = np.empty((3, side * columns), np.float32)
    for own, peaks in zip(responses, out, strict=True):
        _cell_peaks(own, top - first, width, job.octaves, lines, peaks)
    return out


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
