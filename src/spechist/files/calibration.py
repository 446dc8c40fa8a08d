"""How large a pixel is, and where on Earth an image lies."""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from ..errors import InputError

#: Each unit of length in metres.
METRES = {"pm": 1e-12, "Å": 1e-10, "nm": 1e-9, "µm": 1e-6, "mm": 1e-3, "cm": 1e-2, "m": 1.0}
METRES |= {"km": 1e3, "in": 0.0254, "ft": 0.3048}
#: Programs write these when they know nothing of the subject's size.
SCREEN_DPI = (1, 72, 96, 144)

_SPELLINGS = {
    "pm": "pm|picomet(er|re)s?",
    "Å": "å|angstroms?",
    "nm": "nm|nanomet(er|re)s?",
    "µm": r"(u|µ|μ|\\u00b5)m|microns?|micromet(er|re)s?",
    "mm": "mm|millimet(er|re)s?",
    "cm": "cm|centimet(er|re)s?",
    "m": "m|met(er|re)s?",
    "km": "km|kilomet(er|re)s?",
    "in": "in|inch(es)?",
    "ft": "ft|foot|feet",
}


@dataclass(frozen=True)
class Calibration:
    """What a file says of its pixels. ``Calibration()`` says nothing, and measures in pixels."""

    height: float = 1.0
    width: float = 1.0
    unit: str = "px"  # or one of METRES
    spacing: float | None = None  # between the slices of a Z-stack, in the same unit
    #: GeoTIFF's tags as (code, type, count, value), for outputs on the same grid of pixels.
    georeference: tuple[tuple[int, int, int, Any], ...] = ()

    @staticmethod
    def of(height: Any, width: Any, unit: Any, spacing: Any = None) -> Calibration:
        """From a file's own numbers and spelling. What makes no sense is unknown."""
        symbol = _symbol(str(unit))
        if symbol is None or not (_is_length(height) and _is_length(width)):
            return Calibration()
        depth = _rounded(spacing) if _is_length(spacing) else None
        return Calibration(_rounded(height), _rounded(width), symbol, depth)

    @staticmethod
    def of_dpi(down: float, across: float) -> Calibration:
        """From dots per inch, as scanners give them, in the unit that suits the size."""
        if not (_is_length(down) and _is_length(across)) or round(across, 1) in SCREEN_DPI:
            return Calibration()
        return Calibration.of(25.4 / down, 25.4 / across, "mm").in_handy_unit()

    @staticmethod
    def parse(text: str) -> Calibration:
        """From a pixel's side as users type it.

        Examples
        --------
        >>> Calibration.parse("0.5 um").area, Calibration.parse("0.5 um").unit
        (0.25, 'µm')
        """
        match = re.fullmatch(r"\s*((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*(\S+?)(/px)?\s*", text)
        parsed = Calibration.of(match[1], match[1], match[2]) if match else Calibration()
        if not parsed.known:
            raise InputError(
                f"a pixel size is a positive number and a unit, such as 0.1mm or 4nm, not {text!r}"
            )
        return parsed

    @property
    def known(self) -> bool:
        return self.unit != "px"

    @property
    def area(self) -> float:
        """Of one pixel, in the unit squared."""
        return self.height * self.width

    def to(self, unit: str) -> Calibration:
        """A known size in another unit."""
        factor = METRES[self.unit] / METRES[unit]
        height, width = _rounded(self.height * factor), _rounded(self.width * factor)
        spacing = self.spacing and _rounded(self.spacing * factor)
        return replace(self, height=height, width=width, unit=unit, spacing=spacing)

    def in_handy_unit(self) -> Calibration:
        """In the largest of m, mm, µm and nm of which a pixel is at least a hundredth."""
        if not self.known:
            return self
        side = self.width * METRES[self.unit]
        return self.to(next((u for u in ("m", "mm", "µm") if side >= METRES[u] / 100), "nm"))

    def overridden(self, given: Calibration | None) -> Calibration:
        """With the pixel size that the user gave, if any, in place of the file's."""
        if given is None:
            return self
        spacing = self.to(given.unit).spacing if self.known else None
        return replace(given, spacing=spacing, georeference=self.georeference)

    def upright(self, orientation: int) -> Calibration:
        """For the picture as an EXIF orientation turns it, which a georeference does not fit."""
        if not 2 <= orientation <= 8:
            return self
        height, width = (self.width, self.height) if orientation > 4 else (self.height, self.width)
        return Calibration(height, width, self.unit, self.spacing)


def _symbol(unit: str) -> str | None:
    spelt = (own for own, names in _SPELLINGS.items() if re.fullmatch(names, unit.strip().lower()))
    return next(spelt, None)


def _is_length(value: Any) -> bool:
    try:
        return 0 < float(value) < math.inf
    except TypeError, ValueError:
        return False


def _rounded(value: Any) -> float:
    """Files hold fractions of 32-bit numbers, so that 0.65 comes back as 0.6500000001."""
    return float(f"{float(value):.8g}")
