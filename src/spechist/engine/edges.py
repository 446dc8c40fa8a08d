"""Bin edges from a sample of responses."""

from __future__ import annotations

import numpy as np

#: Flat regions, straight edges and 8-bit pixels put many responses on one value, which the
#: engine's small errors must not split. Edges keep clear of such a value by this share of the
#: largest possible response, for rounding, and of the responses' spread, for the stop band.
ROUNDING_CLEARANCE, SPREAD_CLEARANCE = 2e-5, 0.007


def learn_edges(samples: np.ndarray, bins: int, ceilings: np.ndarray | float) -> np.ndarray:
    """Increasing inner edges, channels x (bins - 1), for samples of shape channels x values.

    The edges are near quantiles that lie closer together in the tails, where textures differ
    most. ``ceilings`` is the size of the largest response that each channel could give.
    """
    shares = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
    ranks = np.round(shares * (samples.shape[1] - 1)).astype(int)
    clearances = ROUNDING_CLEARANCE * ceilings + SPREAD_CLEARANCE * samples.std(1, dtype=float)
    channels = zip(np.sort(samples, axis=1), np.maximum(clearances, 1e-30), strict=True)
    return np.array([_clear_of_ties(values, values[ranks], gap) for values, gap in channels])


def _clear_of_ties(values: np.ndarray, quantiles: np.ndarray, clearance: float) -> np.ndarray:
    """Each edge gets two stretches of its own, and takes the middle of the emptier."""
    steps = 4 * clearance * np.arange(len(quantiles))
    starts = np.maximum.accumulate(quantiles - steps) + steps - clearance / 2
    counts = np.diff(np.searchsorted(values, starts[:, None] + clearance * np.array([0, 2, 4])))
    return starts + clearance * (1 + 2 * counts.argmin(1))
