"""A cascade's first stage: one cheap cue that answers alone where it is sure."""

from __future__ import annotations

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
#: It takes this many held-out images to trust a cue alone, and it may get this share wrong.
LEAST_HELD_OUT, MOST_ERRORS = 100, 0.02
#: It is sure with this many times the lead of its worst held-out mistake, and with these log odds.
CAUTION, LEAST_LEAD = 1.5, 4.0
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
) -> Shortcut | None:
    """The one that costs least on the held-out images, from each expert's votes on them."""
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
        if np.mean(np.bincount(codes, wrong) / np.bincount(codes)) > MOST_ERRORS:
            continue
        weights, bias = weigh(own, codes, counts, np.ones(1), np.ones(1))
        logits = weights[0] * own[0] + bias
        lead = leads(logits)
        needed = max(CAUTION * lead.max(initial=0, where=logits.argmax(1) != codes), LEAST_LEAD)
        strange = strangeness(nearest[index : index + 1], own, weights)
        sure = (lead >= needed) & (strange <= np.quantile(strange, NOVELTY_THRESHOLD))
        if (cost := COSTS[family] + VOTE_COST + (1 - sure.mean()) * whole) < least:
            best = Shortcut(index, float(weights[0]), bias, reference(strange), float(needed))
            least = cost
    return best
