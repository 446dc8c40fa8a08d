"""An inspector's scores on good and bad parts that it was not trained on."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.datasets import Example
from ..files.folders import some
from ..files.pairing import pair
from ..images import Collection, Workers, survey
from ..images.collection import load_mask
from ..images.copies import copy_groups
from ..inspector.model import InspectorModel
from ..inspector.results import Inspection
from ..inspector.training import train

#: Test folders of these names hold good parts, as does one named like the training images' own.
GOOD = re.compile("good|ok|normal|pass", re.I)
MASKS = "ground_truth"
#: AUPRO is the area under the curve of per-region overlap up to this share of false pixels.
MOST_FALSE = 0.3
#: Maps are counted in this many bins of their logarithm, to each side of the threshold.
BINS, REACH = 2048, 8.0
TRIALS = 5


class Kind(NamedTuple):
    label: str
    images: int
    rejected: float  # the share, over all trials


@dataclass(frozen=True)
class InspectionEvaluation:
    model: InspectorModel  # the first trial's
    images: Collection
    labels: np.ndarray
    is_bad: np.ndarray
    masks: Sequence[Any]
    scores: np.ndarray  # trials x images
    overlaps: list[float]  # each trial's AUPRO; none without masks
    protocol: str

    def figures(self) -> dict[str, float | None]:
        """Shares of 1, over all trials. An escape is a bad part that passed."""
        good, bad = self.scores[:, ~self.is_bad], self.scores[:, self.is_bad]
        return {
            "auroc": float(np.mean(list(map(auroc, good, bad, strict=True)))),
            "aupro": float(np.mean(self.overlaps)) if self.overlaps else None,
            "escapes": float(np.mean(bad <= 1)),
            "false_rejects": float(np.mean(good > 1)),
        }

    def kinds(self) -> list[Kind]:
        """The good parts first."""
        order = dict.fromkeys(self.labels[np.argsort(self.is_bad, kind="stable")].tolist())
        members = {label: self.scores[:, self.labels == label] for label in order}
        return [Kind(name, own.shape[1], float(np.mean(own > 1))) for name, own in members.items()]


def auroc(good: np.ndarray, bad: np.ndarray) -> float:
    """The chance that a bad part outscores a good one.

    Examples
    --------
    >>> auroc(np.array([1, 2]), np.array([2, 3]))
    0.875
    """
    ordered = np.sort(good)
    below = np.searchsorted(ordered, bad, "left") + np.searchsorted(ordered, bad, "right")
    return float(below.mean() / (2 * len(good)))


def aupro(results: Sequence[Inspection], masks: Sequence[np.ndarray | Any]) -> float | None:
    """The mean share of each defect that is marked, while 0 to 30 % of sound pixels are.

    A mask of None is a sound image. Only one map exists at a time.
    """
    from scipy import ndimage

    sound, covered, n_regions = np.zeros(2 * BINS), np.zeros(2 * BINS), 0
    for result, mask in zip(results, masks, strict=True):
        values, regions = result.drawn(), np.zeros(result.shape, np.int32)
        if mask is not None:
            regions, count = ndimage.label(
                load_mask(mask, str(mask), result.shape), np.ones((3, 3))
            )
            n_regions += count
        places = np.clip(BINS * (1 - np.log(values + 1e-30) / REACH), 0, 2 * BINS - 1).astype(int)
        inside = regions[regions > 0]
        sound += np.bincount(places[(regions == 0) & (values > 0)], minlength=2 * BINS)
        covered += np.bincount(places[regions > 0], 1 / np.bincount(inside)[inside], 2 * BINS)
    if not (n_regions and sound.any()):
        return None
    false, overlap = (
        np.append(0, np.cumsum(own)) for own in (sound / sound.sum(), covered / n_regions)
    )
    return float(np.interp((np.arange(300) + 0.5) / 300 * MOST_FALSE, false, overlap).mean())


def masks_beside(root: Path, good: Sequence[Example], tests: Sequence[Example]) -> list[Any]:
    """Each test image's mask in the root's ``ground_truth/``, or None."""
    masks: list[Any] = [None] * len(tests)
    if (root / MASKS).is_dir():
        bad = np.flatnonzero(_is_bad(good, tests)).tolist()
        for index, mask in zip(bad, pair([tests[i].path for i in bad], root / MASKS), strict=True):
            masks[index] = mask
    return masks


def evaluate_inspector(
    good: Sequence[Example],
    tests: Sequence[Example],
    masks: Sequence[Any],
    count: int | None,
    trials: int | None,
    seed: int,
    workers: Workers,
    **settings: Any,
) -> InspectionEvaluation:
    """Train on all good parts, or on ``count`` drawn at random in each trial, and test."""
    if count and count > len(good):
        raise InputError(f"cannot train on {count:,} good parts: there are {len(good):,}")
    copied = _copies_of_training(good, tests, workers)
    kept = np.flatnonzero(~copied).tolist()
    tests, masks = [tests[i] for i in kept], [masks[i] for i in kept]
    is_bad, training, images = _is_bad(good, tests), *map(Collection.of_examples, (good, tests))
    located = [i for i, mask in enumerate(masks) if mask is not None or not is_bad[i]]
    rng, scores, overlaps = np.random.default_rng(seed), [], []
    models: list[InspectorModel] = []
    for _ in range((trials or TRIALS) if count and count < len(good) else 1):
        model = train(training.subset(rng.permutation(len(good))[:count]), workers, **settings)
        results = model.inspect(images, workers)
        scores.append([result.score for result in results])
        models = models or [model]
        if any(mask is not None for mask in masks):
            overlaps.append(aupro([results[i] for i in located], [masks[i] for i in located]))
    protocol = (
        f"Trained on {count or len(good):,} good parts"
        + f", drawn {len(scores)} times" * (len(scores) > 1)
        + f", and tested on {np.sum(~is_bad):,} other good parts and {is_bad.sum():,} bad ones."
        + f" Left out {copied.sum():,} copies of training images." * bool(copied.any())
    )
    labels, found = np.array([one.label for one in tests]), [own for own in overlaps if own]
    return InspectionEvaluation(
        models[0], images, labels, is_bad, masks, np.array(scores), found, protocol
    )


def _is_bad(good: Sequence[Example], tests: Sequence[Example]) -> np.ndarray:
    is_bad = np.array(
        [one.label != good[0].label and not GOOD.fullmatch(one.label) for one in tests]
    )
    if is_bad.all() or not is_bad.any():
        found = some(dict.fromkeys(one.label for one in tests)) or "none"
        raise InputError(
            f"good parts are tested on a folder named {good[0].label!r} or 'good', beside folders "
            f"of bad parts, in test/ or --test; found: {found}"
        )
    return is_bad


def _copies_of_training(
    good: Sequence[Example], tests: Sequence[Example], workers: Workers
) -> np.ndarray:
    """Good test images that would flatter the model. A bad one may differ by its defect alone."""
    surveyed = survey(Collection.of_examples([*good, *tests]), workers)
    groups = copy_groups(surveyed.fingerprints, surveyed.digests)
    sound = ~_is_bad(good, tests)
    copied = np.isin(groups[len(good) :], groups[: len(good)]) & sound
    return copied & (copied.sum() < sound.sum())  # or the parts are just that much alike
