"""From features to each pixel's logits, in two passes.

1. A network sees every channel, on a grid of one *cell* to 4 x 4 pixels.
2. A second one sees the finest channels at each pixel, and the first one's probabilities smoothed
   at three scales (auto-context). It draws the borders.

Classes that cover broad regions are told apart from each other by a third network under a Potts
model, whose smoothing would wipe out lines and particles. They share what the others leave.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from ..engine import pyramid
from ..errors import InputError
from ..features.dense import FeatureStack, resampled
from ..images.threads import spread
from ..learning.discriminant import UNLIKELY
from ..learning.network import Network
from ..learning.potts import BROAD, Smoothing
from .exposure import Affine
from .tones import Tones

#: The pyramid's level on which cells lie, and the levels at which their probabilities are seen.
CELLS, CONTEXT_LEVELS = 2, 3
#: The second network sees this many scales, and no pixel further away than this.
FINE_SCALES, FINE_REACH = 3, 16
#: No cell further away than this many pixels changes a pixel.
CONTEXT_REACH = 160
#: Features are resampled about this many values at a time, so that they stay in the cache.
STRIP_VALUES = 1 << 19


@dataclass(frozen=True, eq=False)
class Regions:
    """The network that tells broad classes apart, and their codes."""

    TAG = "regions"

    network: Network
    codes: tuple[int, ...]

    def __post_init__(self) -> None:
        if self.codes != tuple(sorted(set(self.codes))) or len(self.codes) != self.network.shape[1]:
            raise InputError("the regions' network does not fit their classes")

    def after(self, exposure: Affine) -> Regions:
        return Regions(self.network.after(*exposure), self.codes)


@dataclass(frozen=True, eq=False)
class Passes:
    """The networks of the first pass and of the second."""

    TAG = "passes"

    coarse: Network
    fine: Network

    def after(self, exposure: Affine) -> Passes:
        n_inputs, n_classes = self.fine.shape
        fine = self.fine.after(*exposure.of_first(n_inputs - CONTEXT_LEVELS * n_classes, n_inputs))
        return Passes(self.coarse.after(*exposure), fine)


@dataclass(frozen=True, eq=False)
class Cascade:
    """All that decides a pixel's class. Until `after`, it takes standardised features."""

    TAG = "cascade"

    n_classes: int
    passes: Passes | None  # None where every class is broad
    regions: Regions | None
    tones: Tones | None

    def fits(self, n_channels: int, n_fine: int) -> bool:
        """Whether its parts agree with each other, and with these numbers of channels."""
        classes, fits = set(range(self.n_classes)), True
        broad = set(self.regions.codes) if self.regions else set()
        if self.passes:
            fits &= self.passes.coarse.shape == (n_channels, len(classes))
            fits &= self.passes.fine.shape == (n_fine + CONTEXT_LEVELS * len(classes), len(classes))
        if self.regions:
            fits &= self.regions.network.shape[0] == n_channels
        if self.tones:
            fits &= len(self.tones.groups) == len(classes) and self.tones.channels.dtype.kind == "i"
            fits &= set(self.tones.channels.tolist()) <= set(range(n_fine))
        return fits and (broad <= classes if self.passes else broad == classes)

    def after(self, exposure: Affine) -> Cascade:
        """For the features of one image."""
        passes = self.passes and self.passes.after(exposure)
        tones = self.tones and self.tones.after(exposure)
        return Cascade(self.n_classes, passes, self.regions and self.regions.after(exposure), tones)

    def cells(self, stacks: list[FeatureStack], threads: int = 1) -> np.ndarray:
        """Each cell's probabilities: the first pass's, and then those among the broad classes."""
        networks = [self.passes and self.passes.coarse, self.regions and self.regions.network]
        found = logits([network for network in networks if network], stacks, CELLS, threads)
        return np.concatenate([softmax(own) for own in found])

    def hints(self, cells: np.ndarray, drawn: np.ndarray | None) -> list[FeatureStack]:
        """What the cells tell the pixels: their context, and then the regions' logits.

        ``drawn`` is how much of each cell is under a stroke of each class.
        """
        stacks = context(pinned(cells[: self.n_classes], drawn)) if self.passes else []
        if self.regions:
            broad = list(self.regions.codes)
            own = pinned(cells[-len(broad) :], None if drawn is None else drawn[broad])
            stacks.append(FeatureStack(CELLS, settled(own, BROAD)))
        return stacks

    def pixels(
        self, fine: list[FeatureStack], hints: list[FeatureStack], threads: int = 1
    ) -> np.ndarray:
        """Classes x height x width of logits."""
        if self.regions:
            found = scores = pyramid.expand(hints[-1].planes, CELLS, fine[0].planes.shape[1:])
        if self.passes:
            [found] = logits([self.passes.fine], fine + hints[:CONTEXT_LEVELS], 0, threads)
        if self.passes and self.regions:
            broad = list(self.regions.codes)
            found[broad] = scores + (_log_total(found[broad]) - _log_total(scores))
        if self.tones:
            self.tones.veto(fine, found)
        return found


def logits(
    networks: Sequence[Network], stacks: list[FeatureStack], level: int, threads: int = 1
) -> list[np.ndarray]:
    """What each network says at every pixel of a level. The first stack is of level 0."""
    height, width = stacks[0].planes[0, :: 1 << level, :: 1 << level].shape
    n_features = networks[0].shape[0]
    outputs = [np.empty((network.shape[1], height, width), np.float32) for network in networks]
    # An odd number of rows keeps the planes from competing for the same lines of the cache.
    step = min(height, STRIP_VALUES // (n_features * width) | 1)
    tops = range(0, height, step)

    def work(turn: int) -> None:
        buffer = np.empty(n_features * step * width, np.float32)
        for top in tops[turn::threads]:
            size = n_features * min(step, height - top) * width
            planes = resampled(stacks, level, top, buffer[:size].reshape(n_features, -1, width))
            for network, output in zip(networks, outputs, strict=True):
                output[:, top : top + step] = network.logits(planes)

    spread(work, range(threads), threads)
    return outputs


def context(probabilities: np.ndarray) -> list[FeatureStack]:
    """The cells' probabilities, centred and smoothed over ever wider windows."""
    stacks = [FeatureStack(CELLS, pyramid.smooth(2 * (probabilities - 1 / len(probabilities))))]
    for level in range(CELLS + 1, CELLS + CONTEXT_LEVELS):
        stacks.append(FeatureStack(level, pyramid.smooth(stacks[-1].planes[:, ::2, ::2])))
    return stacks


def finest(stacks: list[FeatureStack]) -> list[FeatureStack]:
    """The first stacks, of `FINE_SCALES`: those that are finer than the cells."""
    return [stack for stack in stacks if stack.level < CELLS]


def settled(probabilities: np.ndarray, smoothing: Smoothing) -> np.ndarray:
    """Logits under a Potts model."""
    return smoothing.settle((1 - probabilities) * UNLIKELY)


def pinned(probabilities: np.ndarray, drawn: np.ndarray | None) -> np.ndarray:
    """With the strokes' classes in place of the network's, as far as strokes cover a cell."""
    return probabilities if drawn is None else probabilities * (1 - drawn.sum(0)) + drawn


def drawn_shares(marks: np.ndarray, n_classes: int) -> np.ndarray:
    """Classes x cells: how much of each is drawn on. ``marks`` numbers the classes from 1."""
    return np.array([pyramid.reduce(marks == code + 1, CELLS) for code in range(n_classes)])


def softmax(planes: np.ndarray) -> np.ndarray:
    """Over the first axis."""
    odds = _odds(planes, planes.max(0))
    odds /= odds.sum(0)
    return odds


def winners(planes: np.ndarray) -> np.ndarray:
    """The number, from 1, of the highest plane at each place. Far faster than ``argmax``."""
    best, numbers = planes[0].copy(), np.ones(planes.shape[1:], np.uint8)
    for number, plane in enumerate(planes[1:], 2):
        np.maximum(numbers, (plane > best) * np.uint8(number), out=numbers)
        np.maximum(best, plane, out=best)
    return numbers


def _odds(planes: np.ndarray, highest: np.ndarray) -> np.ndarray:
    odds = planes - highest
    return np.exp(np.maximum(odds, -30, out=odds), out=odds)  # denormal numbers are slow


def _log_total(planes: np.ndarray) -> np.ndarray:
    highest = planes.max(0)
    return highest + np.log(_odds(planes, highest).sum(0))
