"""Which greys and colours an image holds, wherever they are."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from ..engine.loader import Kernel
from ..images import Batch
from .texture import Groups

#: This many pixels stand for an image.
SAMPLES = 1024
GREY_BINS, BAND_BINS = 16, 12
#: Bins along brightness and the two opponent axes.
COLOUR_BINS, HUE_BINS = (5, 11, 11), (1, 15, 15)
#: Near black, hue is noise. This share of white is added to every band before taking ratios.
DARK = 0.05

_joint_histograms = Kernel("tones.joint_histograms")


def brightness(batch: Batch, white: float) -> np.ndarray:
    """Images x bins."""
    return _joint(_sample(batch, white).mean(1, keepdims=True), (GREY_BINS, 1, 1))


def colour_groups(batch: Batch, white: float) -> Groups:
    """Groups of features, each images x bins, for images of several bands."""
    pixels = _sample(batch, white)
    grey = pixels.mean(1, keepdims=True)
    opponents = np.einsum("kb,nbp->nkp", _opponent_axes(pixels.shape[1]), pixels)
    groups = {
        "colours": _joint(np.hstack([grey, _spread_out(opponents, 0.1)]), COLOUR_BINS),
        "hues": _joint(np.hstack([grey, _spread_out(opponents / (grey + DARK), 0.25)]), HUE_BINS),
    }
    if pixels.shape[1] > 3:  # two axes no longer hold the whole spectrum
        shares = _spread_out((pixels - grey) / (grey + DARK), 0.25).reshape(-1, 1, pixels.shape[2])
        groups["bands"] = _joint(shares, (BAND_BINS, 1, 1)).reshape(len(pixels), -1)
    return groups


def _sample(batch: Batch, white: float) -> np.ndarray:
    """Images x bands x points, between 0 and 1."""
    flat = batch.pixels.reshape(*batch.pixels.shape[:2], -1)
    if batch.masks is None:
        pixels = flat.take(_scattered(flat.shape[2]), 2)
    else:
        picks = np.array([own[_scattered(len(own))] for own in map(np.flatnonzero, batch.masks)])
        pixels = np.take_along_axis(flat, picks[:, None], 2)
    return np.clip(pixels / np.float32(white), 0, 1)


@lru_cache(256)
def _scattered(count: int) -> np.ndarray:
    """One index from each of `SAMPLES` equal runs, jittered so that no weave aliases with them."""
    runs = np.arange(SAMPLES)
    return ((runs + runs * 0.6180339887 % 1) * count / SAMPLES).astype(np.intp)


def _opponent_axes(n_bands: int) -> np.ndarray:
    """A spectrum's slope and curvature; in RGB, red against blue, and green against both."""
    angles = np.pi * np.outer((1, 2), np.arange(n_bands) + 0.5) / n_bands
    return (np.cos(angles) * 2 / n_bands).astype(np.float32)


def _spread_out(values: np.ndarray, typical: float) -> np.ndarray:
    """To between 0 and 1, finest near zero, where most real colours lie."""
    return 0.5 + 0.5 * values / (np.abs(values) + typical)


def _joint(places: np.ndarray, bins: tuple[int, int, int]) -> np.ndarray:
    """Square roots of a histogram with soft bins, over coordinates between 0 and 1."""
    scaled = np.ascontiguousarray(places * (np.array(bins, np.float32)[:, None] - 1))
    counts = np.zeros((len(places), *np.add(bins, 1)))
    _joint_histograms(scaled, counts)
    return np.sqrt(counts[:, :-1, :-1, :-1] / SAMPLES).reshape(len(places), -1)
