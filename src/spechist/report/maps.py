"""Runs a sweep straight into files, so that no result is ever whole in memory."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ..errors import InputError
from ..files.writing import TIFF, write_image, write_strips
from ..images import Workers
from ..images.sweep import Sweep
from .overlay import Preview

#: The shares of an anomaly map above these values are reported.
LEVELS = (1.5, 2.0, 3.0)


class Anomalies(NamedTuple):
    highest: float
    row: int
    column: int
    shares: dict[float, float]  # of the visible pixels, above each of a few values


def check_exact(path: Path, *, deep: bool) -> None:
    """Refuse a format that would change values. Only TIFF holds floats and 32 bits."""
    suffixes = TIFF if deep else (".png", *TIFF)
    if path.suffix.lower() not in suffixes:
        raise InputError(f"{path}: only {' or '.join(suffixes)} can hold these values exactly")


def write_anomalies(sweep: Sweep, path: Path, overlay: Path, workers: Workers) -> Anomalies:
    """Write an anomaly map and its overlay."""
    check_exact(path, deep=True)
    preview, levels = Preview(sweep.raster), (0, *LEVELS)
    peaks, counts = [], np.zeros(len(levels), int)

    def strips() -> Iterator[np.ndarray]:
        for row, strip in zip(sweep.raster.grid, preview.watch(sweep.strips(workers)), strict=True):
            y, x = divmod(int(strip.argmax()), strip.shape[1])
            peaks.append((float(strip[y, x]), row[0].top + y, x))
            counts[:] += [np.count_nonzero(strip > level) for level in levels]
            yield strip

    write_strips(path, sweep.raster.shape[0], strips())
    write_image(overlay, preview.anomalies())
    shares = (counts[1:] / max(counts[0], 1)).tolist()
    return Anomalies(*max(peaks), dict(zip(LEVELS, shares, strict=True)))
