"""Samples of parts to a `Detector`, which is tried on each good part while that is held out."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ..engine.matching import Grids
from ..engine.pyramid import smooth
from ..images.threads import spread
from ..learning.network import Network, Schedule, train_network
from .cells import Cells, dilated, stretched, unpack
from .detector import REAL, SIMULATED, SOUND, Detector, Fusion, Sample

FOLDS = 4
#: The envelope lies this many standard deviations above the good parts' mean, or at their most.
DEVIATIONS = 2.0
#: What the deviation is taken to be before any part is seen, as if from one part.
PRIOR_DEVIATION = 0.15
#: The weights of the envelope, the perceptron and the memory: on a surface, and on parts whose
#: layout never changes.
WEIGHTS = np.array([(0.75, 0.2, 0.6), (0.5, 0.14, 2.6)])
#: The usual distance between whole images is at least this, as batches of one material differ.
LEAST_REMOTE = 1.7
#: The shares of sound, simulated and real rows in the perceptron's training.
SHARES = 0.92, 0.08, 0.15
#: The inputs are whitened to this power. They get more noise where a few real defects are learnt.
WHITENING, NOISE = 0.4, {SIMULATED: 0.25, REAL: 0.7}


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
    looks = np.array([stretched(one.appearance(), reached[1].shape[2:]) for one in parts])
    typical, overall = _typical_distances(looks, groups), np.array([p.overall() for p in parts])
    share = np.clip(_layout_share(looks), 0, 1)
    fusion = Fusion(*((1 - share, share) @ WEIGHTS).tolist())
    folds, learn = groups % FOLDS, _perceptron_learner(good, bad, steps)
    networks = spread(lambda fold: learn(folds != fold, fold), range(folds.max() + 1), threads)
    odds = [fusion.log_odds(networks[fold], one) for fold, one in zip(folds, parts, strict=True)]
    aroused = _aroused(parts, odds, reached[0].shape[2:])

    def detector(kept: np.ndarray, perceptron: Network) -> Detector:
        samples = tuple(one for one, own in zip(good, kept, strict=True) if own)
        envelopes = tuple(_envelope(own[kept]) for own in reached)
        cues = envelopes, typical, overall[kept], perceptron, aroused[kept].max(0)
        return Detector(octave, samples, tuple(bad), *cues, fusion)

    def hold_out(fold: int) -> None:
        blind = detector(folds != fold, networks[fold])
        for index in np.flatnonzero(folds == fold):
            total, strangeness, remoteness = blind.measures(cells := parts[index])
            highest[:, index] = cells.highest(total), cells.highest(strangeness), remoteness

    highest = np.empty((3, len(good)))
    spread(hold_out, range(len(networks)), threads)
    total, strangeness, remoteness = np.median(highest, 1).tolist()
    whole = replace(fusion, usual=(total, max(strangeness, 1), max(remoteness, LEAST_REMOTE)))
    final = detector(np.ones(len(good), bool), _averaged(networks))
    return replace(final, fusion=whole), whole.evidence(*highest)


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


def _layout_share(looks: np.ndarray) -> float:
    """How much of the cells' variance their place explains: 0 on a surface, and 1 at most."""
    by_chance = looks.var(0).mean((1, 2)).sum() / (len(looks) - 1)
    explained = looks.mean(0).var((1, 2)).sum() - by_chance
    return float(explained / (looks.var((0, 2, 3)).sum() + 1e-9))


def _typical_distances(looks: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Edges vary more than flat areas do. A few parts show that roughly, so halfway to the mean."""
    memory, pairs = Grids(looks), zip(looks, groups, strict=True)
    nearest = [memory.distances(own)[groups != group].min(0) for own, group in pairs]
    means = smooth(np.sqrt(nearest).mean(0))
    return (means + means.mean()) / 2 + np.float32(0.05)


def _perceptron_learner(
    good: Sequence[Sample], bad: Sequence[Sample], steps: int
) -> Callable[[np.ndarray, int], Network]:
    """From some good parts and a seed: the log-odds of simulated defects, and of any real ones."""
    samples = [*good, *bad]
    rows = unpack(np.concatenate([one.rows for one in samples]))
    kinds = np.concatenate([one.kinds for one in samples])
    centre, scale = rows.mean(0), rows.std(0) + np.float32(0.02)
    rows = (rows - centre) / scale
    powers, axes = np.linalg.eigh(rows.T @ rows / np.float64(len(rows)))
    gains = (np.abs(powers) + 0.05) ** (-WHITENING / 2)
    whitening = (axes * gains / np.sqrt(np.mean(powers * gains**2) + 1e-6)).astype(np.float32)
    rows = rows @ whitening

    owners = np.arange(len(samples)).repeat([len(one.kinds) for one in samples])

    def odds_of(kind: int, kept: np.ndarray, seed: int) -> Network:
        used = np.append(kept, np.full(len(bad), kind == REAL))[owners]
        codes, noise = kinds[used], np.full(len(axes), NOISE[kind])
        weights = np.take(SHARES, codes) / np.bincount(codes)[codes]
        own = train_network(
            rows[used], codes, weights, noise, Schedule(steps, decay=0.1, seed=seed)
        )
        hidden = whitening / scale[:, None] @ own.hidden[:-1]
        hidden = np.vstack([hidden, own.hidden[-1] - centre @ hidden])
        shown = [min(kind, len(own.biases) - 1)]  # on tiny or black parts, no defect may show
        return Network(
            hidden, own.output[shown] - own.output[SOUND], own.biases[shown] - own.biases[SOUND]
        )

    wanted = [SIMULATED, REAL] if bad else [SIMULATED]
    return lambda kept, seed: _joined([odds_of(kind, kept, seed) for kind in wanted])


def _joined(networks: Sequence[Network]) -> Network:
    """One wide network with all their outputs."""
    from scipy.linalg import block_diag

    hidden, biases = np.hstack([one.hidden for one in networks]), [one.biases for one in networks]
    return Network(hidden, block_diag(*(one.output for one in networks)), np.concatenate(biases))


def _averaged(networks: Sequence[Network]) -> Network:
    """One wide network with the means of their outputs."""
    whole = _joined(networks)
    means = np.tile(np.eye(len(networks[0].biases), dtype="f4"), len(networks)) / len(networks)
    return Network(whole.hidden, means @ whole.output, means @ whole.biases)


def _aroused(parts: Sequence[Cells], odds: Sequence[np.ndarray], grid: Sequence[int]) -> np.ndarray:
    """Parts x the grid. What a good part shows at a place, such as a stamp, is allowed there."""
    usual = np.median([one.highest(own) for one, own in zip(parts, odds, strict=True)])
    return np.array([stretched(dilated(np.maximum(own - usual, 0)), grid) for own in odds], "f4")
