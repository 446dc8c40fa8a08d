"""The filters of the two papers, and users' own.

``x`` runs to the right and ``y`` down. Gaussian windows end at three standard deviations. Every
built-in kernel is scaled so that its absolute values sum to 1: no response leaves the range of
the pixels, whatever the filter's size.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError

MAX_KERNEL_SIDE = 1025
LOG_SCALES = (math.sqrt(0.5), 1, 2, 3, 4, 5, 6, 7, 8)
GABOR_SCALES = (2, 4, 6, 8, 12)
ORIENTATIONS = (0, 30, 60, 90, 120, 150)


@dataclass(frozen=True, eq=False, repr=False)
class Filter:
    """A named convolution kernel.

    Parameters
    ----------
    name : str
        What feature names and reports call it.
    kernel : ndarray of shape (height, width)
        Real and finite, with odd sides. `from_kernel` takes even sides too.

    Examples
    --------
    >>> Filter("box", np.ones((3, 3)) / 9)
    Filter('box', 3x3)
    """

    TAG = "filter"

    name: str
    kernel: np.ndarray

    def __post_init__(self) -> None:
        kernel = np.asarray(self.kernel)
        if kernel.ndim != 2 or kernel.dtype.kind not in "fiub":
            raise InputError(
                f"filter {self.name!r}: a kernel is a real 2-D array, "
                f"not {kernel.dtype} of shape {kernel.shape}"
            )
        _check_side(self.name, max(kernel.shape))
        if not all(side % 2 for side in kernel.shape):
            raise InputError(
                f"filter {self.name!r}: a kernel's sides must be odd, not {kernel.shape}; "
                "filters.from_kernel pads them"
            )
        if not np.isfinite(kernel).all():
            raise InputError(f"filter {self.name!r}: the kernel holds NaN or infinity")
        kernel = kernel.astype(np.float64)
        kernel.flags.writeable = False
        object.__setattr__(self, "kernel", kernel)

    def __repr__(self) -> str:
        return f"Filter({self.name!r}, {self.kernel.shape[0]}x{self.kernel.shape[1]})"

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Filter):
            return NotImplemented
        return self.name == other.name and np.array_equal(self.kernel, other.kernel)

    def __hash__(self) -> int:
        return hash((self.name, self.kernel.shape))


def from_kernel(kernel: ArrayLike, name: str = "kernel") -> Filter:
    """Any 2-D array as a filter, unscaled; an even side gains a last row or column of zeros.

    Examples
    --------
    >>> from_kernel(np.ones((112, 92)), "eigenface 1")
    Filter('eigenface 1', 113x93)
    """
    array = np.atleast_1d(kernel)
    return Filter(name, np.pad(array, [(0, 1 - side % 2) for side in array.shape]))


def intensity() -> Filter:
    """The pixels themselves."""
    return Filter("intensity", np.ones((1, 1)))


def difference(axis: Literal["x", "y"], order: Literal[1, 2] = 1) -> Filter:
    """The first or second difference of neighbouring pixels along an axis.

    Examples
    --------
    >>> difference("x", 2).kernel
    array([[ 0.25, -0.5 ,  0.25]])
    """
    if axis not in ("x", "y") or order not in (1, 2):
        raise InputError(f"a difference is along 'x' or 'y', of order 1 or 2: {axis!r}, {order!r}")
    taps = np.array([[0.5, -0.5, 0.0]] if order == 1 else [[0.25, -0.5, 0.25]])
    return Filter("D" + axis * order, taps if axis == "x" else taps.T)


def laplacian_of_gaussian(scale: float) -> Filter:
    """LoG(T), thesis equation 1.1, where ``scale`` is T, the square root of 2 times sigma.

    Examples
    --------
    >>> laplacian_of_gaussian(2)
    Filter('LoG(2)', 13x13)
    """
    name = f"LoG({scale:.3g})"
    # The quadratic factor slows the decay, so this window needs 3 T to fall as far as a Gabor's.
    x, y = _coordinates(name, 3 * scale, 3 * scale)
    window = np.exp(-(x**2 + y**2) / scale**2)
    return _band_pass(name, (x**2 + y**2 - scale**2) * window, window)


def gabor(
    scale: float, angle: float, part: Literal["cos", "sin"] = "cos", *, elongation: float = 2
) -> Filter:
    """Gcos(T, theta) or Gsin(T, theta), thesis equation 1.2.

    Parameters
    ----------
    scale : float
        T, the wavelength in pixels.
    angle : float
        Theta, the direction in which the wave travels, in degrees from ``x`` towards ``y``.
    part : {"cos", "sin"}
    elongation : float
        How many times longer the window is along the wave's crests than across them.

    Examples
    --------
    >>> gabor(4, 30, "sin")
    Filter('Gsin(4,30)', 23x17)
    """
    if part not in ("cos", "sin"):
        raise InputError(f"a Gabor filter's part is 'cos' or 'sin', not {part!r}")
    name = f"G{part}({scale:.3g},{angle:.4g})"
    cos, sin = math.cos(math.radians(angle)), math.sin(math.radians(angle))
    reach = 1.5 * scale
    x, y = _coordinates(
        name, reach * math.hypot(cos, elongation * sin), reach * math.hypot(sin, elongation * cos)
    )
    across, along = x * cos + y * sin, y * cos - x * sin
    window = np.exp(-2 * (across**2 + (along / elongation) ** 2) / scale**2)
    wave = np.exp(-2j * np.pi * across / scale)
    return _band_pass(name, window * (wave.real if part == "cos" else wave.imag), window)


def standard_bank() -> list[Filter]:
    """The thesis's 39 filters: 9 LoGs, and cosine Gabors at 5 scales by 6 orientations.

    Examples
    --------
    >>> bank = standard_bank()
    >>> len(bank), bank[-1]
    (39, Filter('Gcos(12,150)', 67x49))
    """
    rings = [laplacian_of_gaussian(scale) for scale in LOG_SCALES]
    return rings + [gabor(scale, angle) for scale in GABOR_SCALES for angle in ORIENTATIONS]


def _check_side(name: str, side: float) -> None:
    if side > MAX_KERNEL_SIDE:
        raise InputError(
            f"filter {name!r}: {side:.0f} pixels wide is past the limit of {MAX_KERNEL_SIDE}"
        )


def _coordinates(name: str, reach_x: float, reach_y: float) -> tuple[np.ndarray, np.ndarray]:
    if not min(reach_x, reach_y) > 0:
        raise InputError(f"filter {name!r}: the scale must be positive")
    _check_side(name, 2 * max(reach_x, reach_y) + 1)
    x, y = (math.ceil(round(reach, 6)) for reach in (reach_x, reach_y))
    return np.arange(-x, x + 1.0)[None, :], np.arange(-y, y + 1.0)[:, None]


def _band_pass(name: str, kernel: np.ndarray, window: np.ndarray) -> Filter:
    """Take out the response to a constant, in the window's shape so that the tails stay zero."""
    kernel = kernel - window * (kernel.sum() / window.sum())
    total = np.abs(kernel).sum()
    if total < 1e-9:
        raise InputError(f"filter {name!r} is zero at every pixel; choose a larger scale")
    return Filter(name, kernel / total)
