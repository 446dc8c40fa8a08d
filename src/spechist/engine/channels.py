"""Statistics of colours, and of quadrature responses in the order of `channel_table`."""

from functools import lru_cache

import numpy as np

from . import channel_table as table
from .bank import Bank
from .channel_table import N_SCALES
from .loader import Kernel, Scratch
from .target import LANES, padded
from .tiling import sample_positions

#: Pixels whose channels exist at once. A power of two would crowd them into a few cache sets.
RUN = 33 * LANES
_texture_sums = Kernel("channels.texture_sums")
_SCRATCH = Scratch((3 + N_SCALES, LANES), (table.MAGNITUDES.stop, RUN), (table.N_SUMS, LANES))
_KNOTS = np.tile(table.KNOTS, len(table.COUNTED))
_divide_by_energy = Kernel("channels.divide_by_energy")
_joint_histograms = Kernel("channels.joint_histograms")


def channel_means(
    bank: Bank, pixels: np.ndarray, kept: np.ndarray | None, floor: float
) -> np.ndarray:
    """Images x `channel_table.SUMS`, as means over the bank's samples that are ``kept``.

    A ramp is the mean of max(channel - knot, 0).
    """
    planes = bank.padded_responses(pixels)
    flat, sums = planes.reshape(*planes.shape[:2], -1), np.zeros((len(pixels), table.N_SUMS))
    counted: int | np.ndarray
    if kept is None:
        height, width = (len(sample_positions(n, bank.strides[0])) for n in pixels.shape[1:])
        weights, counted = _even_weights(height, width), height * width
    else:
        counted = kept.sum((1, 2))[:, None]
        weights = padded(kept / np.expand_dims(counted, 2)).reshape(len(kept), -1)
    _texture_sums(flat, weights, np.array([floor], "f4"), _SCRATCH, sums)
    others = weights.shape[1] - counted  # which were summed as 0
    sums[:, table.SUMS["ramps"]] -= others * np.maximum(_KNOTS, 0) + counted * _KNOTS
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
    counts = np.zeros((len(places), *(count + 1 for count in bins)))
    _joint_histograms(scaled, counts)
    return counts[:, :-1, :-1, :-1].reshape(len(places), -1)


@lru_cache(256)
def _even_weights(height: int, width: int) -> np.ndarray:
    return padded(np.full((height, width), 1 / (height * width))).reshape(1, -1)
