"""Brings an image's features to the exposure of the training images.

Standardising each image by its own mean and contrast would mistake a change of content for one of
exposure, and fail where one class fills the image. So the training images' features are kept as
a few cluster centres, and an image gets the gain and offsets that bring its pixels nearest to any
of them, in whatever shares. A gain changes each channel in a known way, so nothing is recomputed.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from ..base.records import check_arrays
from ..errors import InputError
from ..features.dense import Channel
from .scene import Overview, Tone

CENTRES, CLUSTERING_ROWS, CLUSTERING_ROUNDS, ROUNDS = 16, 4096, 5, 3
#: The share that is taken out of what gain and offsets leave over, such as other noise or focus.
LEFT_OVER = 0.6
#: The less an image resembles the training images under any exposure, the more it takes to show
#: that its exposure is not theirs: this share of the distance, for each typical distance too far.
DOUBT = 0.2
#: Standardised values count as no further out than this.
CLIP = 3


class Affine(NamedTuple):
    """A scale and an offset for each channel."""

    scales: np.ndarray
    offsets: np.ndarray

    def __call__(self, rows: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
        out = np.multiply(rows, self.scales.astype(np.float32), out)
        out += self.offsets.astype(np.float32)
        return out

    def of_first(self, count: int, total: int) -> Affine:
        """For ``total`` channels, of which all but the first few stay as they are."""
        rest = np.zeros(total - count)
        return Affine(
            np.append(self.scales[:count], rest + 1), np.append(self.offsets[:count], rest)
        )

    def then(self, other: Affine) -> Affine:
        return Affine(self.scales * other.scales, self.offsets * other.scales + other.offsets)


class Response(NamedTuple):
    """How the channels respond to exposure."""

    degrees: np.ndarray
    logarithms: np.ndarray  # 1 for the channels that add the gain's logarithm
    values: np.ndarray  # bands x channels: 1 for those that add the band's offset

    @staticmethod
    @cache
    def of(channels: tuple[Channel, ...]) -> Response:
        bands = range(1 + max(one.band for one in channels))
        return Response(
            np.array([one.degree for one in channels], float),
            np.array([one.name == "energy" for one in channels], float),
            np.array([[(c.name, c.band) == ("value", b) for c in channels] for b in bands], float),
        )

    def to(self, gain: float, offsets: np.ndarray) -> Affine:
        return Affine(gain**self.degrees, np.log(gain) * self.logarithms + offsets @ self.values)

    def unstandardised(self, tone: Tone, origin: np.ndarray) -> Affine:
        """To the image's own exposure, with white at 1, less ``origin``."""
        return self.to(tone.contrast / tone.white, tone.means.astype(float) / tone.white - origin)

    def between(self, rows: np.ndarray, targets: np.ndarray) -> Affine:
        """The gain and offsets that bring most rows near their targets."""
        energy = (self.logarithms / self.logarithms.sum()).astype(np.float32)
        value = (self.values.T / self.values.sum(1)).astype(np.float32)
        gain = float(np.exp(_middle(targets @ energy - rows @ energy)))
        return self.to(gain, _middle(targets @ value - gain * (rows @ value)))


@dataclass(frozen=True, eq=False)
class Reference:
    """The training images' features at one exposure."""

    TAG = "exposure"

    origin: np.ndarray  # each band's mean, taken out so that float32 has digits to spare
    mean: np.ndarray
    spread: np.ndarray
    centres: np.ndarray  # standardised
    typical: float  # a training pixel's distance to the nearest centre

    def __post_init__(self) -> None:
        check_arrays(self, origin="b", mean="f", spread="f", centres="kf")
        if not min(self.spread.min(), self.typical) > 0:
            raise InputError("the features' spread must be positive")

    def align(self, overview: Overview, channels: tuple[Channel, ...]) -> Affine:
        """From an image's features to standardised ones."""
        response, rows = Response.of(channels), overview.rows
        standard = Affine(1 / self.spread, -self.mean / self.spread)
        targets = self.centres * self.spread + self.mean
        free = (response.degrees == 0) & (response.logarithms == 0)

        def fit(exposure: Affine) -> tuple[np.ndarray, float]:
            return _nearest(exposure.then(standard)(rows).clip(-CLIP, CLIP), self.centres)

        def refined(nearest: np.ndarray) -> Affine:
            for _ in range(ROUNDS - 1):
                nearest, _ = fit(response.between(rows, targets[nearest]))
            return response.between(rows, targets[nearest])

        same = response.unstandardised(overview.tone, self.origin)
        starts = fit(same)[0], _nearest(standard(rows)[:, free], self.centres[:, free])[0]
        # The training images' exposure, the best one near it, and the best by texture alone.
        exposures = [same, *map(refined, starts)]
        fits = list(map(fit, exposures))
        distances = np.array([distance for _, distance in fits])
        distances[1:] *= 1 + DOUBT * max(0, distances.min() / self.typical - 1)
        best = int(distances.argmin())
        scales, offsets = found = exposures[best].then(standard)
        nearest = fits[best][0]
        left_over = (self.centres[nearest] - found(rows)).clip(-2, 2).mean(0)
        return Affine(scales, offsets + LEFT_OVER * left_over)


def learn_reference(
    overviews: Sequence[Overview],
    labelled: Sequence[tuple[np.ndarray, np.ndarray]],
    channels: tuple[Channel, ...],
) -> Reference:
    """Each image has an overview, and its labelled pixels' rows and classes.

    The images are first brought to one exposure by the classes that they share.
    """
    response = Response.of(channels)
    origin = np.mean([one.tone.means / one.tone.white for one in overviews], 0, float)
    exposures = [response.unstandardised(one.tone, origin) for one in overviews]
    some = [(rows[:: -(-len(rows) // 512)], own[:: -(-len(rows) // 512)]) for rows, own in labelled]
    codes = np.concatenate([own for _, own in some])
    for _ in range(ROUNDS * (len(overviews) > 1)):
        rows = np.vstack([one(own) for one, (own, _) in zip(exposures, some, strict=True)])
        means = _means(rows, codes, np.zeros((codes.max() + 1, rows.shape[1]), np.float32))
        exposures = [response.between(own, means[classes]) for own, classes in some]
    rows = np.vstack(
        [one(overview.rows) for one, overview in zip(exposures, overviews, strict=True)]
    )
    rows = np.random.default_rng(0).permutation(rows)[:CLUSTERING_ROWS]
    mean, spread = rows.mean(0), _spread(rows, response)
    rows = ((rows - mean) / spread).clip(-CLIP, CLIP)
    centres = rows[:CENTRES]
    for _ in range(CLUSTERING_ROUNDS):
        centres = _means(rows, _nearest(rows, centres)[0], centres)
    return Reference(origin, mean, spread, centres, max(_nearest(rows, centres)[1], 1.0))


def _spread(rows: np.ndarray, response: Response) -> np.ndarray:
    """Standard deviations, with a floor so that a constant channel's rounding stays small."""
    spread = rows.std(0)
    contrast = max(float(spread[response.degrees == 1].max()), 1e-12)
    return np.maximum(spread, 1e-3 * contrast**response.degrees).astype(np.float32)


def _middle(values: np.ndarray) -> np.ndarray:
    """The mean of the middle half, which a blank border or a scale bar does not move."""
    quarter = len(values) // 4
    return np.sort(values, 0)[quarter : len(values) - quarter].mean(0, float)


def _nearest(rows: np.ndarray, centres: np.ndarray) -> tuple[np.ndarray, float]:
    """Each row's nearest centre, and the typical squared distance to it."""
    distances = (centres**2).sum(1) - 2 * (rows @ centres.T)
    nearest = distances.argmin(1)
    squares = distances[np.arange(len(rows)), nearest] + np.einsum("ij,ij->i", rows, rows)
    return nearest, float(np.sqrt(np.abs(squares)).mean())


def _means(rows: np.ndarray, groups: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    members = (groups == np.arange(len(otherwise))[:, None]).astype(np.float32)
    counts = members.sum(1, keepdims=True)
    return np.where(counts > 0, members @ rows / np.maximum(counts, 1), otherwise)
