"""Inspections as plain records with physical sizes, and as overlays on the disk."""

import os
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..errors import InputError
from ..files.atomic import check_output
from ..files.calibration import Calibration
from ..files.decoding import FilePath
from ..files.reading import read_calibration, stem
from ..images import Batch, Collection, Workers, map_batches
from ..images.threads import serial_blas
from ..inspector.model import InspectorModel
from ..inspector.results import Defect, Inspection

type Record = dict[str, Any]


@serial_blas()
def verdicts(
    model: InspectorModel,
    images: Sequence[FilePath],
    workers: Workers,
    folder: Path | None = None,
    pixel_size: Calibration | None = None,
) -> list[Record | None]:
    """A record for each image, or None once `workers.on_error` has heard of it.

    Whoever inspects a part also writes its overlay into the folder, so no map travels or waits.
    """
    overlays = _overlay_paths(images, folder) if folder else {}
    collection = Collection.of(images)
    sources = dict(zip(collection.names, collection.absolute().sources, strict=True))
    return map_batches(
        _Recorder(model, sources, overlays, pixel_size), collection, model.domain, workers
    )


@dataclass(frozen=True)
class _Recorder:
    model: InspectorModel
    sources: Mapping[str, FilePath]  # by name, as are the overlays
    overlays: Mapping[str, Path]
    pixel_size: Calibration | None

    def __call__(self, batch: Batch, threads: int) -> list[Record]:
        results = self.model.judge(batch, threads)
        for name, pixels, result in zip(batch.names, batch.pixels, results, strict=True):
            if name in self.overlays:
                from ..files.writing import write_image
                from ..inspector.overlay import captioned, overlay

                picture = overlay(pixels, result.map, self.model.domain.peak)
                write_image(self.overlays[name], captioned(picture, result))
        return [self._record(*pair) for pair in zip(batch.names, results, strict=True)]

    def _record(self, name: str, result: Inspection) -> Record:
        defects, scale = result.defects, Calibration()
        if defects:
            scale = read_calibration(self.sources[name]).overridden(self.pixel_size)
        score = round(result.score, 4)
        return {
            "path": name,
            "verdict": "pass" if result.passed else "reject",
            "score": score if result.passed else max(score, 1.0001),
            "defects": [_measured(defect, scale) for defect in defects],
        }


def _measured(defect: Defect, scale: Calibration) -> Record:
    """Lengths are in the unit and the area in its square, but ``box`` stays in pixels."""
    top, left, bottom, right = defect.box
    sizes = {
        "x": left * scale.width,
        "y": top * scale.height,
        "width": (right - left) * scale.width,
        "height": (bottom - top) * scale.height,
        "area": defect.area * scale.area,
    }
    shown = {name: float(f"{own:.6g}") if scale.known else int(own) for name, own in sizes.items()}
    return {**shown, "unit": scale.unit, "peak": round(defect.peak, 4), "box": list(defect.box)}


def _overlay_paths(images: Sequence[FilePath], folder: Path) -> dict[str, Path]:
    """Named by each image's stem. Where stems repeat, the images' own folders are kept."""
    homes = {str(image): Path(image).absolute() for image in images}
    stems = {str(image): stem(image) for image in images}
    common = os.path.commonpath([os.path.normpath(own.parent) for own in homes.values()] or ["."])
    counts, paths = Counter(own.casefold() for own in stems.values()), {}
    for name, home in homes.items():
        paths[name] = folder.absolute() / f"{stems[name]}-overlay.png"
        if counts[stems[name].casefold()] > 1:
            inside = os.path.relpath(home.parent, common)
            paths[name] = folder.absolute() / inside / f"{stems[name]}{home.suffix}-overlay.png"
    inputs = {os.path.realpath(home) for home in homes.values()}
    for path in paths.values():
        if os.path.realpath(path) in inputs:
            raise InputError(f"{path}: the overlay would replace an input; choose another folder")
    for parent, path in {path.parent: path for path in paths.values()}.items():
        parent.mkdir(parents=True, exist_ok=True)
        check_output(path)
    return paths
