"""The shape of whatever stands out from the border, whatever its own colour and markings."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from ..base.records import check_settings
from ..engine import resample, warp
from ..engine.pyramid import reduce, smooth
from .covariance import log_euclidean, moments_of
from .dense import Invariants, opponents, resampled
from .texture import Groups, stacked

DIRECTIONS = 8
#: The channels along a contour: a silhouette's derivatives at four scales.
CONTOUR = Invariants(((),) * 4)


@dataclass(frozen=True)
class Outline:
    TAG = "outline"

    #: Every image is brought to this square.
    side: int = 64
    #: The background is learned from this many pixels along each border.
    border: int = 2
    #: It is taken to vary by at least this share of white.
    noise: float = 0.02
    #: Near black, hue is noise. This share of white is added to brightness before dividing by it.
    dark: float = 0.1
    #: The centred frame is this many of the silhouette's standard deviations wide.
    frame: float = 5.2

    def __post_init__(self) -> None:
        check_settings(self, 256)

    def groups(self, pixels: np.ndarray, white: float) -> Groups:
        """Groups of features, each images x anything."""
        small = resample(pixels, (self.side, self.side)) / np.float32(white)
        return stacked(self._describe(opponents(one.transpose(1, 2, 0))) for one in small)

    def silhouette(self, planes: np.ndarray) -> np.ndarray:
        """From 0 to 1: where `opponents` are further from the border's than most that differ."""
        colours = np.concatenate([planes[:1], planes[1:] / (np.abs(planes[0]) + self.dark)])
        rim = np.ones(planes.shape[1:], bool)
        rim[self.border : -self.border, self.border : -self.border] = False
        mean, covariance = moments_of(colours[:, rim])
        precision = np.linalg.inv(covariance + self.noise**2 * np.eye(len(mean)))
        offsets = colours.reshape(len(mean), -1) - mean[:, None]
        squares = np.abs((precision.astype(np.float32) @ offsets * offsets).sum(0))
        distances = np.sqrt(squares).reshape(rim.shape)
        level = squares.sum() / (distances.sum() + 1e-9) / 2 + 0.05
        return np.clip(2 * distances / level - 1.5, 0, 1)

    def _describe(self, planes: np.ndarray) -> Groups:
        silhouette = self.silhouette(planes)
        centred = self._centred(np.concatenate([silhouette[None], planes[:1], 2 * planes[1:]]))
        placed, own = _contours(silhouette), _contours(centred[0])
        edges = _edges(centred[1:])
        mean, covariance = _along_contour(centred[0])
        return {
            "silhouette": resample(silhouette, (12, 12)),
            "coarse contours": _pooled(placed, 4),
            "fine contours": _pooled(placed, 8),
            "centred contours": _pooled(own, 4),
            "centred quarters": _pooled(own, 2),
            "edges by quarter": _pooled(edges, 2),
            "coarse edges": _pooled(edges, 4),
            "fine edges": _pooled(edges, 8),
            "curvatures": mean,
            "curvature covariances": log_euclidean(covariance, 1e-3),
        }

    def _centred(self, planes: np.ndarray) -> np.ndarray:
        """Moved and scaled so that the first plane's mass fills the frame."""
        places, mass = np.arange(self.side), planes[0] + 1e-6
        profiles = np.array([mass.sum(1), mass.sum(0)]) / mass.sum()
        centre = profiles @ places
        variance = (profiles * np.square(places - centre[:, None])).sum() / 2
        step = self.frame * np.sqrt(variance + 1) / self.side
        matrix = np.c_[step * np.eye(2), centre - step * (self.side - 1) / 2]
        return np.array([warp(plane, matrix, mass.shape, cubic=False) for plane in planes])


def _gradients(planes: np.ndarray) -> np.ndarray:
    """Down and across; zero along the border."""
    gradients = np.zeros((2, *planes.shape), np.float32)
    np.subtract(planes[..., 2:, :], planes[..., :-2, :], out=gradients[0, ..., 1:-1, :])
    np.subtract(planes[..., 2:], planes[..., :-2], out=gradients[1, ..., 1:-1])
    return gradients / 2


def _by_direction(sines: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Vectors' lengths, shared between the nearest `DIRECTIONS` and negative for the others."""
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    tuning = np.c_[np.sin(angles), np.cos(angles), np.full(DIRECTIONS, -np.cos(angles[1]))]
    parts = np.array([sines, cosines, np.sqrt(sines**2 + cosines**2)])
    return np.tensordot((tuning / (1 - np.cos(angles[1]))).astype(np.float32), parts, 1)


def _contours(silhouette: np.ndarray) -> np.ndarray:
    """Which way the contour faces, for a total length of 1."""
    down, across = gradients = _gradients(smooth(silhouette))
    gradients /= np.sqrt(down**2 + across**2).mean() / DIRECTIONS + 1e-4
    return _by_direction(down, across)


def _edges(planes: np.ndarray) -> np.ndarray:
    """Which way edges of any colour run, against those around them. Their sign is lost."""
    down, across = _gradients(planes)
    downs, acrosses = np.square(down).sum(0), np.square(across).sum(0)
    strength = np.sqrt(downs + acrosses)
    divisor = (strength + 1e-5) * (smooth(smooth(strength)) + 2 * strength.mean() + 1e-3)
    return _by_direction(2 * (down * across).sum(0) / divisor, (acrosses - downs) / divisor)


def _pooled(directions: np.ndarray, cells: int) -> np.ndarray:
    return np.sqrt(resample(directions, (cells, cells), floor=0) + 1e-3)


def _along_contour(silhouette: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The moments of how the contour bends, where it lies and where it faces, left as right."""
    half = reduce(silhouette)
    channels = CONTOUR.channels(1)
    bends = np.empty((len(channels), *half.shape), np.float32)
    resampled(CONTOUR.describe(2 * silhouette[None]), 1, 0, bends)
    normals = _gradients(smooth(half))
    down, across = normals / (np.sqrt(np.square(normals).sum(0)) + 0.02)
    y, x = np.meshgrid(*[np.linspace(-1, 1, len(half), dtype=np.float32)] * 2, indexing="ij")
    places = y, abs(x), np.sqrt(y**2 + x**2), down / 2, abs(across) / 2, down * y + across * x
    steepness = bends[[(one.name, one.scale) for one in channels].index(("gradient", 1))]
    samples = np.concatenate([bends, places]).reshape(-1, half.size)
    return moments_of(samples, steepness.ravel() ** 2 + 1e-4)
