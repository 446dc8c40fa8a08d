"""Evidence that a cell is defective: the sum of three cues, each blind where another sees.

The *envelope* finds responses stronger than any good part shows at that place: specks and cracks.
The *memory* finds places unlike every good part: missing, misplaced and stained pieces.
The *perceptron* has learnt which departures look like damage, and which are harmless variation.

None of them objects much to a flawless piece of the wrong material, so an image that lies far
from every good part as a whole is rejected as a whole.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import product

import numpy as np

from ..base.records import check_arrays
from ..engine.matching import Grids
from ..engine.pyramid import smooth
from ..errors import InputError
from ..images.raster import even_slices
from ..images.threads import spread
from ..learning.network import Network, Schedule, train_network
from .cells import Cells, dilated, enlarged, nearness, stretched, unpack

#: The envelope lies this many standard deviations above the good parts' mean, or at their most.
DEVIATIONS = 2.0
#: What the deviation is taken to be before any part is seen, as if from one part.
PRIOR_DEVIATION = 0.15
#: The weight of each level's envelope; of the perceptron; and of the memory, on a surface and on
#: parts whose layout never changes.
ENVELOPE, PERCEPTRON, MEMORY = 0.75, 0.2, (0.6, 2.6)
#: Neither the envelope nor the perceptron speaks for a cell by more than this.
FLOORS = -0.4, -1.5
#: Filters see the image's mirror at its border, which is less to be trusted by this much.
BORDER = 0.8
#: The log-odds by which a defect like those shown is likelier than its share in training.
REAL_ODDS = 1.0
#: The memory also speaks alone, of a cell and of the whole image, from this many times a good
#: part's usual distance on. Twice as far is this much evidence.
ALONE_FROM, ALONE = (1.4, 1.7), 4.0
#: The usual distance between whole images is at least this, as batches of one material differ.
LEAST_REMOTE = 1.7
#: What a row of the perceptron's inputs shows, and the share of each kind in training.
SOUND, SIMULATED, REAL = range(3)
SHARES = 0.92, 0.08, 0.04
#: The inputs are whitened to this power, and then get this much noise.
WHITENING, NOISE = 0.4, 0.25
FOLDS = 4


@dataclass(frozen=True, eq=False)
class Sample:
    """What a detector keeps of one image, so that it can learn again without it."""

    TAG = "part-sample"

    cells: Cells | None  # packed; None for a bad part
    rows: np.ndarray  # packed inputs of the perceptron, from altered copies
    kinds: np.ndarray  # of the rows

    def __post_init__(self) -> None:
        known = self.kinds.dtype.kind == "i" and np.isin(self.kinds, range(len(SHARES))).all()
        if not known or self.rows.ndim != 2 or self.kinds.shape != self.rows.shape[:1]:
            raise InputError("a part's rows do not fit their kinds")


@dataclass(frozen=True, eq=False)
class Detector:
    """For images reduced by ``octave`` octaves, or doubled if that is -1."""

    TAG = "detector"

    octave: int
    good: tuple[Sample, ...]
    bad: tuple[Sample, ...]
    envelopes: tuple[np.ndarray, ...]  # for each level: contrasts x rows x columns
    typical: np.ndarray  # how far a good part lies from the nearest other at each place
    weights: tuple[float, float]  # of the memory and of the perceptron
    perceptron: Network  # the log-odds of simulated defects, and of real ones if any were shown
    allowance: np.ndarray  # the suspicion that good parts aroused at each place, past the usual
    overall: np.ndarray  # good parts x `Cells.overall`
    #: The median good part's highest sum of the cues and strangeness, and its distance as a whole.
    usual: tuple[float, float, float] = (0, 1, 1)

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
            or limits != [(width, 3, True) for width in widths]
        ):
            raise InputError("a detector does not fit the model's features")

    def evidence(self, cells: Cells, threads: int = 1) -> np.ndarray:
        """On the first level's grid."""
        cues = self.cues(cells, threads)
        return _fused(_total(cues, cells), cues[-1], self.remoteness(cells), self.usual)

    def remoteness(self, cells: Cells) -> np.ndarray:
        """The whole image's distance to the nearest good one."""
        return np.linalg.norm(self.overall - cells.overall(), axis=1).min()

    def cues(self, cells: Cells, threads: int = 1) -> list[np.ndarray]:
        cues: list[Callable[[Cells], np.ndarray]] = [self.excess, self.suspicion, self.strangeness]
        return spread(lambda cue: cue(cells), cues, threads)

    def excess(self, cells: Cells) -> np.ndarray:
        """How far the strongest channel passes the envelope, summed over the levels."""
        total = np.zeros(cells.shape, np.float32)
        for index, limits in enumerate(self._envelopes):
            contrasts = cells.contrasts(index)
            contrasts -= stretched(limits, contrasts.shape[1:])
            total += enlarged(contrasts.max(0), index, cells.shape)
        return np.maximum(total * np.float32(ENVELOPE), np.float32(FLOORS[0]))

    def strangeness(self, cells: Cells) -> np.ndarray:
        """The distance to the nearest good cell nearby, over what is typical there."""
        query, grid = cells.appearance(), self.typical.shape
        ratios = np.empty(query.shape[1:], np.float32)
        down, across = (even_slices(ratios.shape[i], 3 * grid[i] // 2) for i in (0, 1))
        for piece in product(down, across):  # of an image much larger than the good ones
            nearest = np.sqrt(self.distances(query[:, *piece]).min(0))
            ratios[piece] = stretched(nearest / self.typical, ratios[piece].shape)
        return enlarged(_softened(ratios) * np.float32(self.weights[0]), 1, cells.shape)

    def suspicion(self, cells: Cells) -> np.ndarray:
        odds = _log_odds(self.perceptron, cells) - stretched(self.allowance, cells.shape)
        return np.maximum(odds * np.float32(self.weights[1]), np.float32(FLOORS[1]))

    def distances(self, level: np.ndarray) -> np.ndarray:
        """Good parts x the memory's grid: squared distances."""
        return self._memory.distances(stretched(level, self.typical.shape))

    @cached_property
    def _envelopes(self) -> list[np.ndarray]:
        return [own.astype(np.float32) for own in self.envelopes]

    @cached_property
    def _memory(self) -> Grids:
        return _remembered(self.good, self.typical.shape)


def learn_detector(
    octave: int,
    good: Sequence[Sample],
    groups: np.ndarray,
    bad: Sequence[Sample],
    steps: int,
    threads: int,
) -> tuple[Detector, np.ndarray]:
    """A detector, and each good part's highest evidence while its group was held out.

    ``groups`` numbers the good parts from 0, alike for copies, and there are at least two.
    """
    parts = [one.cells.unpacked() for one in good if one.cells]
    reached = [_reached(parts, index) for index in range(len(parts[0].levels))]
    typical = _typical_distances(good, parts, groups, reached[1].shape[2:])
    layout = float(np.interp(_layout_share(parts, typical.shape), (0, 1), MEMORY))
    folds, weights = groups % FOLDS, (layout, PERCEPTRON)
    learn, numbers = _perceptron_learner(good, bad, steps), range(folds.max() + 1)
    networks = spread(lambda fold: learn(folds != fold, fold), numbers, threads)
    aroused = _aroused(parts, [networks[fold] for fold in folds], reached[0].shape[2:])

    overall = np.array([one.overall() for one in parts])

    def detector(kept: np.ndarray, perceptron: Network) -> Detector:
        samples = tuple(one for one, own in zip(good, kept, strict=True) if own)
        envelopes = tuple(_envelope(own[kept]) for own in reached)
        cues = envelopes, typical, weights, perceptron, aroused[kept].max(0), overall[kept]
        return Detector(octave, samples, tuple(bad), *cues)

    def hold_out(fold: int) -> None:
        blind = detector(folds != fold, networks[fold])
        for index in np.flatnonzero(folds == fold):
            cues = blind.cues(cells := parts[index])
            highest[:2, index] = [*map(cells.highest, (_total(cues, cells), cues[-1]))]
            highest[2, index] = blind.remoteness(cells)

    highest = np.empty((3, len(good)))
    spread(hold_out, numbers, threads)
    total, strangeness, remoteness = np.median(highest, 1).tolist()
    usual = total, max(strangeness, weights[0]), max(remoteness, LEAST_REMOTE)
    whole = detector(np.ones(len(good), bool), _averaged(networks))
    return replace(whole, usual=usual), _fused(highest[0], highest[1], highest[2], usual)


def _total(cues: Sequence[np.ndarray], cells: Cells) -> np.ndarray:
    """Measured from the image's own median, which drifts from one batch to the next."""
    total = cues[0] + cues[1] + cues[2] - np.float32(BORDER) * nearness(cells.shape).max(0) ** 2
    judged = (total if cells.judged is None else total[cells.judged]).ravel()
    return total - np.partition(judged, len(judged) // 2)[len(judged) // 2]


def _fused(
    total: np.ndarray, strangeness: np.ndarray, remoteness: np.ndarray, usual: Sequence[float]
) -> np.ndarray:
    times = strangeness / (usual[1] * ALONE_FROM[0]), remoteness / (usual[2] * ALONE_FROM[1])
    alone = np.float32(ALONE) * (np.maximum(*times) - 1)
    # Where it is the whole that is wrong, the sum still says where most.
    return np.where(alone > 0, np.maximum(total - usual[0], alone + total / 8), total - usual[0])


def _log_odds(perceptron: Network, cells: Cells) -> np.ndarray:
    """Of a simulated defect or, if bad parts were shown, of either kind."""
    odds, *real = perceptron.logits(cells.inputs())
    return _softened(np.logaddexp(odds, real[0] + np.float32(REAL_ODDS)) if real else odds)


def _aroused(
    parts: Sequence[Cells], networks: Sequence[Network], grid: Sequence[int]
) -> np.ndarray:
    """Parts x the grid. What a good part shows at a place, such as a stamp, is allowed there."""
    odds = list(map(_log_odds, networks, parts))
    usual = np.median([one.highest(own) for one, own in zip(parts, odds, strict=True)])
    return np.array([stretched(dilated(np.maximum(own - usual, 0)), grid) for own in odds], "f4")


def _reached(parts: Sequence[Cells], index: int) -> np.ndarray:
    """Parts x contrasts x the median grid: the most within a cell, as a part may move that far."""
    grid = np.median([one.levels[index].shape[1:] for one in parts], 0).astype(int).tolist()
    return np.array([stretched(dilated(one.contrasts(index)), grid) for one in parts])


def _envelope(reached: np.ndarray) -> np.ndarray:
    """Quiet places rise halfway to the typical one, or dust on a backdrop would count most."""
    deviation = np.sqrt(smooth(reached.var(0)) + PRIOR_DEVIATION**2 / len(reached))
    limits = np.maximum(smooth(reached.mean(0)) + DEVIATIONS * deviation, reached.max(0))
    limits = np.maximum(limits, (limits + np.median(limits, (1, 2), keepdims=True)) / 2)
    return limits.astype(np.float16)


def _remembered(good: Sequence[Sample], grid: Sequence[int]) -> Grids:
    levels = [stretched(unpack(one.cells.appearance()), grid) for one in good if one.cells]
    return Grids(np.array(levels))


def _layout_share(parts: Sequence[Cells], grid: Sequence[int]) -> float:
    """How much of the cells' variance their place explains: 0 on a surface, and 1 at most."""
    looks = np.array([stretched(one.appearance(), grid) for one in parts])
    by_chance = looks.var(0).mean((1, 2)).sum() / (len(looks) - 1)
    return float(
        (looks.mean(0).var((1, 2)).sum() - by_chance) / (looks.var((0, 2, 3)).sum() + 1e-9)
    )


def _typical_distances(
    good: Sequence[Sample], parts: Sequence[Cells], groups: np.ndarray, grid: Sequence[int]
) -> np.ndarray:
    """Edges vary more than flat areas do. A few parts show that roughly, so halfway to the mean."""
    memory = _remembered(good, grid)
    nearest = [
        memory.distances(stretched(one.appearance(), grid))[groups != group].min(0)
        for one, group in zip(parts, groups, strict=True)
    ]
    means = smooth(np.sqrt(nearest).mean(0))
    return (means + means.mean()) / 2 + np.float32(0.05)


def _perceptron_learner(
    good: Sequence[Sample], bad: Sequence[Sample], steps: int
) -> Callable[[np.ndarray, int], Network]:
    """Learns from some of the good parts' rows, and all of the bad ones', with a seed."""
    samples = [*good, *bad]
    rows = unpack(np.concatenate([one.rows for one in samples]))
    kinds = np.concatenate([one.kinds for one in samples])
    centre, scale = rows.mean(0), rows.std(0) + np.float32(0.02)
    rows = (rows - centre) / scale
    powers, axes = np.linalg.eigh(rows.T @ rows / np.float64(len(rows)))
    gains = (np.abs(powers) + 0.05) ** (-WHITENING / 2)
    whitening = (axes * gains / np.sqrt(np.mean(powers * gains**2) + 1e-6)).astype(np.float32)
    rows = rows @ whitening

    def learn(kept: np.ndarray, seed: int) -> Network:
        used = np.append(kept, np.ones(len(bad), bool)).repeat([len(one.kinds) for one in samples])
        codes, noise = kinds[used], np.full(len(axes), NOISE)
        weights = np.take(SHARES, codes) / np.bincount(codes)[codes]
        own = train_network(
            rows[used], codes, weights, noise, Schedule(steps, decay=0.1, seed=seed)
        )
        hidden = whitening / scale[:, None] @ own.hidden[:-1]
        classes = np.eye(len(own.biases))  # one alone, if no defect can show on these parts
        against = classes[min(SIMULATED, len(classes) - 1) :] - classes[SOUND]
        layers = np.vstack([hidden, own.hidden[-1] - centre @ hidden]), against @ own.output
        return Network(*(np.array(part, np.float32) for part in (*layers, against @ own.biases)))

    return learn


def _averaged(networks: Sequence[Network]) -> Network:
    """One wide network that gives the mean of their outputs."""
    hidden, output = (
        np.hstack([getattr(one, n) for one in networks]) for n in ("hidden", "output")
    )
    return Network(hidden, output / len(networks), np.mean([one.biases for one in networks], 0))


def _softened(plane: np.ndarray) -> np.ndarray:
    """A lone cell counts a little less than several side by side."""
    return (plane + smooth(plane)) / 2
