"""Evidence that a cell is defective: the sum of three cues, each blind where another sees.

The *envelope* finds responses stronger than any good part shows at that place: specks and cracks.
The *memory* finds places unlike every good part: missing, misplaced and stained pieces.
The *perceptron* has learnt which departures look like damage, and which are harmless variation.

None of them objects much to a flawless piece of the wrong material, so an image that lies far
from every good part as a whole is rejected as a whole.
"""

from collections.abc import Callable
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import product

import numpy as np

from ..base.records import check_arrays
from ..engine.matching import Grids
from ..engine.pyramid import smooth
from ..errors import InputError
from ..images.raster import even_slices
from ..images.threads import spread
from ..learning.network import Network
from .cells import Cells, enlarged, nearness, stretched, unpack
from .grain import Grain, grain_limits

Grid = np.ndarray
#: What a row of the perceptron's inputs shows.
SOUND, SIMULATED, REAL = KINDS = range(3)


@dataclass(frozen=True)
class Fusion:
    """How the cues make evidence. It is 0 for the worst cell of the median good part."""

    TAG = "fusion"

    #: The cues' weights, and the most by which the first two may speak for a cell.
    envelope: float
    perceptron: float
    memory: float
    floors: tuple[float, float] = (-0.4, -1.5)
    #: Filters see the image's mirror at its border, which counts for this much less.
    border: float = 0.8
    #: The log-odds by which a defect like those shown is likelier than its share in training.
    real_odds: float = 3.0
    #: The memory also speaks alone, of a cell and of the whole image, from this many times the
    #: usual distance on. Twice as far is this much evidence.
    alone_from: tuple[float, float] = (1.4, 1.7)
    alone: float = 4.0
    #: The median good part's `Detector.measures`, each at its highest.
    usual: tuple[float, float, float] = (0, 1, 1)

    def __post_init__(self) -> None:
        finite = np.isfinite(np.hstack(astuple(self))).all()
        if not (finite and min(*self.alone_from, *self.usual[1:]) > 0):
            raise InputError(f"impossible weights: {self}")

    def log_odds(self, perceptron: Network, cells: Cells) -> np.ndarray:
        """Of a simulated defect. Looking like a bad part that was shown can only add to them."""
        odds, *real = perceptron.logits(cells.inputs())
        return _softened(odds + np.logaddexp(real[0] + self.real_odds, 0) if real else odds)

    def weighted(self, excess: Grid, suspicion: Grid, strangeness: Grid) -> list[Grid]:
        return [
            np.maximum(self.envelope * excess, self.floors[0]),
            np.maximum(self.perceptron * suspicion, self.floors[1]),
            self.memory * strangeness,
        ]

    def evidence(self, total: Grid, strangeness: Grid, remoteness: Grid) -> Grid:
        limits = np.multiply(self.usual[1:], self.alone_from).tolist()
        alone = self.alone * (np.maximum(strangeness / limits[0], remoteness / limits[1]) - 1)
        summed = total - self.usual[0]
        # Where it is the whole that is wrong, the sum still says where most.
        return np.where(alone > 0, np.maximum(summed, alone + total / 8), summed)


@dataclass(frozen=True, eq=False)
class Sample:
    """What a detector keeps of one image, so that it can learn again without it."""

    TAG = "part-sample"

    cells: Cells | None  # packed; None for a bad part
    rows: np.ndarray  # packed inputs of the perceptron, from altered copies
    kinds: np.ndarray  # of the rows
    grain: np.ndarray | None = None  # a good part's `Grain.summary`

    def __post_init__(self) -> None:
        known = self.kinds.dtype.kind == "i" and np.isin(self.kinds, KINDS).all()
        if not known or self.rows.ndim != 2 or self.kinds.shape != self.rows.shape[:1]:
            raise InputError("a part's rows do not fit their kinds")
        if self.grain is not None:
            check_arrays(self, grain="m")
            if len(self.grain) != 4:
                raise InputError("a part's grain must be four numbers")


@dataclass(frozen=True, eq=False)
class Detector:
    """For images reduced by ``octave`` octaves, or doubled if that is -1."""

    TAG = "detector"

    octave: int
    good: tuple[Sample, ...]
    bad: tuple[Sample, ...]
    envelopes: tuple[np.ndarray, ...]  # for each level: contrasts x rows x columns
    typical: np.ndarray  # how far a good part lies from the nearest other at each place
    overall: np.ndarray  # good parts x `Cells.overall`
    perceptron: Network  # the log-odds of simulated defects, and of real ones if any were shown
    allowance: np.ndarray  # the suspicion that good parts aroused at each place, past the usual
    fusion: Fusion

    def __post_init__(self) -> None:
        check_arrays(self, typical="yx", allowance="ij", overall="nf")
        if not (self.good and -1 <= self.octave <= 16 and len(self.envelopes) > 1):
            raise InputError("a detector needs good parts, an octave and envelopes")

    def check(self, widths: list[int], n_tones: int) -> None:
        """Refuse to stand in a model with other features than its own."""
        kept = [one.cells and [len(level) for level in one.cells.levels] for one in self.good]
        inputs = {self.perceptron.shape[0], *(one.rows.shape[1] for one in self.good + self.bad)}
        limits = [(len(own) - n_tones, own.ndim, bool(own.size)) for own in self.envelopes]
        if (
            kept != [widths] * len(kept)
            or inputs != {sum(widths) + 2}
            or self.overall.shape[1] != 2 * sum(widths)
            or limits != [(width, 3, True) for width in widths]
        ):
            raise InputError("a detector does not fit the model's features")

    def evidence(self, cells: Cells, threads: int = 1) -> np.ndarray:
        """On the first level's grid."""
        return self.fusion.evidence(*self.measures(cells, threads))

    def overt(self, pixels: np.ndarray, cells: Cells, threads: int = 1) -> list[Grid]:
        """On a coarse surface, the evidence of each of `Grain.marks`, past its own limit."""
        if self._grain_limits is None:
            return []
        return [*Grain.of(pixels, cells, threads).evidence(self._grain_limits)]

    def measures(self, cells: Cells, threads: int = 1) -> tuple[Grid, Grid, Grid]:
        """The sum of the cues, the memory's alone, and the distance to the nearest whole image.

        The sum is taken from the image's own median, which drifts from one batch to the next.
        """
        cues = self.cues(cells, threads)
        total = sum(
            self.fusion.weighted(*cues), -self.fusion.border * nearness(cells.shape).max(0) ** 2
        )
        judged = (total if cells.judged is None else total[cells.judged]).ravel()
        median = np.partition(judged, len(judged) // 2)[len(judged) // 2]
        return total - median, cues[2], np.linalg.norm(self.overall - cells.overall(), axis=1).min()

    def cues(self, cells: Cells, threads: int = 1) -> list[Grid]:
        cues: list[Callable[[Cells], Grid]] = [self.excess, self.suspicion, self.strangeness]
        return spread(lambda cue: cue(cells), cues, threads)

    def excess(self, cells: Cells) -> np.ndarray:
        """How far the strongest channel passes the envelope, summed over the levels."""
        total = np.zeros(cells.shape, np.float32)
        for index, limits in enumerate(self._envelopes):
            contrasts = cells.contrasts(index)
            contrasts -= stretched(limits, contrasts.shape[1:])
            total += enlarged(contrasts.max(0), index, cells.shape)
        return total

    def strangeness(self, cells: Cells) -> np.ndarray:
        """The distance to the nearest good cell nearby, over what is typical there."""
        query, grid = cells.appearance(), self.typical.shape
        ratios = np.empty(query.shape[1:], np.float32)
        down, across = (even_slices(ratios.shape[i], 3 * grid[i] // 2) for i in (0, 1))
        for piece in product(down, across):  # of an image much larger than the good ones
            nearest = np.sqrt(self.distances(query[:, *piece]).min(0))
            ratios[piece] = stretched(nearest / self.typical, ratios[piece].shape)
        return enlarged(_softened(ratios), 1, cells.shape)

    def suspicion(self, cells: Cells) -> np.ndarray:
        odds = self.fusion.log_odds(self.perceptron, cells)
        return odds - stretched(self.allowance, cells.shape)

    def distances(self, level: np.ndarray) -> np.ndarray:
        """Good parts x the memory's grid: squared distances."""
        return self._memory.distances(stretched(level, self.typical.shape))

    @cached_property
    def _envelopes(self) -> list[np.ndarray]:
        return [own.astype(np.float32) for own in self.envelopes]

    @cached_property
    def _grain_limits(self) -> np.ndarray | None:
        return grain_limits([one.grain for one in self.good if one.grain is not None])

    @cached_property
    def _memory(self) -> Grids:
        looks = (unpack(one.cells.appearance()) for one in self.good if one.cells)
        return Grids(np.array([stretched(own, self.typical.shape) for own in looks]))


def _softened(plane: np.ndarray) -> np.ndarray:
    """A lone cell counts a little less than several side by side."""
    return (plane + smooth(plane)) / 2
