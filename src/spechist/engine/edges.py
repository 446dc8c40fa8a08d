"""Bin edges from a sample of responses."""

from __future__ import annotations

import numpy as np

#: Edges stand this far, as a share of the largest possible response, above their quantiles. Flat
#: regions and 8-bit pixels put many responses on one value, and rounding must not split them.
CLEARANCE = 2e-5


def learn_edges(samples: np.ndarray, bins: int, ceilings: np.ndarray | float) -> np.ndarray:
    """Increasing inner edges, channels x (bins - 1), for samples of shape channels x values.

    The edges are quantiles that lie closer together in the tails, where textures differ most.
    ``ceilings`` is the size of the largest response that each channel could give.
    """
    shares = (1 - np.cos(np.pi * np.arange(1, bins) / bins)) / 2
    ranks = np.round(shares * (samples.shape[1] - 1)).astype(int)
    quantiles = np.sort(samples, axis=1)[:, ranks].astype(float)
    gaps = CLEARANCE * np.maximum(np.reshape(ceilings, (-1, 1)), 1e-30) * np.arange(1, bins)
    return np.maximum.accumulate(quantiles - gaps, axis=1) + gaps + gaps[:, :1]
