"""The examples, filters and regions behind one decision."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ..engine import resample, shrink_to
from ..engine.channel_table import FIRST_WAVELET, N_ORIENTATIONS, N_SCALES, SPOTS
from ..features.extractor import Family
from ..features.texture import ANGLES, Wavelets
from ..files.writing import check_figure, write_figure
from ..filters import Filter
from ..images import Collection, Picture, Workers, map_batches, stack
from ..images.threads import spread
from ..inspector.explanation import Diagnosis, diagnose
from ..learning.ridge import Points
from .model import ClassifierModel

N_NEIGHBOURS, N_FILTERS = 4, 4
#: The map has this many cells a side, and a square of `HIDDEN` cells is masked at a time.
CELLS, HIDDEN = 10, 2
#: Past this many pixels, the squares do not overlap, and are masked one after another.
MANY_PIXELS = 1 << 21
SHOWN_SIDE = 1024
Columns = dict[str, np.ndarray]


class Neighbour(NamedTuple):
    name: str
    label: Any
    distance: float  # 0 for the same image, and about 1 for an unrelated one
    thumbnail: np.ndarray | None  # only from a model that was asked to keep images


class FilterEvidence(NamedTuple):
    name: str
    filter: Filter | None
    #: How far the winner's lead falls when the image has the runner-up's features here.
    effect: float
    axis: str
    histograms: np.ndarray  # 3 x bins: the image, an example of the winner, one of the runner-up


@dataclass(frozen=True, eq=False)
class Explanation:
    """One decision. Leads and effects are logarithms of the winner's odds on the runner-up.

    Attributes
    ----------
    image : ndarray
        Height x width x bands with white at 1; reduced if it was large.
    winner, runner_up
        The two most probable classes. With one class, ``runner_up`` is None and the lead is the
        image's familiarity.
    probability, novelty : float
    neighbours : list of Neighbour
        The nearest training examples, and last the runner-up's nearest if none is its own.
    filters : list of FilterEvidence
        Strongest first.
    regions : ndarray
        For each cell of a grid over the image, how far the lead falls when it is masked.
    diagnosis : Diagnosis or None
        The inspector's, from a model of one class. ``regions`` is then minus its mean map.
    """

    image: np.ndarray
    winner: Any
    runner_up: Any
    probability: float
    novelty: float
    neighbours: list[Neighbour]
    filters: list[FilterEvidence]
    regions: np.ndarray
    diagnosis: Diagnosis | None = None

    def save(self, path: str | os.PathLike[str]) -> None:
        """Draw it to a PNG, SVG or PDF file."""
        from .figure import draw

        if self.diagnosis:
            return self.diagnosis.save(path)
        check_figure(path)
        return write_figure(path, draw(self))


def _by_inspector(model: ClassifierModel, image: Collection, workers: Workers) -> Explanation:
    assert model.inspector
    found, [label] = diagnose(model.inspector, image, workers), model.classes.tolist()
    [novelty] = model.decide(np.array([[found.result.score]])).novelty.tolist()
    nearest = Neighbour(found.nearest, label, found.result.score, found.good_close_up)
    shown, regions = _reduced(model, image.picture(0)), -resample(found.result.map, (CELLS, CELLS))
    return Explanation(shown, label, None, 1.0, novelty, [nearest], [], regions, found)


def explain(model: ClassifierModel, image: Collection, workers: Workers) -> Explanation:
    """Explain the decision on a collection's one image."""
    if model.inspects:
        return _by_inspector(model, image, workers)
    [row] = map_batches(model.rows, image, model.domain, workers)
    [probabilities], [novelty] = model.decide(row[None])
    rivals = np.argsort(-probabilities, kind="stable")[:2]
    distances = _distances(model, row)
    order = np.argsort(distances, kind="stable")
    nearest = [int(order[model.examples.codes[order] == code][0]) for code in rivals]
    shown = order[:N_NEIGHBOURS].tolist()
    if nearest[-1] not in shown:
        shown[-1] = nearest[-1]
    picture = image.picture(0)
    return Explanation(
        _reduced(model, picture),
        model.classes[rivals[0]].item(),
        model.classes[rivals[1]].item() if len(rivals) > 1 else None,
        float(probabilities[rivals[0]]),
        float(novelty),
        [_neighbour(model, index, distances[index]) for index in shown],
        _telling_filters(model, row, rivals, nearest),
        _regions(model, picture, row, rivals, workers.threads),
    )


def _lead(model: ClassifierModel, rows: np.ndarray, rivals: np.ndarray) -> np.ndarray:
    votes = model.votes(rows)
    if len(rivals) < 2:
        return -model.strangeness(votes)
    logits = model.logits(votes)
    return logits[:, rivals[0]] - logits[:, rivals[1]]


def _distances(model: ClassifierModel, row: np.ndarray) -> np.ndarray:
    cosines = [
        Points.of(model.embedded_examples(expert)).directions @ point.directions[0]
        for expert, point in zip(model.experts, model.embed(row[None]), strict=True)
    ]
    return np.maximum(1 - np.average(cosines, 0, model.weights), 0)


def _neighbour(model: ClassifierModel, index: int, distance: float) -> Neighbour:
    examples = model.examples
    thumbnail = examples.thumbnails[index] if examples.thumbnails.size else None
    label = model.classes[examples.codes[index]].item()
    return Neighbour(str(examples.names[index]), label, float(distance), thumbnail)


def _telling_filters(
    model: ClassifierModel, row: np.ndarray, rivals: np.ndarray, nearest: list[int]
) -> list[FilterEvidence]:
    """With one class there is no rival, and these are the filters that make the image strange."""
    examples = (model.features_like(index, model.families) for index in (nearest[0], nearest[-1]))
    rows = np.array([row, *map(np.concatenate, examples)])
    channels = list(channels_of(model))
    swapped = np.tile(row, (len(channels) + 1, 1))
    for own, channel in zip(swapped[1:], channels, strict=True):
        own[channel.columns] = rows[2, channel.columns]
    leads = _lead(model, swapped, rivals)
    effects = leads[0] - leads[1:]
    order = np.argsort(-effects if len(rivals) > 1 else effects, kind="stable")
    strongest = [(channels[index], float(effects[index])) for index in order[:N_FILTERS]]
    squares = rows * np.abs(rows)
    return [
        FilterEvidence(one.name, one.filter, effect, one.axis, squares[:, one.histogram])
        for one, effect in strongest
    ]


def _regions(
    model: ClassifierModel, picture: Picture, row: np.ndarray, rivals: np.ndarray, threads: int
) -> np.ndarray:
    """Mask each square of cells in turn; a cell's figure is the mean over the squares on it."""
    size = picture.pixels.shape[:2]
    rows, columns = (np.arange(CELLS + 1) * side // CELLS for side in size)
    step, together = (HIDDEN, 1) if size[0] * size[1] > MANY_PIXELS else (1, threads)
    spans = [(max(i, 0), min(i + HIDDEN, CELLS)) for i in range(step - HIDDEN, CELLS, step)]
    squares = list(product(spans, spans))

    def without(square: tuple[tuple[int, int], tuple[int, int]]) -> np.ndarray:
        mask = np.ones(size, bool) if picture.mask is None else picture.mask.copy()
        (top, bottom), (left, right) = square
        mask[rows[top] : rows[bottom], columns[left] : columns[right]] = False
        if not mask.any():
            return row
        batch = stack([picture._replace(mask=mask)], model.domain.bands)
        return model.rows(batch, threads // together)[0]

    # A mask that hides nothing is the fair baseline, since masked images are sampled differently.
    leads = _lead(model, np.array(spread(without, [((0, 0), (0, 0)), *squares], together)), rivals)
    regions = np.zeros((CELLS, CELLS))
    for (down, across), lead in zip(squares, leads[1:], strict=True):
        regions[slice(*down), slice(*across)] += (leads[0] - lead) * (step / HIDDEN) ** 2
    return regions


def _reduced(model: ClassifierModel, picture: Picture) -> np.ndarray:
    pixels = stack([picture], picture.pixels.shape[2]).pixels[0]
    return shrink_to(pixels, SHOWN_SIDE).transpose(1, 2, 0) / model.extractor.white


class Channel(NamedTuple):
    name: str
    filter: Filter | None
    axis: str  # what the histogram runs over
    histogram: np.ndarray  # the columns that hold its square roots
    columns: np.ndarray  # every column that is this channel's alone


def channels_of(model: ClassifierModel) -> Iterator[Channel]:
    start = 0
    for family in model.families:
        columns = {name: own + start for name, own in model.extractor.columns(family).items()}
        yield from _CHANNELS[family](columns, model.extractor.wavelets)
        start += model.extractor.width(family)


def _cosines(wavelets: Wavelets) -> Iterator[tuple[int, int, Filter]]:
    for index, (scale, turn) in enumerate(product(range(N_SCALES), range(N_ORIENTATIONS))):
        yield scale, turn, wavelets.filters[FIRST_WAVELET + 2 * index]


def _channel(name: str, one: Filter | None, axis: str, *groups: np.ndarray) -> Channel:
    columns = np.concatenate([group.ravel() for group in groups])
    return Channel(name, one, axis, groups[0].ravel(), columns)


def _texture(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    yield _channel("brightness", None, "dark to bright", columns["brightness"])
    for octave, spots in enumerate(columns["spots"]):
        yield _channel(f"spots of {2 << octave} px", wavelets.filters[SPOTS], "response", spots[1])
        for scale, turn, one in _cosines(wavelets):
            name = f"stripes of {wavelets.wavelengths[scale] * 2**octave:g} px at {ANGLES[turn]}°"
            groups = ("contrasts", "cosines", "energies")
            yield _channel(
                name, one, "response", *(columns[g][octave, scale, turn] for g in groups)
            )
        for scale, length in enumerate(wavelets.wavelengths):
            groups = ("pooled contrasts", "ranked cosines", "ranked energies")
            name, one = (
                f"stripes of {length * 2**octave:g} px, any angle",
                wavelets.filters[FIRST_WAVELET + 2 * N_ORIENTATIONS * scale],
            )
            yield _channel(name, one, "response", *(columns[g][octave, scale] for g in groups))


def _shape(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    groups = [
        columns[group].reshape(2, N_SCALES, N_ORIENTATIONS, -1)  # signs first
        for group in ("coarse contrasts", "medium contrasts", "edges by row")
    ]
    for scale, turn, one in _cosines(wavelets):
        name = f"{('fine', 'broad')[scale]} edges at {ANGLES[turn]}°"
        own = [group[:, scale, turn] for group in groups]
        yield _channel(name, one, "cell, row by row", own[0][0, : own[0].shape[1] // 2], *own)


def _phase(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    pairs = columns["phases"].reshape(N_ORIENTATIONS, 2, *columns["phases"].shape[1:])
    for (_, turn, one), pair in zip(_cosines(wavelets), pairs, strict=False):  # the first scale
        middle = pair[1, :, pair.shape[2] // 2]
        yield _channel(f"exact edges at {ANGLES[turn]}°", one, "row", middle, pair)


def _colour(columns: Columns, wavelets: Wavelets) -> Iterator[Channel]:
    for name, own in columns.items():
        yield _channel(name, None, "bin", own)


_CHANNELS: dict[Family, Callable[[Columns, Wavelets], Iterator[Channel]]] = {
    "texture": _texture,
    "shape": _shape,
    "phase": _phase,
    "colour": _colour,
}
