"""Which greys and colours an image holds, wherever they are."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..base.records import check_settings
from ..engine.channels import joint_histograms
from ..images import Batch
from .dense import tint_axes
from .texture import Groups


@dataclass(frozen=True)
class Colour:
    TAG = "colour"

    #: This many pixels stand for an image.
    samples: int = 1024
    grey_bins: int = 16
    band_bins: int = 12
    #: Bins along brightness and the two opponent axes.
    colour_bins: tuple[int, int, int] = (5, 11, 11)
    hue_bins: tuple[int, int, int] = (1, 15, 15)
    #: Near black, hue is noise. This share of white is added to every band before taking ratios.
    dark: float = 0.05

    def __post_init__(self) -> None:
        check_settings(self, 1 << 16)

    def brightness(self, batch: Batch, white: float) -> np.ndarray:
        """Images x bins."""
        return _joint(self._sample(batch, white).mean(1, keepdims=True), (self.grey_bins, 1, 1))

    def groups(self, batch: Batch, white: float) -> Groups:
        """Groups of features, each images x bins, for images of several bands."""
        pixels = self._sample(batch, white)
        grey = pixels.mean(1, keepdims=True)
        opponents = np.einsum("kb,nbp->nkp", tint_axes(pixels.shape[1], 2), pixels)
        hues = _spread_out(opponents / (grey + self.dark), 0.25)
        groups = {
            "colours": _joint(np.hstack([grey, _spread_out(opponents, 0.1)]), self.colour_bins),
            "hues": _joint(np.hstack([grey, hues]), self.hue_bins),
        }
        if pixels.shape[1] > 3:  # two axes no longer hold the whole spectrum
            shares = _spread_out((pixels - grey) / (grey + self.dark), 0.25)
            bands = _joint(shares.reshape(-1, 1, self.samples), (self.band_bins, 1, 1))
            groups["bands"] = bands.reshape(len(pixels), -1)
        return groups

    def _sample(self, batch: Batch, white: float) -> np.ndarray:
        """Images x bands x points, between 0 and 1."""
        flat = batch.pixels.reshape(*batch.pixels.shape[:2], -1)
        if batch.masks is None:
            pixels = flat.take(_scattered(flat.shape[2], self.samples), 2)
        else:
            kept = map(np.flatnonzero, batch.masks)
            picks = np.array([own[_scattered(len(own), self.samples)] for own in kept])
            pixels = np.take_along_axis(flat, picks[:, None], 2)
        return np.clip(pixels / np.float32(white), 0, 1)


@lru_cache(256)
def _scattered(count: int, samples: int) -> np.ndarray:
    """One index from each of some equal runs, jittered so that no weave aliases with them."""
    runs = np.arange(samples)
    return ((runs + runs * 0.6180339887 % 1) * count / samples).astype(np.intp)


def _spread_out(values: np.ndarray, typical: float) -> np.ndarray:
    """To between 0 and 1, finest near zero, where most real colours lie."""
    return 0.5 + 0.5 * values / (np.abs(values) + typical)


def _joint(places: np.ndarray, bins: tuple[int, int, int]) -> np.ndarray:
    return np.sqrt(joint_histograms(places, bins) / places.shape[2])
