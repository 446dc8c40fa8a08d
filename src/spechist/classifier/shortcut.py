"""A cascade's first stage: one cheap cue that answers alone where it is sure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ..base.prediction import NOVELTY_THRESHOLD
from ..errors import InputError
from ..features.extractor import Family
from ..learning.calibration import leads, reference, strangeness, weigh

#: Roughly what each family takes to compute, and what an expert takes to vote, against texture.
COSTS: dict[Family, float] = {
    "texture": 1,
    "shape": 0.4,
    "phase": 0.1,
    "colour": 0.1,
    "covariance": 2.5,
    "outline": 2,
    "peaks": 2.5,
}
VOTE_COST = 0.1
#: It takes this many held-out images to trust a cue alone.
LEAST_HELD_OUT = 100
#: Of those, and of the strained ones, the share that it may get wrong, and wrong while sure.
MOST_ERRORS, MOST_SURE_ERRORS = (0.05, 0.15), (0.0025, 0.01)
#: It is never sure at lower log odds.
LEAST_LEAD = 4.0
#: It must cut the mean cost to this share.
WORTHWHILE = 0.6


@dataclass(frozen=True, eq=False)
class Shortcut:
    TAG = "shortcut"

    expert: int
    #: These three stand in for the mixture's.
    weight: float
    bias: np.ndarray
    known: np.ndarray
    #: The least log odds on the runner-up at which it answers.
    lead: float

    def __post_init__(self) -> None:
        if self.expert < 0 or not self.lead > 0:
            raise InputError(f"impossible shortcut: expert {self.expert}, lead {self.lead}")


def find_shortcut(
    families: list[Family],
    scores: np.ndarray,
    nearest: np.ndarray,
    codes: np.ndarray,
    counts: np.ndarray,
    strained: Callable[[int], tuple[np.ndarray, np.ndarray]],
) -> Shortcut | None:
    """The one that costs least on the held-out images, from each expert's votes on them.

    Those flatter a cue if they show the same objects as the rest. So ``strained`` gives an
    expert's scores, and the truth, where each class's images are split into its two least alike
    halves, and it must be right about those too.
    """
    if (
        len(codes) < LEAST_HELD_OUT
        or len(counts) < 2
        or not np.isin(range(len(counts)), codes).all()
    ):
        return None
    whole = sum(COSTS[family] for family in set(families)) + VOTE_COST * len(families)
    best, least = None, WORTHWHILE * whole
    for index, family in enumerate(families):
        own = scores[index : index + 1]
        wrong = own[0].argmax(1) != codes
        errors = np.mean(np.bincount(codes, wrong) / np.bincount(codes))
        if errors > MOST_ERRORS[0] or COSTS[family] + VOTE_COST >= least:
            continue
        far, truth = strained(index)
        if np.mean(far.argmax(1) != truth) > MOST_ERRORS[1]:
            continue
        weights, bias = weigh(own, codes, counts, np.ones(1), np.ones(1))
        logits = weights[0] * own[0] + bias
        trials = zip(
            (logits, weights[0] * far + bias), (codes, truth), MOST_SURE_ERRORS, strict=True
        )
        needed = max(LEAST_LEAD, *(_safe_lead(*trial) for trial in trials))
        strange = strangeness(nearest[index : index + 1], own, weights)
        sure = (leads(logits) >= needed) & (strange <= np.quantile(strange, NOVELTY_THRESHOLD))
        if (cost := COSTS[family] + VOTE_COST + (1 - sure.mean()) * whole) < least:
            best = Shortcut(index, float(weights[0]), bias, reference(strange), float(needed))
            least = cost
    return best


def halves(embedded: np.ndarray, codes: np.ndarray) -> list[np.ndarray]:
    """Two folds, which part each class along its principal axis."""
    first = np.zeros(len(codes), bool)
    for code in np.unique(codes):
        members = np.flatnonzero(codes == code)
        offsets = embedded[members] - embedded[members].mean(0)
        places = np.linalg.eigh(offsets @ offsets.T)[1][:, -1]
        first[members[np.argsort(places * np.copysign(1, places[0]))[: len(members) // 2]]] = True
    return [np.flatnonzero(first), np.flatnonzero(~first)]


def _safe_lead(logits: np.ndarray, codes: np.ndarray, share: float) -> float:
    """A little past the lead of all mistakes, but for this share of the images."""
    mistaken = np.sort(leads(logits) * (logits.argmax(1) != codes))
    return 1.05 * float(mistaken[-1 - int(share * len(codes))])
