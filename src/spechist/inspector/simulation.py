"""Altered copies of good parts: how they may vary, and how they may fail.

The defects are crude, and are never taken for the real ones. They only show the perceptron which
departures from this material are local and abrupt, and so unlikely to be harmless.
"""

import math

import numpy as np

from ..engine import resample, warp
from ..engine.pyramid import smooth

#: One defect is drawn for this many pixels.
PIXELS_A_DEFECT = 12_000
#: The range of a defect's contrast, as the logarithm of a factor.
CONTRASTS = 0.12, 0.7
#: The shares of defects that are lines and that are darker than their surroundings.
LINES, DARK = 0.55, 0.65
#: The ranges of a line's length and of a blob's radius, in pixels.
LENGTHS, RADII = (20, 140), (1.5, 48)
#: A defect that changes its pixels by less than this share of the image's mean is left out.
VISIBLE = 0.05


def varied(pixels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """With another gamma and shading, and with its mean at about 1."""
    unit = pixels / np.float32(np.abs(pixels).mean() + 1e-30)
    power = np.float32(math.exp(rng.normal(0, 0.2)) - 1)
    unit *= np.exp(power * np.log(np.abs(unit) + np.float32(0.01)))
    return unit * resample(np.exp(rng.normal(0, 0.08, (3, 3))), pixels.shape[1:])


def damaged(pixels: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """A `varied` image with defects, and each pixel's defect from 1; -1 is a defect's fringe."""
    shape, result = pixels.shape[1:], pixels.copy()
    numbers = np.zeros(shape, np.int16)
    for number in range(1, 2 + math.prod(shape) // PIXELS_A_DEFECT):
        is_line = rng.random() < LINES
        alpha = _line(rng, min(shape)) if is_line else _blob(rng, min(shape))
        window, alpha = _placed(alpha, shape, rng)
        old = result[:, *window]
        change = alpha * (_filling(old, pixels, rng, thin=is_line or len(alpha) < 24) - old)
        if np.square(change).mean(0).sum() > VISIBLE**2 * np.square(alpha).sum() > 0:
            old += change
            numbers[window][(alpha > 0.05) & (numbers[window] == 0)] = -1
            numbers[window][alpha > 0.5] = number
    return result, numbers


def _line(rng: np.random.Generator, room: int) -> np.ndarray:
    """The opacity of a crack or a scratch: a random walk of its heading."""
    length = int(min(_between(rng, *LENGTHS), room)) + 1
    headings = rng.uniform(0, 2 * np.pi) + np.cumsum(rng.normal(0, 0.4 / length**0.5, 2 * length))
    path = np.cumsum([np.sin(headings), np.cos(headings)], 1) / 2
    path = np.rint(path - path.min(1, keepdims=True)).astype(int) + 5
    alpha = np.zeros(path.max(1) + 6, np.float32)
    alpha[*path] = 1
    blurred, width = smooth(alpha), _between(rng, 1, 4)
    return np.minimum(np.maximum(alpha * 0.8, blurred * width**1.5), 1)


def _blob(rng: np.random.Generator, room: int) -> np.ndarray:
    """The opacity of a speck or a stain: a ragged ellipse."""
    radius = min(_between(rng, *RADII), room / 4 + 1)
    reach, angle = int(1.6 * radius + 4), rng.uniform(0, np.pi)
    y, x = np.ogrid[-reach : reach + 1, -reach : reach + 1]
    cos, sin = math.cos(angle) / radius, math.sin(angle) / radius
    depth = 1 - np.hypot(x * cos + y * sin, (y * cos - x * sin) / rng.uniform(0.4, 1), dtype="f4")
    depth += resample(rng.normal(0, 0.3, (6, 6)), depth.shape)
    return np.clip(depth * radius / max(1, radius * rng.uniform(0, 0.4)) + 0.5, 0, 1)


def _placed(
    alpha: np.ndarray, shape: tuple[int, ...], rng: np.random.Generator
) -> tuple[tuple[slice, ...], np.ndarray]:
    """A random window of an image, and the part of the opacity that falls in it."""
    window, part = [], []
    for side, room in zip(alpha.shape, shape, strict=True):
        start = int(rng.integers(room)) - side // 2
        window.append(slice(max(start, 0), min(start + side, room)))
        part.append(slice(window[-1].start - start, window[-1].stop - start))
    return tuple(window), alpha[*part]


def _filling(
    old: np.ndarray, whole: np.ndarray, rng: np.random.Generator, *, thin: bool
) -> np.ndarray:
    """What a defect shows: another tone or piece of the part, or a rough or a plain surface."""
    contrast = _between(rng, *CONTRASTS) * (-1 if rng.random() < DARK else 1)
    kind, shape = rng.integers(4), old.shape[1:]
    if kind == 3:
        tone = old.mean((1, 2), keepdims=True) * math.exp(2 * contrast * (thin or rng.random()))
        new = np.minimum(tone, 1.2 * whole[:, ::4, ::4].max()) * np.ones_like(old)
    elif thin or kind == 0:
        new = old * math.exp(contrast * (1 + thin / 2)) + 0.3 * max(contrast, 0)
    elif kind == 1:
        angle, zoom = rng.uniform(0.3, 6), _between(rng, 0.4, 1.3)
        cos, sin = zoom * math.cos(angle), zoom * math.sin(angle)
        linear = np.array([[cos, -sin], [sin, cos]])
        matrix = np.c_[linear, rng.uniform(0.1, 0.9, 2) * whole.shape[1:] - linear @ shape / 2]
        new = warp(whole, matrix, shape, cubic=False)
        new *= math.exp(contrast * rng.random())
    else:
        grain = rng.normal(0, 0.6 * abs(contrast), 2 + (shape / rng.uniform(2, 10, 1)).astype(int))
        new = old * np.exp(resample(grain, shape) + contrast * rng.random())
    if len(old) > 1 and rng.random() < 0.4:
        new *= np.exp(rng.normal(0, 0.2, (len(old), 1, 1)))
    return new


def _between(rng: np.random.Generator, low: float, high: float) -> float:
    """Log-uniform."""
    return low * (high / low) ** rng.random()
