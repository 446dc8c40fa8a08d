"""The examples, filters and regions behind one decision."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..base.prediction import NOVELTY_THRESHOLD, unsure
from ..engine import resample, shrink_to
from ..errors import InputError
from ..files.writing import check_figure, write_figure
from ..filters import Filter
from ..images import Collection, Picture, Workers, map_batches, stack, survey
from ..images.threads import spread
from ..inspector.explanation import Diagnosis, diagnose
from ..learning.ridge import Points
from .cues import Cue
from .model import ClassifierModel
from .traits import traits_of

#: Examples of each of the two rivals, and traits.
N_NEIGHBOURS, N_FILTERS = 2, 3
#: The map has this many cells a side, and a square of `HIDDEN` cells is masked at a time.
CELLS, HIDDEN = 10, 2
#: Past this many pixels, the squares do not overlap, and are masked one after another.
MANY_PIXELS = 1 << 21
SHOWN_SIDE, EXAMPLE_SIDE = 1024, 384
#: The region that decided counts at least this share of the most, and covers at most this share.
DECISIVE, LARGEST_REGION = 0.5, 0.3
PLACES = (
    ("upper left", "top", "upper right"),
    ("left", "middle", "right"),
    ("lower left", "bottom", "lower right"),
)


class Neighbour(NamedTuple):
    name: str
    label: Any
    distance: float  # 0 for the same image, and about 1 for an unrelated one
    thumbnail: np.ndarray | None  # if the model keeps images, or the file is found


class FilterEvidence(NamedTuple):
    name: str
    filter: Filter | None
    #: How far the winner's lead falls when the image has the runner-up's features here.
    effect: float
    axis: str
    histograms: np.ndarray  # 3 x bins: the image, an example of the winner, one of the runner-up
    #: Whether the image has more of it than the runner-up's example; None if it only differs.
    stronger: bool | None = None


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
        The nearest training examples of the winner and of the runner-up, nearest first.
    filters : list of FilterEvidence
        The strongest of the leading cue's first, and then the strongest of all.
    regions : ndarray
        For each cell of a grid over the image, how far the lead falls when it is masked.
    diagnosis : Diagnosis or None
        The inspector's, from a model of one class. ``regions`` is then minus its mean map.
    cue : str
        The cue that gave most of the lead.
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
    cue: str = ""

    @property
    def region(self) -> np.ndarray:
        """The cells that decided. None do where the evidence is spread over the image."""
        evidence = -self.regions if self.runner_up is None else self.regions
        cells = evidence > DECISIVE * max(evidence.max(), 0)
        return cells & (cells.mean() <= LARGEST_REGION)

    @property
    def summary(self) -> str:
        """What differed, and where, in words."""
        if self.diagnosis:
            return self.diagnosis.summary
        first, rival = self.filters[0], self.winner if self.runner_up is None else self.runner_up
        if first.stronger is None:
            differed = f"it differs most in its {first.name}"
        else:
            differed = f"it has {'stronger' if first.stronger else 'weaker'} {first.name}"
        sentences = [f"Beside the nearest example of {rival}, {differed}.", self._where()]
        if self.runner_up is not None:
            sentences.insert(0, f"It is {self.winner} rather than {rival}, mostly by {self.cue}.")
        if self.novelty > NOVELTY_THRESHOLD:
            sentences.append("It is unlike the training images, and may be of another class.")
        return " ".join(sentences)

    def _where(self) -> str:
        if not (region := self.region).any():
            return "The evidence is spread over the whole image."
        peak = np.unravel_index((np.abs(self.regions) * region).argmax(), region.shape)
        row, column = (int(3 * (at + 0.5) / n) for at, n in zip(peak, region.shape, strict=True))
        return f"The {PLACES[row][column]} of the image counted most."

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


def explain(
    model: ClassifierModel, image: Collection, workers: Workers, folders: Iterable[Path] = ()
) -> Explanation:
    """Explain the decision on a collection's one image.

    Training images are looked for under their names, from here and from each of the ``folders``.
    """
    if model.inspects:
        return _by_inspector(model, image, workers)
    model, row = _deciding(model, image, workers)
    [probabilities], [novelty] = model.decide(row[None])
    rivals = np.argsort(-probabilities, kind="stable")[:2]
    distances = _distances(model, row)
    order = np.argsort(distances, kind="stable")
    nearest = [order[model.examples.codes[order] == code][:N_NEIGHBOURS] for code in rivals]
    shown, roots = order[np.isin(order, np.hstack(nearest))], [Path(), *folders]
    picture, cue = image.picture(0), _leading_cue(model, row, rivals)
    return Explanation(
        _reduced(model, picture),
        model.classes[rivals[0]].item(),
        model.classes[rivals[1]].item() if len(rivals) > 1 else None,
        float(probabilities[rivals[0]]),
        float(novelty),
        [_neighbour(model, index, distances[index], roots) for index in shown],
        _telling_filters(model, row, rivals, [own[0] for own in nearest], cue),
        _regions(model, picture, row, rivals, workers.threads),
        cue=cue.name,
    )


def _deciding(
    model: ClassifierModel, image: Collection, workers: Workers
) -> tuple[ClassifierModel, np.ndarray]:
    """The stage whose answer `predict` gives, and its row."""
    if stage := model.first_stage:
        [row] = map_batches(stage[0].rows, image, model.domain, workers)
        if not unsure(stage[0].decide(row[None]), stage[1]):
            return stage[0], row
    return model, map_batches(model.rows, image, model.domain, workers)[0]


def _leading_cue(model: ClassifierModel, row: np.ndarray, rivals: np.ndarray) -> Cue:
    gaps = [own.scores[0, rivals[0]] - own.scores[0, rivals[-1]] for own in model.votes(row[None])]
    return model.experts[np.argmax(model.weights * gaps)].cue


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


def _neighbour(
    model: ClassifierModel, index: int, distance: float, roots: Sequence[Path]
) -> Neighbour:
    examples = model.examples
    shown = _original(model, index, roots)
    if shown is None and examples.thumbnails.size:  # which are kept square
        square, shape = examples.thumbnails[index], np.array(model.domain.shape)
        height, width = np.ceil(len(square) * shape / shape.max()).astype(int).tolist()
        shown = resample(square.transpose(2, 0, 1) / 255, (height, width)).transpose(1, 2, 0)
    thumbnail = None if shown is None else np.rint(255 * shown.clip(0, 1)).astype(np.uint8)
    label = model.classes[examples.codes[index]].item()
    return Neighbour(str(examples.names[index]), label, float(distance), thumbnail)


def _original(model: ClassifierModel, index: int, roots: Sequence[Path]) -> np.ndarray | None:
    """A training image, from the first file of its name that holds the very same pixels."""
    for path in (root / model.examples.names[index] for root in roots):
        with suppress(InputError, OSError):
            if path.is_file():
                image = Collection.of([path])
                if survey(image, Workers(1), model.domain).digests == model.examples.digests[index]:
                    return _reduced(model, image.picture(0), EXAMPLE_SIDE)
    return None


def _telling_filters(
    model: ClassifierModel, row: np.ndarray, rivals: np.ndarray, nearest: list[int], cue: Cue
) -> list[FilterEvidence]:
    """With one class there is no rival, and these are the filters that make the image strange."""
    examples = (model.features_like(index, model.families) for index in (nearest[0], nearest[-1]))
    rows = np.array([row, *map(np.concatenate, examples)])
    families, traits = zip(*traits_of(model), strict=True)
    swapped = np.tile(row, (len(traits) + 1, 1))
    for own, trait in zip(swapped[1:], traits, strict=True):
        own[trait.columns] = rows[2, trait.columns]
    leads = _lead(model, swapped, rivals)
    effects = leads[0] - leads[1:]
    order = np.argsort(-effects if len(rivals) > 1 else effects, kind="stable")
    first = next(index for index in order if families[index] == cue.family)
    order = np.append(first, order[order != first])
    evidence, excess = [], rows[0] - rows[2]
    for one, effect in ((traits[index], float(effects[index])) for index in order[:N_FILTERS]):
        more = None if one.strength is None else bool(excess[one.strength].mean() > 0)
        evidence.append(
            FilterEvidence(one.name, one.filter, effect, one.axis, one.curves(rows), more)
        )
    return evidence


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


def _reduced(model: ClassifierModel, picture: Picture, side: int = SHOWN_SIDE) -> np.ndarray:
    pixels = stack([picture], picture.pixels.shape[2]).pixels[0]
    return shrink_to(pixels, side).transpose(1, 2, 0) / model.extractor.white
