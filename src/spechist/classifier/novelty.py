"""How strange an image looks, as the share of known images that look less so."""

from __future__ import annotations

import numpy as np

#: How much a doubtful vote adds to strangeness, beside the logarithm of the squared distance.
DOUBT = 6.0
#: A few known images may happen to agree. Their spread is at least this, over their number.
LEAST_SPREAD = 2.0
#: A model keeps at most this many quantiles of known images' strangeness.
QUANTILES = 512


def strangeness(nearest: np.ndarray, scores: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """From each cue's squared distance to the nearest example, and its scores for the classes."""
    shares = weights / weights.sum()
    return shares @ np.log(nearest + 1e-3) - DOUBT * np.tensordot(shares, scores, 1).max(1)


def reference(known: np.ndarray) -> np.ndarray:
    """What `novelty` needs of the strangeness of known images that the model had not seen."""
    count = min(len(known), QUANTILES)
    return np.sort(known)[(2 * np.arange(count) + 1) * len(known) // (2 * count)]


def novelty(strange: np.ndarray, known: np.ndarray) -> np.ndarray:
    """The i-th of n known images stands at i / (n + 1), and exponential tails go on from there.

    So with fewer than 19 known images, only an image clearly past them all reaches 0.95.
    """
    step, spread = 1 / (len(known) + 1), max(float(known.std()), LEAST_SPREAD / len(known))
    inside = np.interp(strange, known, np.arange(1, len(known) + 1) * step)
    above = -np.expm1(-np.maximum(strange - known[-1], 0) / spread)
    below = -np.expm1(-np.maximum(known[0] - strange, 0) / spread)
    return np.clip(inside + step * (above - below), 0, 1)
