"""What kind of images a model was trained on, so that other kinds are converted or refused.

A type alone does not say where white is: floats run to 1 or to 255, and cameras put 12 bits into
16. So each image is given a *scale*, and one on a scale that the model has not met must at least
be about as bright as the training images. Darkness on a known scale is never refused.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from ..errors import InputError
from ..files.decoding import MAX_BANDS
from .pixels import MAX_VALUE, Stored, white

type Scale = Literal["unit", "16-bit", "12-bit", "raw"]

SCALES: dict[Scale, str] = {
    "raw": "signed integers or floats well past 1",
    "unit": "8-bit values or floats up to 1",
    "16-bit": "16-bit values",
    "12-bit": "at most 12 bits in a wider type",
}
#: The training scales under which an image of each scale is merely brighter or darker.
KIN: dict[Scale, set[Scale]] = {
    "raw": {"raw"},
    "unit": {"unit", "16-bit"},
    "16-bit": {"unit", "16-bit"},
    "12-bit": {"12-bit", "16-bit"},
}
#: Resampling and sharpening take floats a little past white, but not this far.
OVERSHOOT = 2.0
#: Neighbouring scales differ 16 times. Half of that is taken for a change of scale.
JUMP = 8.0
#: Raw values have no white to go by: 0-255 against 0-65535 lies past this, a dark picture does not.
RAW_DARKNESS = 200.0


@dataclass(frozen=True)
class Domain:
    """The training images' number of bands, largest absolute value and median size."""

    TAG = "domain"

    bands: int
    peak: float
    shape: tuple[int, int]
    scales: tuple[Scale, ...] = ("unit",)
    #: Whether a colour model has met pictures without colour.
    knows_grey: bool = False
    #: The sides of squares with the areas of the smallest and the largest training image.
    sides: tuple[int, int] = (1, 1)

    def __post_init__(self) -> None:
        sized = 1 <= self.bands <= MAX_BANDS and min(*self.shape, *self.sides) >= 1
        if not (sized and 0 <= self.peak <= 2 * MAX_VALUE and self.scales):
            raise InputError(f"impossible training images: {self}")

    def check(self, stored: Stored) -> None:
        """Refuse the first image that would be misread."""
        self.check_bands(stored.values.shape[3], stored.names[0])
        dtype = stored.values.dtype
        for index, (scale, peak) in enumerate(zip(scales_of(stored), stored.peaks, strict=True)):
            if self.takes(scale, peak, dtype):
                continue
            # One hot pixel from a dim 16-bit camera is no change of scale.
            if scale == "16-bit" and "12-bit" in self.scales:
                level = stored.values[index].mean() / white(dtype)
                if level <= self.peak:
                    continue
            raise self.other_scale(scale, peak * white(dtype), stored.names[index])

    def check_bands(self, bands: int, name: str) -> None:
        """Colour has a luminance, but grey has no colour to give to a model that relies on it."""
        if bands == self.bands or (bands, self.bands) == (3, 1):
            return
        if (bands, self.bands) == (1, 3):
            if self.knows_grey:
                return
            raise InputError(
                f"{name}: grey, but the training images are in colour; "
                "give it in colour, or train on grey images"
            )
        advice = "; pass an array's alpha as its mask" if bands == self.bands + 1 < 5 else ""
        raise InputError(
            f"{name}: {bands} bands, but the training images have {self.bands}{advice}"
        )

    def takes(self, scale: Scale, peak: float, dtype: np.dtype) -> bool:
        """Whether an image can be on the training images' scale. Black is on every scale."""
        if not peak:
            return True
        if not KIN[scale].isdisjoint(self.scales):
            return scale != "raw" or self.peak / RAW_DARKNESS < peak <= self.peak * JUMP
        certain = dtype.itemsize == 1 or dtype.kind == "i"
        return not certain and self.peak / JUMP < peak <= self.peak * OVERSHOOT

    def other_scale(self, scale: Scale, largest: float, name: str) -> InputError:
        """The error for an image that `takes` turned down."""
        known = " and ".join(SCALES[own] for own in self.scales)
        known += f" (up to {self.peak:.5g})" if "raw" in self.scales else ""
        return InputError(
            f"{name}: holds {SCALES[scale]} (up to {largest:.5g}), but the training images hold "
            f"{known}; bring them to one scale"
        )


def scales_of(stored: Stored) -> list[Scale]:
    """Each image's scale. An 8-bit picture is "unit" in whatever type it is kept."""
    dtype = stored.values.dtype
    if dtype.kind == "i":
        return ["raw"] * len(stored.peaks)
    if dtype.kind != "u" or dtype.itemsize == 1:
        return ["raw" if peak > OVERSHOOT else "unit" for peak in stored.peaks]
    step = white(dtype) // 255
    return [
        "unit" if _multiples(values, step) else "12-bit" if peak < 1 / 16 else "16-bit"
        for values, peak in zip(stored.values, stored.peaks, strict=True)
    ]


def _multiples(values: np.ndarray, step: int) -> bool:
    """The middle row settles it for nearly every true 16-bit image."""
    return not any(
        (part // step * step != part).any() for part in (values[len(values) // 2], values)
    )
