"""A model's features in words: which columns tell of stripes, of an outline, of a dark line."""

from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np

from ..engine.channel_table import FIRST_WAVELET, N_ORIENTATIONS, N_SCALES, SPOTS
from ..features.extractor import Extractor, Family
from ..features.texture import ANGLES, Wavelets
from ..filters import Filter
from .model import ClassifierModel

type Columns = dict[str, np.ndarray]
RESPONSE, DOWN, SIZES = "how often: dark, flat, bright", "from top to bottom", "from fine to coarse"
#: What the covariance's channels answer to. The pooled ones are all of the grain.
_VARIATIONS = {
    "value": "light and shade",
    "gradient": "edges",
    "high": "dark spots and creases",
    "low": "bright spots and ridges",
    "tint": "changes of colour",
}


class Trait(NamedTuple):
    name: str
    axis: str  # what its curve runs over
    curve: np.ndarray  # points x the columns that are averaged for each
    columns: np.ndarray  # every column that is this trait's alone
    #: The columns whose mean is how strong it is, if it can be stronger or weaker.
    strength: np.ndarray | None = None
    filter: Filter | None = None
    #: Undoes the root or logarithm in which the curve is stored.
    restore: Callable[[np.ndarray], np.ndarray] = np.square

    def curves(self, rows: np.ndarray) -> np.ndarray:
        return self.restore(rows[:, self.curve.reshape(len(self.curve), -1)]).mean(2)


def traits_of(model: ClassifierModel) -> Iterator[tuple[Family, Trait]]:
    start = 0
    for family in model.families:
        columns = {name: own + start for name, own in model.extractor.columns(family).items()}
        yield from ((family, trait) for trait in _TRAITS[family](columns, model.extractor))
        start += model.extractor.width(family)


def _joined(*groups: np.ndarray) -> np.ndarray:
    return np.concatenate([group.ravel() for group in groups])


def _cosines(wavelets: Wavelets) -> Iterator[tuple[int, int, Filter]]:
    for index, (scale, turn) in enumerate(product(range(N_SCALES), range(N_ORIENTATIONS))):
        yield scale, turn, wavelets.filters[FIRST_WAVELET + 2 * index]


def _texture(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    wavelets, greys = extractor.wavelets, columns["brightness"]
    yield Trait("brightness", "how often: dark to bright", greys, greys)
    for octave, (_, spots, *_) in enumerate(columns["spots"]):
        name = f"spots of {2 << octave} px"
        yield Trait(name, RESPONSE, spots, spots, None, wavelets.filters[SPOTS])
        for scale, turn, one in _cosines(wavelets):
            name = f"stripes of {wavelets.wavelengths[scale] * 2**octave:g} px at {ANGLES[turn]}°"
            own = [columns[g][octave, scale, turn] for g in ("contrasts", "cosines", "energies")]
            yield Trait(name, RESPONSE, own[0], _joined(*own), own[2], one)
        for scale, length in enumerate(wavelets.wavelengths):
            name = f"stripes of {length * 2**octave:g} px at any angle"
            groups = "pooled contrasts", "ranked cosines", "ranked energies"
            own = [columns[group][octave, scale] for group in groups]
            one = wavelets.filters[FIRST_WAVELET + 2 * N_ORIENTATIONS * scale]
            yield Trait(name, RESPONSE, own[0], _joined(*own), own[2], one)


def _shape(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    groups = [  # signs x scales x orientations x parts x rows x columns
        columns[group].reshape(2, N_SCALES, N_ORIENTATIONS, 2, *columns[group].shape[-2:])
        for group in ("medium contrasts", "coarse contrasts", "edges by row")
    ]
    for scale, turn, one in _cosines(extractor.wavelets):
        name = f"layout of {('fine', 'broad')[scale]} edges at {ANGLES[turn]}°"
        own = [group[:, scale, turn] for group in groups]
        yield Trait(name, DOWN, np.moveaxis(own[0], 2, 0), _joined(*own), None, one)


def _phase(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    pairs = columns["phases"].reshape(N_ORIENTATIONS, 2, *columns["phases"].shape[1:])
    for (_, turn, one), pair in zip(_cosines(extractor.wavelets), pairs, strict=False):
        name = f"exact places of edges at {ANGLES[turn]}°"
        yield Trait(name, DOWN, pair.swapaxes(0, 1), pair.ravel(), None, one)


def _colour(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    for name, bins in (
        ("colours", extractor.colour.colour_bins),
        ("hues", extractor.colour.hue_bins),
    ):
        curve = columns[name].reshape(bins).swapaxes(0, 1)
        yield Trait(name, "how often: bluish to reddish", curve, columns[name])
    if "bands" in columns:
        yield Trait("spectrum", "band by band", columns["bands"], columns["bands"])


def _covariance(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    assert extractor.covariance
    kinds = np.array(extractor.covariance.kinds(extractor.bands))
    kinds = np.array([_VARIATIONS.get(kind, "changes of grain") for kind in kinds])
    rows, others = np.tril_indices(len(kinds))
    for name in dict.fromkeys(kinds.tolist()):
        own = kinds == name
        spreads, products = columns["spreads"][own], columns["covariances"][own[rows] | own[others]]
        joined = _joined(columns["means"][own], spreads, products)
        axis = "by several measures" if "grain" in name or "colour" in name else SIZES
        yield Trait(name, axis, spreads, joined, spreads, None, np.exp)


def _outline(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    def of(word: str) -> np.ndarray:
        return _joined(*(own for name, own in columns.items() if word in name))

    mass, edges = columns["silhouette"], columns["fine edges"].swapaxes(0, 1)
    outline = _joined(mass, of("contours"), of("centred quarters"), of("curvature"))
    yield Trait("outline", f"width {DOWN}", mass, outline, restore=np.positive)
    yield Trait("layout of the object's edges", DOWN, edges, of("edges"))


def _peaks(columns: Columns, extractor: Extractor) -> Iterator[Trait]:
    assert extractor.peaks
    kinds = extractor.peaks.kinds(extractor.bands)
    marks = np.array([name.partition(" of ")[0] for name in kinds])
    turned = columns["any angle"]
    for mark in dict.fromkeys(marks.tolist()):
        own = np.hstack(
            [at for at, other in zip(kinds.values(), marks, strict=True) if other == mark]
        )
        sizes = turned[marks == mark]
        joined = _joined(sizes, columns["peaks"][own], columns["runs"][own])
        yield Trait(mark, f"the strongest, {SIZES}", sizes, joined, sizes, None, np.positive)


_TRAITS: dict[Family, Callable[[Columns, Extractor], Iterator[Trait]]] = {
    "texture": _texture,
    "shape": _shape,
    "phase": _phase,
    "colour": _colour,
    "covariance": _covariance,
    "outline": _outline,
    "peaks": _peaks,
}
