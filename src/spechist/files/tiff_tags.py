"""What a TIFF page's tags say of its values: colours, alpha, no-data and the size of a pixel."""

from contextlib import suppress
from dataclasses import replace
from typing import Any
from xml.etree import ElementTree

import numpy as np
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, PLANARCONFIG

from .calibration import METRES, Calibration
from .decoding import Decoded, divide_by_alpha, opaque

#: Of the pixels that are not transparent, real alpha has at least this share opaque ...
OPAQUE_SHARE = 0.1
#: ... or this share on an even slope, as in a vignette. A measured band is noisier.
SMOOTH_SHARE = 0.9

_GEOREFERENCE = (33550, 33922, 34264, 34735, 34736, 34737, 50844)
_JPEG = (COMPRESSION.JPEG, COMPRESSION.OJPEG, COMPRESSION.JPEG_LOSSY, COMPRESSION.ALT_JPEG)
_COLOUR_BANDS = {PHOTOMETRIC.RGB: 3, PHOTOMETRIC.YCBCR: 3, PHOTOMETRIC.SEPARATED: 4}
_CONVERTED = (PHOTOMETRIC.CIELAB, PHOTOMETRIC.ICCLAB, PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV)
_DOTS_PER_INCH = {2: 1, 3: 2.54, 4: 25.4, 5: 25_400}  # of one dot per ResolutionUnit
_GEO_UNITS = {9001: "m", 9002: "ft", 9003: "ft"}


def needs_libtiff(page: Any) -> bool:
    """Whether its colours are in a space that tifffile does not turn into RGB."""
    by_codec = page.compression in _JPEG or page.compression in (33003, 33005, 34712)  # JPEG 2000
    return page.photometric in _CONVERTED or (
        page.photometric == PHOTOMETRIC.YCBCR and not by_codec
    )


def is_plain_lzw(page: Any) -> bool:
    """Whether it is grey or RGB in LZW strips, of which libtiff and tifffile make the same."""
    return (
        page.compression == COMPRESSION.LZW
        and page.photometric in (PHOTOMETRIC.MINISBLACK, PHOTOMETRIC.RGB)
        and page.bitspersample in (8, 16)
        and page.dtype.kind == "u"
        and page.planarconfig == PLANARCONFIG.CONTIG
        and page.imagedepth == 1
        and not page.is_tiled
        and all(page.databytecounts)
    )


def declares_alpha(page: Any) -> bool:
    """OpenCV declares nothing of its fourth sample."""
    if page.extrasamples:
        return page.extrasamples[0] != EXTRASAMPLE.UNSPECIFIED
    return page.photometric == PHOTOMETRIC.RGB and page.samplesperpixel == 4


def is_alpha(windows: np.ndarray, page: Any) -> bool:
    """Whether a band that is declared as alpha looks it, in windows x height x width x bands.

    tifffile and GDAL declare any fourth band as alpha unless they are told otherwise.
    """
    if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        return True
    band = windows[..., _COLOUR_BANDS.get(page.photometric, 1)]
    shown = band[band != 0]
    if not shown.size:
        return not windows.any()
    full, peak = opaque(band.dtype), shown.max()
    if np.mean(shown == peak) >= (OPAQUE_SHARE if peak in (full, 255) else 0.5):
        return True
    if min(band.shape[1:]) < 3 or not 0.9 * full <= peak <= full:
        return False
    bends = (np.abs(np.diff(band.astype(np.float32), 2, axis)) for axis in (1, 2))
    return all(np.mean(bend <= full / 200) >= SMOOTH_SHARE for bend in bends)


def interpret(values: np.ndarray, page: Any, *, has_alpha: bool, stored: bool) -> Decoded:
    """Height x width x bands as the page holds them, to what they show."""
    alpha = _has_data(values, page)
    if values.dtype == bool:
        values = values.astype(np.uint8) * np.uint8(
            1 if page.photometric == PHOTOMETRIC.PALETTE else 255
        )
    elif not stored and page.photometric != PHOTOMETRIC.PALETTE:
        values = _at_full_depth(values, page.bitspersample)
    if has_alpha:
        index = _COLOUR_BANDS.get(page.photometric, 1)
        own, values = values[..., index], np.delete(values, index, axis=2)
        if page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
            divide_by_alpha(values, own)
        alpha = own if alpha is None else own * alpha
    palette = _palette(page) if values.shape[2] == 1 else None
    if palette is not None and stored:
        return Decoded(values, alpha, (palette >> 8 * (palette.itemsize - 1)).astype(np.uint8))
    if palette is not None:
        values = palette[values[..., 0]]
    elif page.photometric == PHOTOMETRIC.MINISWHITE and values.dtype.kind == "u" and not stored:
        values = ~values
    elif page.photometric == PHOTOMETRIC.SEPARATED and values.shape[2] == 4:
        left = opaque(values.dtype) - values.astype(np.float32)
        rgb = left[..., :3] * left[..., 3:] / opaque(values.dtype)
        values = (rgb if values.dtype.kind == "f" else rgb.round()).astype(values.dtype)
    return Decoded(values, alpha, lossy=page.compression in _JPEG)


def _has_data(values: np.ndarray, page: Any) -> np.ndarray | None:
    """Black and white are also the values of real pixels in some band, so those need all bands."""
    text = page.tags.valueof("GDAL_NODATA")
    try:
        marker = float(text.replace(",", "."))
    except AttributeError, ValueError:
        return None
    if values.dtype.kind == "f":
        limit = np.finfo(values.dtype).max
        at_limit = np.isfinite(marker) and abs(marker) >= float(limit) * (1 - 1e-5)  # few digits
        absent = np.abs(values) >= limit * (1 - 1e-5) if at_limit else values == marker
        absent |= np.isnan(values)
    else:
        absent = values == marker
    return ~(absent.all(2) if marker == 0 or values.itemsize == 1 else absent.any(2))


def _at_full_depth(values: np.ndarray, bits: Any) -> np.ndarray:
    """Packed samples, such as 4 or 12 bits, with white at their type's maximum."""
    if values.dtype.kind != "u" or bits == 8 * values.itemsize or not isinstance(bits, int):
        return values
    return np.rint(values * (opaque(values.dtype) / ((1 << bits) - 1))).astype(values.dtype)


def _palette(page: Any) -> np.ndarray | None:
    """Entries x 3, in 8 bits where those lose nothing. Writers widen 8 bits in three ways."""
    if page.photometric != PHOTOMETRIC.PALETTE or page.colormap is None:
        return None
    entries = np.ascontiguousarray(page.colormap.T)
    if entries.max() < 256:
        return entries.astype(np.uint8)
    widened = not (entries % 257).any() or not (entries % 256).any()
    return (entries >> 8).astype(np.uint8) if widened else entries


def calibration_of(page: Any) -> Calibration:
    """From the most specific metadata that the file has. What cannot be parsed says nothing."""
    found = Calibration()
    for source in _ome, _imagej, _geotiff, _instrument, _resolution:
        with suppress(LookupError, TypeError, ValueError, ArithmeticError, ElementTree.ParseError):
            found = found if found.known else source(page)
    tags = [page.tags[code] for code in _GEOREFERENCE if code in page.tags]
    georeference = tuple((tag.code, int(tag.dtype), tag.count, tag.value) for tag in tags)
    return replace(found, georeference=georeference).upright(page.tags.valueof("Orientation", 1))


def _ome(page: Any) -> Calibration:
    described = ElementTree.fromstring(page.parent.pages.first.description).findall(".//{*}Pixels")
    sizes = [own.attrib for own in described if own.get("SizeX") == str(page.imagewidth)][0]  # noqa: RUF015
    unit = sizes.get("PhysicalSizeXUnit", "µm")

    def along(axis: str) -> float:
        own_unit = sizes.get(f"PhysicalSize{axis}Unit", "µm")
        return float(sizes.get(f"PhysicalSize{axis}", 0)) * METRES.get(own_unit, 1e-6)

    metres = Calibration.of(along("Y") or along("X"), along("X"), "m", along("Z"))
    return metres.to(unit if unit in METRES else "µm")


def _imagej(page: Any) -> Calibration:
    metadata, (across, down) = page.parent.imagej_metadata, _dots(page)
    return Calibration.of(1 / down, 1 / across, metadata["unit"], metadata.get("spacing"))


def _geotiff(page: Any) -> Calibration:
    """Degrees are no length."""
    keys = page.geotiff_tags
    if keys["GTModelTypeGeoKey"] != 1:
        return Calibration()
    if "ModelPixelScale" in keys:
        width, height = keys["ModelPixelScale"][:2]
    else:
        width, height = np.hypot(*np.array(keys["ModelTransformation"])[:2, :2])
    return Calibration.of(abs(height), width, _GEO_UNITS[keys.get("ProjLinearUnitsGeoKey", 9001)])


def _instrument(page: Any) -> Calibration:
    """Aperio's scanners, FEI's and Zeiss's electron microscopes, and Zeiss's confocal ones."""
    file = page.parent
    if page.description.startswith("Aperio"):
        side = page.description.partition("|MPP = ")[2].partition("|")[0]
        return Calibration.of(side, side, "µm")
    if file.is_fei:
        scan = file.fei_metadata["Scan"]
        return Calibration.of(scan["PixelHeight"], scan["PixelWidth"], "m").in_handy_unit()
    if file.is_sem:
        entries = file.sem_metadata
        _, side, unit = entries.get("ap_image_pixel_size") or entries["ap_pixel_size"]
        return Calibration.of(side, side, unit)
    height, width, spacing = (file.lsm_metadata[f"VoxelSize{axis}"] for axis in "YXZ")
    return Calibration.of(height, width, "m", spacing).in_handy_unit()


def _resolution(page: Any) -> Calibration:
    """A scanner's dots per inch. A camera's say nothing of its subject."""
    if "ExposureTime" in page.tags.valueof("ExifTag", {}) or 33922 in page.tags:
        return Calibration()
    (across, down), factor = _dots(page), _DOTS_PER_INCH[page.resolutionunit]
    return Calibration.of_dpi(down * factor, across * factor)


def _dots(page: Any) -> tuple[float, float]:
    across, down = page.tags["XResolution"].value, page.tags["YResolution"].value
    return across[0] / across[1], down[0] / down[1]
