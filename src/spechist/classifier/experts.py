"""Features to experts: learn each cue, weigh the cues on held-out images, and keep the useful."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..features.extractor import Extractor, Family
from ..features.views import VIEWS
from ..images.threads import spread
from ..learning.calibration import from_pairs, mixed, ranks_in_class, reference, strangeness, weigh
from ..learning.ridge import (
    MAX_LANDMARKS,
    PartsRidge,
    Points,
    Voter,
    learn_centroids,
    learn_ridge,
    parts_of,
)
from ..learning.whitening import Metric, Projection, learn_selection, learn_whitening
from .cues import Cue, alignment, isolation, prior_weights
from .examples import MemoryBank, unpacked
from .shortcut import Shortcut, find_shortcut, halves

FOLDS = 5
#: Folds are held out until this many images have been; one fold gives at most `MOST_HELD_OUT`.
ENOUGH_HELD_OUT, MOST_HELD_OUT = 750, 3000
#: A lone image has no equal to go by. Its groups of features, about ten, are scaled so that its
#: views move each by 1, and twice that much is taken for the reach of its kind.
LONE_REACH = 20.0
#: Past this many classes, a set too large for an exact regression is classified by its means.
MANY_CLASSES = MAX_LANDMARKS // 8
type Space = tuple[Metric, np.ndarray]


@dataclass(frozen=True, eq=False)
class Expert:
    TAG = "expert"

    cue: Cue
    weight: float
    metric: Metric
    voter: Voter
    #: Under a `Projection`, every example in its space, as float16. Otherwise empty, because the
    #: model's memory gives them.
    embedded: np.ndarray

    def __post_init__(self) -> None:
        if not 0 < self.weight < 1e6 or self.embedded.shape[1:] != (self.metric.n_dimensions,):
            raise InputError(f"{self.cue.name}: the weight or the examples do not fit the metric")

    def check(self, n_features: int, examples: np.ndarray, n_classes: int) -> None:
        """Refuse to stand in a model with other features, examples or classes than its own."""
        columns, n_dimensions = self.metric.columns, self.metric.n_dimensions
        width = n_dimensions if examples is self.embedded else n_features
        if not (columns.size and 0 <= columns.min() <= columns.max() < n_features):
            raise InputError(f"{self.cue.name}: reads features that do not exist")
        if examples.shape[1] != width or not self.voter.fits(
            len(examples), n_dimensions, n_classes
        ):
            raise InputError(
                f"{self.cue.name}: its coefficients do not fit the examples and classes"
            )


def families_of(experts: tuple[Expert, ...]) -> tuple[Family, ...]:
    """Those that an expert uses; no other is computed to predict."""
    return tuple(dict.fromkeys(expert.cue.family for expert in experts))


@dataclass(frozen=True)
class Candidate:
    """A cue, and a way to learn its metric from some of the examples and embed them all."""

    cue: Cue
    space: Callable[[np.ndarray], Space]


class Mixture(NamedTuple):
    experts: tuple[Expert, ...]
    bias: np.ndarray
    known: np.ndarray  # for `calibration.novelty`
    shortcut: Shortcut | None


def remembered(
    extractor: Extractor, cues: tuple[Cue, ...], memory: MemoryBank, codes: np.ndarray
) -> list[Candidate]:
    """Candidates that learn their metric afresh, so that held-out images leave no trace in it."""
    # Where the examples' parts are too many for one regression, they cover the sizes themselves.
    few = len(codes) * extractor.octaves <= MAX_LANDMARKS
    return [
        Candidate(cue, partial(_whitened, extractor, memory, codes, cue))
        for cue in cues
        if few or not cue.span
    ]


def projected(cue: Cue, projection: Metric, embedded: np.ndarray) -> Candidate:
    """A candidate whose metric is fixed. It came from too many images for one to matter."""
    return Candidate(cue, lambda _: (projection, embedded))


def framing(extractor: Extractor, memory: MemoryBank) -> tuple[float, float]:
    """The examples' `alignment` and `isolation`."""
    features = dict(zip(extractor.families, memory.features, strict=True))
    aligned = isolated = 0.0
    if "shape" in features:
        columns = extractor.columns("shape")["edges"]
        aligned = alignment(features["shape"][:][:, columns.reshape(len(columns), -1)].astype("f4"))
    if "outline" in features:
        isolated = isolation(features["outline"][:][:, extractor.columns("outline")["silhouette"]])
    return aligned, isolated


def fit_experts(
    candidates: list[Candidate],
    codes: np.ndarray,
    groups: np.ndarray,
    framed: tuple[float, float],
    threads: int,
) -> Mixture:
    counts = np.bincount(codes)
    folds = _folds(codes, groups)
    held = np.concatenate(folds) if folds else np.empty(0, int)
    trials = spread(lambda one: _held_out(one, codes, folds), candidates, threads)
    scores, nearest = (np.array(part) for part in zip(*trials, strict=True))
    fair = _fair(codes, folds)
    cues, truth = [one.cue for one in candidates], codes[held[fair]]
    prior, doubt = prior_weights(cues, *framed), np.array([cue.doubt for cue in cues])
    weights, bias = weigh(scores[:, fair], truth, counts, prior, doubt)
    chosen = [(one, weight) for one, weight in zip(candidates, weights, strict=True) if weight]
    experts = spread(lambda pair: _expert(*pair, codes), chosen, threads)
    strange = strangeness(nearest, scores, weights)
    if len(counts) > 1 and fair.any() and np.median(counts[truth]) == 2:
        strange[fair] = from_pairs(strange[fair])
    known = strange[fair] if fair.any() else strange if len(held) else np.log([LONE_REACH])
    used = np.flatnonzero(weights)
    evidence = scores[used][:, fair], nearest[used][:, fair], truth, counts
    families = [one.cue.family for one in experts]
    shortcut = find_shortcut(families, *evidence, lambda at: _strained(chosen[at][0], codes))
    return Mixture(tuple(experts), bias, reference(known), shortcut)


def held_out_recall(
    mixture: Mixture, codes: np.ndarray, groups: np.ndarray, asked: np.ndarray, threads: int
) -> np.ndarray:
    """For each class ``asked`` about, the share of its images that projected experts recognise."""
    folds = _folds(codes, groups, np.isin(codes, asked))
    candidates = [projected(one.cue, one.metric, one.embedded) for one in mixture.experts]
    scores = spread(lambda one: _held_out(one, codes, folds)[0], candidates, threads)
    weights = np.array([one.weight for one in mixture.experts])
    logits = mixed(weights, np.array(scores)) + mixture.bias
    truth = codes[np.concatenate([np.empty(0, int), *folds])]
    right, tried = (
        np.bincount(truth, own, len(mixture.bias)) for own in (logits.argmax(1) == truth, None)
    )
    return (right / np.maximum(tried, 1))[asked]


def _whitened(
    extractor: Extractor, memory: MemoryBank, codes: np.ndarray, cue: Cue, train: np.ndarray
) -> Space:
    index = extractor.families.index(cue.family)
    features, movements = memory.features[index][:].astype(np.float32), memory.movements[index]
    groups = _columns(extractor, cue)
    if not cue.disregards:
        metric = learn_selection(features[train], codes[train], np.concatenate(groups))
        return metric, metric.embed(features)
    kinds = [kind for kind in memory.views[cue.family] for _ in VIEWS[cue.family][kind]]
    weights = np.array([cue.disregards.get(kind, 0) for kind in kinds], np.float32)
    sources = np.isin(memory.sources, train)
    movements = unpacked(movements[sources if sources.any() else ...][:, weights > 0])
    movements *= weights[weights > 0, None]
    metric = learn_whitening(
        features[train],
        movements.swapaxes(0, 1).reshape(-1, features.shape[1]),
        groups,
        cue.tolerance,
        by_feature=cue.family in ("texture", "covariance"),
    )
    return metric, metric.embed(features)


def _columns(extractor: Extractor, cue: Cue) -> list[np.ndarray]:
    """Those of each of the cue's groups; with a span, in a row for each run of octaves."""
    columns = extractor.columns(cue.family)
    if not set(cue.groups) <= set(columns):
        raise InputError(f"{cue.name}: reads features that do not exist")
    groups = [columns[group] for group in cue.groups or columns]
    if not cue.span:
        return [group.ravel() for group in groups]
    span = min(cue.span, extractor.octaves - 1)
    starts = range(extractor.octaves - span + 1)
    return [np.array([group[at : at + span].ravel() for at in starts]) for group in groups]


def _folds(codes: np.ndarray, groups: np.ndarray, among: Any = True) -> list[np.ndarray]:
    """The images to hold out in turn, each group whole. A class's groups are dealt round."""
    firsts = np.unique(groups, return_index=True)[1]
    straddling = np.bincount(groups, codes != codes[firsts][groups]) > 0
    order = np.argsort(firsts)
    kinds = np.where(straddling, codes.max() + 1, codes[firsts])[order]  # those are a kind too
    places = np.empty(len(order), int)
    places[order] = (ranks_in_class(kinds) + kinds) % FOLDS
    folds: list[np.ndarray] = []
    for fold in range(FOLDS):
        members = np.flatnonzero((places[groups] == fold) & among)
        if 0 < len(members) < len(codes) and sum(map(len, folds)) < ENOUGH_HELD_OUT:
            folds.append(np.flatnonzero(np.isin(groups, groups[members[-MOST_HELD_OUT:]])))
    return folds


def _fair(codes: np.ndarray, folds: list[np.ndarray]) -> np.ndarray:
    """For each held-out image, whether any of its class was left to be found."""
    left = [np.isin(codes[held], np.delete(codes, held)) for held in folds]
    return np.concatenate([np.empty(0, bool), *left])


def _held_out(
    candidate: Candidate, codes: np.ndarray, folds: list[np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Each held-out image's scores, and its squared distance to the nearest other."""
    scores, nearest = [np.empty((0, codes.max() + 1), np.float32)], [np.empty(0, np.float32)]
    for held in folds:
        train = np.setdiff1d(np.arange(len(codes)), held)
        metric, embedded = candidate.space(train)
        voter = _voter(candidate.cue, metric, embedded, codes, train)
        landmarks = parts_of(embedded[train[: voter.n_landmarks]], voter)
        vote = voter.vote(parts_of(embedded[held], voter), landmarks)
        scores.append(vote.scores)
        nearest.append(vote.distances.min(1))
    return np.concatenate(scores), np.concatenate(nearest)


def _strained(candidate: Candidate, codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first examples' scores and classes, where each half of a class is held out whole."""
    first = np.arange(min(len(codes), MAX_LANDMARKS))
    metric, embedded = candidate.space(first)
    embedded, codes = embedded[first].astype(np.float32), codes[first]
    folds = halves(embedded, codes)
    scores = _held_out(projected(candidate.cue, metric, embedded), codes, folds)[0]
    return scores, codes[np.concatenate(folds)]


def _expert(candidate: Candidate, weight: float, codes: np.ndarray) -> Expert:
    cue = candidate.cue
    everything = np.arange(len(codes))
    metric, embedded = candidate.space(everything)
    voter = _voter(cue, metric, embedded, codes, everything)
    kept = embedded if isinstance(metric, Projection) else embedded[:0]
    return Expert(cue, float(weight), metric, voter, kept.astype(np.float16))


def _voter(
    cue: Cue, metric: Metric, embedded: np.ndarray, codes: np.ndarray, train: np.ndarray
) -> Voter:
    n_classes = codes.max() + 1
    if len(codes) > MAX_LANDMARKS and n_classes > MANY_CLASSES:
        return learn_centroids(embedded[train], codes[train], n_classes)
    n_parts = len(np.atleast_2d(metric.columns))
    points = Points.of(embedded[train].reshape(len(train) * n_parts, -1))
    ridge = learn_ridge(points, codes[train].repeat(n_parts), n_classes, cue.sharpness, cue.ridge)
    return PartsRidge(n_parts, ridge) if n_parts > 1 else ridge
