"""Brings a part that shifts and turns back to one pose.

Thumbnails are correlated at every angle and shift, and the best pose is then refined by
inverse-compositional Gauss-Newton steps on two levels of a pyramid.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from ..base.records import check_arrays
from ..engine import warp
from ..engine.pyramid import expand, reduce
from ..errors import InputError
from .cells import Shape

#: Poses are refined on the first octave whose longer side is at most this, and the next above.
#: They are searched for on the octave above those.
REFINED_SIDE = 160
#: The angles that are tried, the most steps on a level, and the step in pixels that is the last.
ANGLES, STEPS, SETTLED = 48, 10, 0.15
#: Parts are aligned if they then correlate this well, which is this much better than before, and
#: if the frame keeps this share of their detail. A woven surface fails the last.
LEAST_CORRELATION, LEAST_GAIN, LEAST_KEPT = 0.5, 0.1, 0.95
#: Parts that turn by fewer radians than this are never tried at other angles.
SLIGHT_TURN = 0.25


@dataclass(frozen=True, eq=False)
class Alignment:
    """A pose is the 3 x 3 matrix from ``(y, x, 1)`` in the template's frame to the image's."""

    TAG = "alignment"

    template: np.ndarray  # the aligned parts' mean `detail`
    shape: Shape  # of the frame
    turns: bool

    def __post_init__(self) -> None:
        check_arrays(self, template="yx")
        if self.template.shape != _detail_shape(self.shape):
            raise InputError(f"a template of {self.template.shape} does not fit {self.shape}")

    def pose(self, grey: np.ndarray) -> np.ndarray:
        return _zoomed(self._match(detail(grey, self.shape)), 1 << _octave(self.shape))

    def _match(self, fine: np.ndarray) -> np.ndarray:
        """The pose between the two details, in their own pixels."""
        medium = reduce(fine)
        pose = _zoomed(self._search(reduce(medium)), 2)
        pose = _refined(pose, medium, *self._solvers[1])
        return _refined(_zoomed(pose, 2), fine, *self._solvers[0])

    def _search(self, coarse: np.ndarray) -> np.ndarray:
        poses, spectra, size = self._turned
        centring = _centring(size, coarse.shape)
        spectrum = np.fft.rfft2(_warped(coarse, centring, size))
        correlations = np.fft.irfft2(spectra * spectrum, size)
        angle, *place = np.unravel_index(correlations.argmax(), correlations.shape)
        shift = (np.add(place, np.floor_divide(size, 2)) % size) - np.floor_divide(size, 2)
        return centring @ _rigid(0, shift) @ poses[angle]

    @cached_property
    def _turned(self) -> tuple[list[np.ndarray], np.ndarray, Shape]:
        """The template's pose and conjugate spectrum at each angle, on a square."""
        coarse = reduce(self.template, 2)
        side = 8 * math.ceil(max(coarse.shape) / 8)
        angles = 2 * np.pi * np.arange(ANGLES if self.turns else 1) / ANGLES
        centring = _centring(coarse.shape, (side, side))
        poses = [centring @ _rigid(angle, (0, 0), coarse.shape) for angle in angles]
        turned = [_warped(coarse, np.linalg.inv(pose), (side, side)) for pose in poses]
        return poses, np.fft.rfft2(turned).conj(), (side, side)

    @cached_property
    def _solvers(self) -> list[tuple[np.ndarray, np.ndarray]]:
        return [(own, _solver(own)) for own in (self.template, reduce(self.template))]


def learn_alignment(
    details: Sequence[np.ndarray], shape: Shape, any_angle: bool
) -> Alignment | None:
    """None for surfaces, and for parts that lie in one place already."""
    size = _detail_shape(shape)
    if min(size) < 8:
        return None
    unmoved = [_warped(own, _centring(size, own.shape), size) for own in details]
    first = Alignment(unmoved[0], shape, turns=True)
    if len(details) == 1 or any_angle:  # it may turn, if it has the room
        turned = _rigid(np.pi / 4, (0, 0), size)
        if _kept(unmoved[0], turned, size) > LEAST_KEPT:
            return first
    if len(details) == 1:
        return None
    poses = [first._match(own) for own in details]
    aligned = [_warped(own, pose, size) for own, pose in zip(details, poses, strict=True)]
    before, after = (
        np.mean([_correlation(own, unmoved[0]) for own in group[1:]])
        for group in (unmoved, aligned)
    )
    kept = np.mean([_kept(own, pose, size) for own, pose in zip(details, poses, strict=True)])
    if after < max(LEAST_CORRELATION, before + LEAST_GAIN) or kept < LEAST_KEPT:
        return None
    turns = max(abs(math.atan2(pose[1, 0], pose[0, 0])) for pose in poses) > SLIGHT_TURN
    return replace(first, template=np.mean(aligned, 0), turns=turns)


def detail(grey: np.ndarray, frame: Shape) -> np.ndarray:
    """A small copy without its shading, at the octave that suits a frame of this shape."""
    small = reduce(grey, _octave(frame))
    small = small - expand(reduce(small, 3), 3, small.shape)
    return small / np.float32(small.std() + 1e-20)


def _octave(shape: Shape) -> int:
    return max(0, math.ceil(math.log2(max(shape) / REFINED_SIDE)))


def _detail_shape(shape: Shape) -> Shape:
    return -(-shape[0] >> _octave(shape)), -(-shape[1] >> _octave(shape))


def _refined(
    pose: np.ndarray, image: np.ndarray, template: np.ndarray, solver: np.ndarray
) -> np.ndarray:
    for _ in range(STEPS):
        warped = warp(image, pose[:2], template.shape, cubic=False)
        angle, *shift = np.clip(solver @ (template - warped).ravel(), -2, 2).tolist()
        pose = pose @ _rigid(angle / max(template.shape), shift, template.shape)
        if math.hypot(angle / 2, *shift) < SETTLED:
            break
    return pose


def _solver(template: np.ndarray) -> np.ndarray:
    """From a difference to the turn and shift that explain it, damped where a part is round."""
    down, across = np.gradient(template)
    y, x = (own - own.mean() for own in np.indices(template.shape))
    slopes = np.reshape([(across * y - down * x) / max(template.shape), down, across], (3, -1))
    curvature = slopes @ slopes.T
    damping = 1e-3 * np.trace(curvature) + 1e-9
    return np.linalg.solve(curvature + damping * np.eye(3), slopes).astype(np.float32)


def _rigid(angle: float, shift: Any, about: Sequence[int] = (1, 1)) -> np.ndarray:
    """A turn about the centre of a shape, and then a shift."""
    cos, sin, y, x = math.cos(angle), math.sin(angle), (about[0] - 1) / 2, (about[1] - 1) / 2
    top, left = shift[0] + y - cos * y + sin * x, shift[1] + x - sin * y - cos * x
    return np.array([[cos, -sin, top], [sin, cos, left], [0, 0, 1]])


def _centring(frame: Sequence[int], image: Sequence[int]) -> np.ndarray:
    return _rigid(0, [(own - side) // 2 for side, own in zip(frame, image, strict=True)])


def _zoomed(pose: np.ndarray, factor: float) -> np.ndarray:
    return pose * [[1, 1, factor], [1, 1, factor], [1, 1, 1]]


def _warped(plane: np.ndarray, pose: np.ndarray, shape: Shape) -> np.ndarray:
    """With zeros outside the plane."""
    return warp(np.pad(plane, 1), (_rigid(0, (1, 1)) @ pose)[:2], shape, cubic=False)


def _correlation(a: np.ndarray, b: np.ndarray) -> float:
    return float(np.vdot(a, b) / (np.linalg.norm(a) * np.linalg.norm(b) + 1e-20))


def _kept(plane: np.ndarray, pose: np.ndarray, frame: Shape) -> float:
    """The share of a detail's energy that lies within the frame."""
    inside = _warped(np.ones(frame), np.linalg.inv(pose), plane.shape)
    return float(np.vdot(inside * plane, plane) / (np.vdot(plane, plane) + 1e-20))
