"""Statistics of colours, and of quadrature responses in the order of `channel_table`."""

from functools import lru_cache

import numpy as np

from . import channel_table as table
from .bank import Bank
from .channel_table import N_SCALES
from .loader import Kernel
from .target import LANES, aligned, padded
from .tiling import sample_positions

#: Pixels whose channels exist at once. A power of two would crowd them into a few cache sets.
RUN = 33 * LANES
_texture_sums = Kernel("channels.texture_sums")
_SCRATCH = (3 + N_SCALES, LANES), (table.MAGNITUDES.stop, RUN), (table.N_SUMS, LANES)
_divide_by_energy = Kernel("channels.divide_by_energy")
_joint_histograms = Kernel("channels.joint_histograms")


def channel_means(
    bank: Bank, pixels: np.ndarray, kept: np.ndarray | None, floor: float
) -> np.ndarray:
    """Images x `channel_table.SUMS`, as means over the bank's samples that are ``kept``.

    A ramp is the mean of max(channel - knot, 0).
    """
    planes = bank.padded_responses(pixels)
    if kept is None:
        weights = _even_weights(
            *(len(sample_positions(n, bank.strides[0])) for n in pixels.shape[1:])
        )
    else:
        weights = padded(kept / kept.sum((1, 2), keepdims=True)).reshape(len(kept), -1)
    sums, scratch = np.zeros((len(pixels), table.N_SUMS)), tuple(map(aligned, _SCRATCH))
    _texture_sums(
        planes.reshape(*planes.shape[:2], -1), weights, np.array([floor], "f4"), scratch, sums
    )
    counted = np.count_nonzero(weights, axis=1)[:, None]  # other samples were summed as 0
    knots, others = np.tile(table.KNOTS, len(table.COUNTED)), weights.shape[1] - counted
    sums[:, table.SUMS["ramps"]] -= others * np.maximum(knots, 0) + counted * knots
    sums[:, table.SUMS["energies"].stop :] /= counted
    return sums


def divide_by_energy(responses: np.ndarray, floor: float) -> np.ndarray:
    """Images x scales x parts x rows x columns, over local energy. Overwrites ``responses``."""
    count, _, height, width = responses.shape
    planes = padded(responses)
    flat = planes.reshape(*planes.shape[:2], -1)
    _divide_by_energy(flat, _even_weights(height, width), np.array([floor], "f4"))
    return planes[:, table.FIRST_WAVELET :, :, :width].reshape(count, N_SCALES, -1, height, width)


def joint_histograms(places: np.ndarray, bins: tuple[int, int, int]) -> np.ndarray:
    """Soft counts, images x bins, of images x up to 3 coordinates between 0 and 1 x points."""
    scaled = np.ascontiguousarray(places * (np.array(bins, np.float32)[:, None] - 1))
    counts = np.zeros((len(places), *np.add(bins, 1)))
    _joint_histograms(scaled, counts)
    return counts[:, :-1, :-1, :-1].reshape(len(places), -1)


@lru_cache(256)
def _even_weights(height: int, width: int) -> np.ndarray:
    return padded(np.full((height, width), 1 / (height * width))).reshape(1, -1)
