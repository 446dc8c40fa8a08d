"""A part's worst place, enlarged, beside the good part that looks most like it there."""

import os
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ..engine import warp
from ..features.dense import CELL
from ..files.writing import check_figure, write_figure
from ..images import Batch, Collection, Workers, map_batches
from ..images.threads import serial_blas
from .cells import Cells
from .model import InspectorModel, Part
from .overlay import OUTLINE, overlay, photograph
from .results import Inspection

if TYPE_CHECKING:
    from matplotlib.figure import Figure

#: A close-up has this many pixels a side, and shows at least this many cells.
CLOSE_UP, LEAST_CELLS = 384, 8
#: What each cue of a detector says, in the order of `Detector.cues`.
FINDINGS = (
    "its lines or spots are stronger than good parts show there",
    "it looks like damage, and not like the good parts' own variation",
    "no good part looks like it there",
)
#: And what each of `Grain.marks` says.
MARKS = (
    "a bright streak runs further than any on good parts",
    "a dark streak runs further than any on good parts",
    "it is smoother than any patch of good parts",
)


@dataclass(frozen=True, eq=False)
class Diagnosis:
    """Why a part passed or was rejected.

    Attributes
    ----------
    result : Inspection
    place : tuple of int
        The row and column of the map's peak.
    finding : str
        What speaks most against that place.
    nearest : str
        The name of the good part that looks most like it there.
    overlay, close_up, good_close_up : ndarray
        RGB bytes. The last is None unless the model keeps images.
    """

    result: Inspection
    place: tuple[int, int]
    finding: str
    nearest: str
    overlay: np.ndarray
    close_up: np.ndarray
    good_close_up: np.ndarray | None
    side: float  # of the close-ups, in the image's pixels

    @property
    def summary(self) -> str:
        verdict, where = "Passed" if self.result.passed else "Rejected", self.place
        start = f"{verdict}, with a score of {self.result.score:.2f} against a threshold of 1."
        end = "is within the good parts' range" if self.result.passed else f"fails: {self.finding}"
        return f"{start} Its worst place, at row {where[0]} and column {where[1]}, {end}."

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw it to a PNG, SVG or PDF file."""
        check_figure(path)
        write_figure(path, self._figure())

    def _figure(self) -> Figure:
        from matplotlib.figure import Figure
        from matplotlib.patches import Rectangle

        figure = Figure((12, 4.9), layout="constrained")
        figure.suptitle(self.summary.replace(". ", ".\n"), fontsize=13)
        whole, near, good = figure.subplots(1, 3)
        (height, width), (y, x), half = self.result.shape, self.place, self.side / 2
        whole.imshow(self.overlay, extent=(0, width, height, 0))
        frame = Rectangle((x - half, y - half), self.side, self.side, fill=False, ec="c", lw=1.2)
        whole.add_artist(frame)
        whole.set_title("The part, with its map", fontsize=11)
        near.imshow(self.close_up)
        colour = "black" if self.result.passed else tuple(np.divide(OUTLINE, 300))
        near.set_title(f"The framed {self.side:.0f} pixels", fontsize=11, color=colour)
        name = "".join(letter if letter.isprintable() else " " for letter in self.nearest[-36:])
        good.set_title(f"Most alike there: {name}", fontsize=11, parse_math=False)
        if self.good_close_up is None:
            advice = "Train with --keep-images\nto see the good part here."
            good.text(0.5, 0.5, advice, ha="center", va="center", color="0.4")
        else:
            good.imshow(self.good_close_up)
        for axes in whole, near, good:
            axes.set_axis_off()
        return figure


@serial_blas()
def diagnose(model: InspectorModel, image: Collection, workers: Workers) -> Diagnosis:
    """Explain the verdict on a collection's one image."""
    return map_batches(lambda *job: [_diagnosis(model, *job)], image, model.domain, workers)[0]


def _diagnosis(model: InspectorModel, batch: Batch, threads: int) -> Diagnosis:
    [result], white = model.judge(batch, threads), model.domain.peak
    y, x = map(int, np.unravel_index(result.map.argmax(), result.shape))
    part = model.framing.aligned(model.framing.masked(batch, 0))
    to_frame = np.eye(3) if part.pose is None else np.linalg.inv(part.pose)
    shares = np.clip((to_frame @ (y, x, 1))[:2] / part.pixels.shape[1:], 0, 0.999)
    finding, nearest = _findings(model, part, shares)
    top, left, bottom, right = result.defects[0].box if result.defects else (y, x, y, x)
    least = LEAST_CELLS * CELL * 2.0 ** model.detectors[0].octave
    side = min(max(least, 2.2 * max(y - top, bottom - y, x - left, right - x)), min(result.shape))
    zoom = side / CLOSE_UP
    view = np.array([[zoom, 0, y - side / 2], [0, zoom, x - side / 2], [0, 0, 1]])
    good = None
    if model.parts.pictures:
        kept = model.parts.pictures[nearest].transpose(2, 0, 1)
        to_kept = np.diag([*np.divide(kept.shape[1:], part.pixels.shape[1:]), 1]) @ to_frame
        good = _close_up(kept, to_kept @ view, 255)
    pictures = (
        overlay(batch.pixels[0], result.map, white, 1024),
        _close_up(batch.pixels[0], view, white),
    )
    return Diagnosis(
        result, (y, x), finding, str(model.parts.names[nearest]), *pictures, good, side
    )


def _findings(model: InspectorModel, part: Part, shares: np.ndarray) -> tuple[str, int]:
    """By the detector that speaks loudest at a place, given as shares of the frame's sides."""

    def there(planes: np.ndarray) -> np.ndarray:
        return planes[..., *(shares * planes.shape[-2:]).astype(int)]

    found = []
    for detector in model.detectors:
        own = part.at(detector.octave)
        cells = Cells.of(model.framing.tails, own.pixels, own.mask)
        cues = np.array(detector.fusion.weighted(*detector.cues(cells)))
        rises = there(cues) - np.quantile(cues, 0.95, (1, 2))
        nearest = int(there(detector.distances(cells.appearance())).argmin())
        loudness = float(there(detector.evidence(cells))) - model.threshold
        found.append((loudness, FINDINGS[rises.argmax()], nearest))
        overt = zip(detector.overt(own.pixels, cells), MARKS, strict=False)
        found += [(float(there(evidence)), mark, nearest) for evidence, mark in overt]
    return max(found)[1:]


def _close_up(pixels: np.ndarray, view: np.ndarray, white: float) -> np.ndarray:
    bands = warp(pixels, view[:2], (CLOSE_UP, CLOSE_UP))
    return photograph(np.maximum(bands, min(pixels.min(), 0)), white).astype(np.uint8)
