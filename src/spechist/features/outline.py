"""The shape of whatever stands out from the border, whatever its own colour and markings."""

from dataclasses import dataclass

import numpy as np

from ..base.records import check_settings
from ..engine import resample, warp
from ..engine.pyramid import reduce, smooth
from .covariance import log_euclidean, moments_of
from .dense import Invariants, opponents_of, resampled
from .texture import Groups, in_chunks

DIRECTIONS = 8
#: Images that are described at once.
CHUNK = 16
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
        return in_chunks(lambda some: self._describe(opponents_of(small[some])), len(small), CHUNK)

    def silhouettes(self, planes: np.ndarray) -> np.ndarray:
        """From 0 to 1: where `opponents` are further from the border's than most that differ."""
        colours = np.concatenate([planes[:1], planes[1:] / (np.abs(planes[0]) + self.dark)])
        rim = np.ones(planes.shape[2:], bool)
        rim[self.border : -self.border, self.border : -self.border] = False
        flat = colours.reshape(*colours.shape[:2], -1)
        means, covariances = moments_of(flat.compress(rim.ravel(), 2))
        precisions = np.linalg.inv(covariances + self.noise**2 * np.eye(len(colours)))
        offsets = flat.swapaxes(0, 1) - means[..., None]
        squares = np.abs((precisions.astype(np.float32) @ offsets * offsets).sum(1))
        distances = np.sqrt(squares)
        levels = squares.sum(1) / (distances.sum(1) + 1e-9) / 2 + 0.05
        return np.clip(2 * distances / levels[:, None] - 1.5, 0, 1).reshape(planes.shape[1:])

    def _describe(self, planes: np.ndarray) -> Groups:
        """From planes x images x height x width."""
        silhouettes = self.silhouettes(planes)
        images = np.stack([silhouettes, planes[0], *2 * planes[1:]], 1)
        centred = np.stack([self._centred(one) for one in images], 1)
        placed, own = _contours(silhouettes), _contours(centred[0])
        edges = _edges(centred[1:])
        means, covariances = _along_contour(centred[0])
        return {
            "silhouette": resample(silhouettes, (12, 12)),
            "coarse contours": _pooled(placed, 4),
            "fine contours": _pooled(placed, 8),
            "centred contours": _pooled(own, 4),
            "centred quarters": _pooled(own, 2),
            "edges by quarter": _pooled(edges, 2),
            "coarse edges": _pooled(edges, 4),
            "fine edges": _pooled(edges, 8),
            "curvatures": means,
            "curvature covariances": log_euclidean(covariances, 1e-3),
        }

    def _centred(self, planes: np.ndarray) -> np.ndarray:
        """One image, moved and scaled so that its first plane's mass fills the frame."""
        places, mass = np.arange(self.side), planes[0] + 1e-6
        profiles = np.array([mass.sum(1), mass.sum(0)]) / mass.sum()
        centre = profiles @ places
        variance = (profiles * np.square(places - centre[:, None])).sum() / 2
        step = self.frame * np.sqrt(variance + 1) / self.side
        top, left = centre - step * (self.side - 1) / 2
        return warp(planes, np.array([[step, 0, top], [0, step, left]]), mass.shape, cubic=False)


def _gradients(planes: np.ndarray) -> np.ndarray:
    """Down and across; zero along the border."""
    gradients = np.zeros((2, *planes.shape), np.float32)
    np.subtract(planes[..., 2:, :], planes[..., :-2, :], out=gradients[0, ..., 1:-1, :])
    np.subtract(planes[..., 2:], planes[..., :-2], out=gradients[1, ..., 1:-1])
    return np.multiply(gradients, 0.5, out=gradients)


def _by_direction(sines: np.ndarray, cosines: np.ndarray) -> np.ndarray:
    """Vectors' lengths, shared between the nearest `DIRECTIONS` and negative for the others."""
    parts = np.stack([sines, cosines, np.sqrt(sines**2 + cosines**2)], 1)
    return (_TUNING @ parts.reshape(len(parts), 3, -1)).reshape(len(parts), -1, *parts.shape[2:])


def _contours(silhouettes: np.ndarray) -> np.ndarray:
    """Which way the contour faces, for a total length of 1."""
    down, across = gradients = _gradients(smooth(silhouettes))
    gradients /= np.sqrt(down**2 + across**2).mean((1, 2), keepdims=True) / DIRECTIONS + 1e-4
    return _by_direction(down, across)


def _edges(planes: np.ndarray) -> np.ndarray:
    """Which way edges of any colour run, against those around them. Their sign is lost."""
    down, across = _gradients(planes)
    downs, acrosses = np.square(down).sum(0), np.square(across).sum(0)
    strength = np.sqrt(downs + acrosses)
    around = smooth(smooth(strength)) + 2 * strength.mean((1, 2), keepdims=True)
    divisor = (strength + 1e-5) * (around + 1e-3)
    return _by_direction(2 * (down * across).sum(0) / divisor, (acrosses - downs) / divisor)


def _pooled(directions: np.ndarray, cells: int) -> np.ndarray:
    return np.sqrt(resample(directions, (cells, cells), floor=0) + 1e-3)


def _along_contour(silhouettes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The moments of how the contour bends, where it lies and where it faces, left as right."""
    halves = reduce(silhouettes)
    names = [(one.name, one.scale) for one in CONTOUR.channels(1)]
    normals = _gradients(smooth(halves))
    down, across = normals / (np.sqrt(np.square(normals).sum(0)) + 0.02)
    x = np.linspace(-1, 1, halves.shape[1], dtype=np.float32)
    y = x[:, None]
    places = y, abs(x), np.sqrt(y**2 + x**2), down / 2, abs(across) / 2, down * y + across * x
    channels = np.empty((len(names) + len(places), *halves.shape), np.float32)
    resampled(CONTOUR.describe(2 * silhouettes[None], 1), 1, 0, channels)
    for channel, values in zip(channels[len(names) :], places, strict=True):
        channel[:] = values
    return moments_of(channels, channels[names.index(("gradient", 1))] ** 2 + 1e-4)


def _tuning() -> np.ndarray:
    """From a vector's sine, cosine and length to its share of each direction."""
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    tuning = np.c_[np.sin(angles), np.cos(angles), np.full(DIRECTIONS, -np.cos(angles[1]))]
    return (tuning / (1 - np.cos(angles[1]))).astype(np.float32)


_TUNING = _tuning()
