"""The ways of comparing two images, and how far each is trusted before any evidence."""

from dataclasses import dataclass, replace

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
#: Between these two `alignment`s, objects in many poses give way to ones in a single pose.
POSED = 0.4, 0.55
#: Between these two `isolation`s, a silhouette goes from chance to that of an object.
ISOLATED = 0.42, 0.6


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
    #: The trust for objects against a plain background, in many poses.
    objects: float = 0.1
    #: How far evidence may move the trust: the standard deviation of its logarithm.
    doubt: float = 0.6
    #: If not 0, every run of this many octaves votes for itself, against an example's every run.
    span: int = 0


def _kinds(*kinds: str) -> dict[str, float]:
    return dict.fromkeys(kinds, 1.0)


_ALL = ORIENTED + UNORIENTED
_ANY = _kinds("part", "zoom", "tilt", "light", "turn")
_MIRRORED = _ANY | _kinds("mirror")
_POSES = {"pose": 1.0, "mirror": 2.0}
_CONTOURS = "coarse contours", "fine contours"
_CENTRED = (
    *("centred contours", "centred quarters", "edges by quarter", "coarse edges", "fine edges"),
    *("curvatures", "curvature covariances"),
)
# fmt: off
_ANY_ANGLE = Cue(
    "texture-angle", "texture at any angle", "texture", UNORIENTED, _ANY,
    trust=(0.4, 0.1), objects=0.2, sharpness=0.4,
)
_ANY_SIZE = Cue(
    "texture-size", "texture at any size", "texture", _ALL, _MIRRORED,
    trust=(0.7, 0.1), objects=0.05, sharpness=1, ridge=0.01, span=2, doubt=1,
)
_PEAKS = Cue(
    "peaks", "the most striking marks", "peaks", (), {},
    trust=(0.15, 0.1), objects=0.05, sharpness=1, ridge=0.03, doubt=2.2,
)
_UNORIENTED_CUES = (
    _ANY_ANGLE,
    # Held-out images often show the same object, slide or lamp, so they flatter colour.
    Cue(
        "colour", "colour", "colour", (), _kinds("part"),
        trust=(1.2, 1), objects=0.5, sharpness=1, ridge=0.05, doubt=0.4,
    ),
    Cue(
        "covariance", "tone with texture", "covariance", (), {"part": 1.0, "zoom": 0.3},
        trust=(1.3, 0.03), objects=0.4, sharpness=0.4, tolerance=0.01,
    ),
    Cue(
        "covariance-light", "tone with texture, in any light", "covariance", (),
        _kinds("part", "zoom", "light"),
        trust=(0.9, 0.3), objects=0.9, sharpness=0.3,
    ),
)
UPRIGHT_CUES = (
    Cue(
        "texture", "texture and brightness", "texture", (*_ALL, "brightness"),
        _kinds("part", "mirror"),
        trust=(1, 0.15), objects=0.12, sharpness=1, doubt=0.8,
    ),
    Cue(
        "texture-light", "texture in any light", "texture", _ALL, _MIRRORED,
        trust=(0.4, 0.3), objects=0.2, sharpness=0.3,
    ),
    _ANY_SIZE,
    Cue(
        "shape", "shape", "shape", ("coarse contrasts", "medium contrasts", "edges", "broad edges"),
        _kinds("pose"),
        trust=(0.03, 0.5), objects=0.05, sharpness=1, tolerance=4e-4, doubt=1,
    ),
    Cue(
        "shape-mirror", "shape, facing either way", "shape",
        ("coarse contrasts", "edges by row", "fine edges by row"), {"pose": 1, "mirror": 2.5},
        trust=(0.03, 1), objects=0.1, sharpness=0.25, tolerance=4e-4, doubt=1,
    ),
    Cue(
        "phase", "exact edges", "phase", (), _kinds("light", "mirror"),
        trust=(0.01, 0.1), objects=0.05, sharpness=0.2, tolerance=1e-2, doubt=1.5,
    ),
    Cue(
        "silhouette", "silhouette", "outline", ("silhouette", *_CONTOURS), _POSES,
        trust=(0.005, 0.02), objects=1.5, sharpness=0.7, tolerance=3e-4, doubt=0.3,
    ),
    Cue(
        "outline", "outline, at any place and size", "outline", _CONTOURS + _CENTRED, _POSES,
        trust=(0.01, 0.1), objects=1.8, sharpness=0.5, tolerance=2e-4, doubt=0.3,
    ),
    *_UNORIENTED_CUES,
    _PEAKS,
)
TURNING_CUES = (
    Cue(
        "turning", "texture and brightness at any angle", "texture", (*UNORIENTED, "brightness"),
        _kinds("part", "tilt", "turn"),
        trust=(1, 1), sharpness=0.7,
    ),
    replace(
        _ANY_SIZE, tag="turning-size", name="texture at any angle and size", groups=UNORIENTED,
        disregards=_ANY, trust=(0.3, 0.3),
    ),
    *_UNORIENTED_CUES,
    replace(_PEAKS, groups=("any angle",)),
)
# fmt: on


def cues_for(extractor: Extractor) -> tuple[Cue, ...]:
    cues = TURNING_CUES if extractor.rotation_invariant else UPRIGHT_CUES
    return tuple(cue for cue in cues if cue.family in extractor.families)


def prior_weights(cues: list[Cue], alignment: float, isolation: float) -> np.ndarray:
    weights = np.array([np.interp(alignment, (0, FRAMED), cue.trust) for cue in cues])
    objects = np.interp(isolation, ISOLATED, (0, 1)) * np.interp(alignment, POSED, (1, 0.5))
    weights += objects * (np.array([cue.objects for cue in cues]) - weights)
    return weights / weights.sum()


def isolation(silhouettes: np.ndarray) -> float:
    """How much fuller the middle is than the rim, in images x rows x columns. Also unlabelled."""
    mean, side = silhouettes.mean(0, float), silhouettes.shape[1]
    rim, middle = np.ones(mean.shape, bool), slice(side // 3, -(side // 3))
    rim[2:-2, 2:-2] = False
    return float(mean[middle, middle].mean() - mean[rim].mean())


def alignment(cells: np.ndarray) -> float:
    """The mean correlation between two images' layouts, from images x channels x cells.

    It needs no labels, so it tells faces from fabrics even with one image a class.
    """
    layouts = (cells - cells.mean(2, keepdims=True)).reshape(len(cells), -1).astype(float)
    own = np.square(layouts).sum()
    if len(layouts) < 2 or not own:
        return 0.0
    return float((np.square(layouts.sum(0)).sum() - own) / (len(layouts) - 1) / own)
