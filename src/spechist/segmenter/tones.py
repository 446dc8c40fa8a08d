"""Where brightness or colour alone tells classes apart, it draws the border between them.

Strokes keep away from borders, so they cannot show a network that a plain edge is one: any of
its many channels would do as well on them, and most of those blur the edge.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..base.records import check_arrays
from ..features.dense import Channel, FeatureStack
from .exposure import Affine

#: Two classes are distinct if their mean tones lie this many standard deviations apart.
DISTINCT = 5.0
#: The logit that a class loses at the mean tone of the nearest distinct one, and at most.
VETO = 40.0


@dataclass(frozen=True, eq=False)
class Tones:
    """A nearest-mean rule on the values of one scale, between groups of classes."""

    TAG = "tones"

    channels: np.ndarray
    weights: np.ndarray  # classes x those channels
    biases: np.ndarray
    groups: np.ndarray  # for each class, the first one that it cannot be told from

    def __post_init__(self) -> None:
        check_arrays(self, channels="b", weights="cb", biases="c", groups="c")

    def after(self, exposure: Affine) -> Tones:
        scales, offsets = (part[self.channels] for part in exposure)
        biases = self.biases + self.weights @ offsets
        return replace(self, weights=self.weights * scales, biases=biases)

    def veto(self, stacks: list[FeatureStack], logits: np.ndarray) -> None:
        """Lower the logits of the classes whose group does not have a pixel's tone."""
        planes = [plane for stack in stacks for plane in stack.planes]

        def score(code: int | np.integer) -> np.ndarray:
            terms = zip(self.weights[code].tolist(), self.channels, strict=True)
            return np.sum([weight * planes[at] for weight, at in terms], 0) + float(
                self.biases[code]
            )

        members = [np.flatnonzero(self.groups == group) for group in set(self.groups.tolist())]
        scores = np.array([np.max([score(code) for code in codes], 0) for codes in members])
        scores -= scores.max(0)
        for codes, lag in zip(members, np.maximum(scores, -VETO), strict=True):
            for code in codes:
                logits[code] += lag


def learn_tones(rows: np.ndarray, codes: np.ndarray, channels: Sequence[Channel]) -> Tones | None:
    """At the finest scale that makes most groups. None if it takes more than tone to make two."""
    scales = [
        np.flatnonzero([(one.name, one.scale) == ("value", scale) for one in channels])
        for scale in (0, 1)
    ]
    found = [tones for own in scales if (tones := _learn(rows[:, own].astype(float), codes, own))]
    return max(found, key=lambda tones: len(set(tones.groups)), default=None)


def _learn(values: np.ndarray, codes: np.ndarray, channels: np.ndarray) -> Tones | None:
    classes = [values[codes == code] for code in range(codes.max() + 1)]
    means = np.array([own.mean(0) for own in classes])
    between = means[:, None] - means
    gaps = (between**2).sum(2)
    # Each class's scatter along the line to each other one, times the length of that line.
    scatter = np.array(
        [(own @ lines.T).std(0) for own, lines in zip(classes, between, strict=True)]
    )
    enough = np.array([len(own) >= 8 for own in classes])
    alike = (gaps <= DISTINCT * np.maximum(scatter, scatter.T) + 1e-3) | ~(enough & enough[:, None])
    for _ in range(len(means).bit_length()):
        alike = alike @ alike
    if alike.all():
        return None
    gain = 2 * VETO / gaps[~alike].min()
    return Tones(channels, gain * means, -gain * (means**2).sum(1) / 2, alike.argmax(1))
