"""What an inspection says of one part."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..engine import resample, warp
from ..features.dense import CELL
from .cells import Shape

#: Past the threshold, a score grows by 1 with this much evidence. Below, it falls towards 0.
SCALE = 2.0


class Defect(NamedTuple):
    """A connected region of the map above the threshold, in pixels."""

    box: tuple[int, int, int, int]  # top, left, bottom, right; ``image[top:bottom, left:right]``
    area: int
    peak: float  # the map's highest value in it


@dataclass(frozen=True, eq=False)
class Inspection:
    """One part's result. Its map is drawn when first asked for, so many results take little room.

    Attributes
    ----------
    score : float
        The map's highest value. Higher is worse, and the threshold is 1.
    passed : bool
    map : ndarray
        Float32, of the image's height and width. Pixels that were not judged are 0.
    defects : list of Defect
        The worst first. A part has some if, and only if, it is rejected.
    """

    score: float
    shape: Shape
    _cells: np.ndarray = field(repr=False)  # scores, on a grid of the image
    _cell: float = field(repr=False)  # their side in pixels
    _mask: np.ndarray | None = field(repr=False)  # in bits

    @staticmethod
    def of(
        evidence: np.ndarray,
        judged: np.ndarray | None,
        octave: int,
        pose: np.ndarray | None,
        mask: np.ndarray | None,
        shape: Shape,
    ) -> Inspection:
        """From evidence past the threshold, on the cells of an octave of the aligned image."""
        steps = evidence / np.float32(SCALE)
        scores, cell = np.exp(np.minimum(steps, 0)) + np.maximum(steps, 0), CELL * 2.0**octave
        if judged is not None:
            scores *= judged
        score = float(scores.max())
        if pose is not None:
            scores, cell = _turned_back(scores, pose, cell, shape), cell / 2
        return Inspection(score, shape, scores, cell, None if mask is None else np.packbits(mask))

    @property
    def passed(self) -> bool:
        return self.score <= 1

    @cached_property
    def map(self) -> np.ndarray:
        return self.drawn()

    def drawn(self) -> np.ndarray:
        """The map, which is not kept."""
        height, width = (round(side * self._cell) for side in self._cells.shape)
        values = resample(self._cells, (height, width))[: self.shape[0], : self.shape[1]]
        if self._mask is not None:
            values *= np.unpackbits(self._mask, count=values.size).reshape(self.shape)
        peak = np.unravel_index(values.argmax(), self.shape)
        values = values * np.float32(self.score / max(values[peak], 1e-30))  # no pixel is a centre
        values[peak] = self.score
        return values

    @cached_property
    def defects(self) -> list[Defect]:
        if self.passed:
            return []
        from scipy import ndimage

        regions, _ = ndimage.label(self.map > 1, np.ones((3, 3)))
        found = []
        for number, (rows, columns) in enumerate(ndimage.find_objects(regions), 1):
            values = self.map[rows, columns][regions[rows, columns] == number]
            box = rows.start, columns.start, rows.stop, columns.stop
            found.append(Defect(box, len(values), float(values.max())))
        return sorted(found, key=lambda defect: -defect.peak)


def past_threshold(scores: np.ndarray) -> np.ndarray:
    """The evidence that gives these scores."""
    return SCALE * (np.log(np.clip(scores, 1e-30, 1)) + np.maximum(scores - 1, 0))


def _turned_back(scores: np.ndarray, pose: np.ndarray, cell: float, shape: Shape) -> np.ndarray:
    """On half-cells of the image as it was taken. What lay outside the frame gets 0."""
    height, width = (int(-(-side // (cell / 2))) for side in shape)
    matrix = np.linalg.inv(pose @ _to_pixels(cell, -1)) @ _to_pixels(cell / 2, 0)
    return warp(np.pad(scores, 1), matrix[:2], (height, width), cubic=False)


def _to_pixels(cell: float, first: int) -> np.ndarray:
    """From places in a grid whose first cell has this number."""
    centre = (first + 0.5) * cell - 0.5
    return np.array([[cell, 0, centre], [0, cell, centre], [0, 0, 1]])
