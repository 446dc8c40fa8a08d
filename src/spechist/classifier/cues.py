"""The ways of comparing two images, and how far each is trusted before any evidence."""

from dataclasses import dataclass

import numpy as np

from ..features.extractor import Extractor, Family

ORIENTED = ("cosines", "contrasts", "energies", "magnitude covariances", "phase covariances")
UNORIENTED = (
    "ranked cosines",
    "pooled contrasts",
    "spots",
    "ranked energies",
    "pooled covariances",
)
#: Photographs of one kind of subject in one frame have about this `alignment` or more, and
#: textures have next to none.
FRAMED = 0.3


@dataclass(frozen=True)
class Cue:
    """Some groups of features, and the kinds of view that must not matter to them.

    A model keeps its cues, so changing the tables below changes only new models.
    """

    TAG = "cue"

    tag: str
    name: str  # what users read
    family: Family
    groups: tuple[str, ...]  # all of the family's, if empty
    disregards: dict[str, float]  # kinds of view, with their weights
    trust: tuple[float, float]  # for textures, and for framed subjects
    sharpness: float  # of the kernel: low is nearly linear, high is nearly the nearest neighbour
    #: Directions in which views move by more than this share of all their movement are shrunk.
    tolerance: float = 1e-3
    ridge: float = 1e-3


def _kinds(*kinds: str) -> dict[str, float]:
    return dict.fromkeys(kinds, 1.0)


def _over_octaves(groups: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(f"{group} over octaves" for group in groups)


_ALL = ORIENTED + UNORIENTED
_ANY = _kinds("part", "zoom", "tilt", "light", "turn")
_ANY_ANGLE = Cue(
    "texture-angle", "texture at any angle", "texture", UNORIENTED, _ANY, (0.3, 0.1), 0.4
)
_COLOUR = Cue("colour", "colour", "colour", (), _kinds("part"), (1, 1), 1, ridge=0.05)

UPRIGHT_CUES = (
    Cue(
        "texture",
        "texture and brightness",
        "texture",
        (*_ALL, "brightness"),
        _kinds("part", "mirror"),
        (1, 0.15),
        1,
    ),
    Cue(
        "texture-light",
        "texture in any light",
        "texture",
        _ALL,
        _ANY | _kinds("mirror"),
        (0.5, 0.3),
        sharpness=0.3,
    ),
    _ANY_ANGLE,
    Cue(
        "texture-size",
        "texture at any size",
        "texture",
        _over_octaves(_ALL),
        _ANY | _kinds("mirror"),
        (0.2, 0.1),
        0.3,
    ),
    Cue(
        "shape",
        "shape",
        "shape",
        ("coarse contrasts", "medium contrasts", "edges", "broad edges"),
        _kinds("pose"),
        (0.02, 0.5),
        1,
        tolerance=4e-4,
    ),
    Cue(
        "shape-mirror",
        "shape, facing either way",
        "shape",
        ("coarse contrasts", "edges by row", "fine edges by row"),
        {"pose": 1, "mirror": 2.5},
        (0.02, 1),
        0.25,
        tolerance=4e-4,
    ),
    Cue(
        "phase",
        "exact edges",
        "phase",
        (),
        _kinds("light", "mirror"),
        (0.01, 0.1),
        0.2,
        tolerance=1e-2,
    ),
    _COLOUR,
)
TURNING_CUES = (
    Cue(
        "turning",
        "texture and brightness at any angle",
        "texture",
        (*UNORIENTED, "brightness"),
        _kinds("part", "tilt", "turn"),
        (0.5, 0.5),
        0.7,
    ),
    _ANY_ANGLE,
    Cue(
        "turning-size",
        "texture at any angle and size",
        "texture",
        _over_octaves(UNORIENTED),
        _ANY,
        (0.1, 0.1),
        0.3,
    ),
    _COLOUR,
)


def cues_for(extractor: Extractor) -> tuple[Cue, ...]:
    cues = TURNING_CUES if extractor.rotation_invariant else UPRIGHT_CUES
    return tuple(cue for cue in cues if cue.family in extractor.families)


def prior_weights(cues: list[Cue], alignment: float) -> np.ndarray:
    weights = np.array([np.interp(alignment, (0, FRAMED), cue.trust) for cue in cues])
    return weights / weights.sum()


def alignment(cells: np.ndarray) -> float:
    """The mean correlation between two images' layouts, from images x channels x cells.

    It needs no labels, so it tells faces from fabrics even with one image a class.
    """
    layouts = (cells - cells.mean(2, keepdims=True)).reshape(len(cells), -1).astype(float)
    own = np.square(layouts).sum()
    if len(layouts) < 2 or not own:
        return 0.0
    return float((np.square(layouts.sum(0)).sum() - own) / (len(layouts) - 1) / own)
