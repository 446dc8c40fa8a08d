"""A small perceptron that is trained in milliseconds, with noise on its inputs."""

from dataclasses import dataclass, replace
from functools import cache
from typing import NamedTuple

import numpy as np

from ..base.records import check_arrays
from ..engine import network
from ..errors import InputError

#: The steps over which the rate climbs. It falls to zero again over the second half.
WARM_UP = 10
#: Noise is drawn once, in a table of this many rows, and each step takes a run of them.
NOISE_ROWS = 2048


class Schedule(NamedTuple):
    """How a network is trained, by Adam with decoupled weight decay."""

    steps: int = 500
    batch: int = 256
    units: int = network.UNIT_STEP  # at least; many classes get up to four times as many
    rate: float = 0.01
    decay: float = 1.0
    seed: int = 0


@dataclass(frozen=True, eq=False)
class Network:
    """One layer of rectified units, and a logit for each class."""

    TAG = "network"

    hidden: np.ndarray  # (features + 1) x units; the last row is the biases
    output: np.ndarray  # classes x units
    biases: np.ndarray

    def __post_init__(self) -> None:
        check_arrays(self, hidden="fu", output="cu", biases="c")
        if self.hidden.shape[1] % network.UNIT_STEP:
            raise InputError(f"a network cannot have {self.hidden.shape[1]} hidden units")

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of features and of classes."""
        return len(self.hidden) - 1, len(self.biases)

    def logits(self, planes: np.ndarray) -> np.ndarray:
        """Features x any axes to classes x those axes."""
        parts = self.hidden, self.output, self.biases
        layers = network.Layers(*(np.ascontiguousarray(part, np.float32) for part in parts))
        return network.score(layers, planes)

    def after(self, scales: np.ndarray, offsets: np.ndarray) -> Network:
        """The network that gives for ``x`` what this one gives for ``scales * x + offsets``."""
        weights = self.hidden[:-1]
        biases = self.hidden[-1] + (offsets[:, None] * weights).sum(0)
        return replace(self, hidden=np.vstack([scales[:, None] * weights, biases], dtype="f4"))

    def widened(self, seen: np.ndarray) -> Network:
        """For more features, of which it sees those that are true in ``seen``."""
        hidden = np.zeros((len(seen) + 1, self.hidden.shape[1]), np.float32)
        hidden[np.append(seen, True)] = self.hidden
        return replace(self, hidden=hidden)

    def favouring(self, log_odds: np.ndarray) -> Network:
        """With this added to the logits, which allows for other shares of the classes."""
        return replace(self, biases=(self.biases + log_odds).astype(np.float32))


def train_network(
    rows: np.ndarray, codes: np.ndarray, weights: np.ndarray, noise: np.ndarray, schedule: Schedule
) -> Network:
    """Learn the classes ``codes`` of standardised rows.

    Each row is drawn in proportion to its weight, and each feature gets Gaussian noise with its
    standard deviation in ``noise``.

    Examples
    --------
    >>> rows = np.random.default_rng(0).normal(size=(400, 2))
    >>> codes = (rows[:, 0] * rows[:, 1] > 0).astype(int)
    >>> xor = train_network(rows, codes, np.ones(400), np.full(2, 0.1), Schedule())
    >>> xor.logits(np.array([[1, 1, -1, -1], [1, -1, 1, -1]])).argmax(0).tolist()
    [1, 0, 0, 1]
    """
    rng, n_features = np.random.default_rng(schedule.seed), rows.shape[1]
    n_classes = int(codes.max()) + 1
    units = schedule.units * min(4, 1 + n_classes // 10)
    hidden = rng.standard_normal((n_features + 1, units), np.float32) / n_features**0.5
    output = rng.standard_normal((n_classes, units), np.float32) / units**0.5
    hidden[-1] = 0
    steps = np.arange(1, schedule.steps + 1)
    rates = schedule.rate * np.minimum(steps / WARM_UP, 2 - 2 * (steps - 1) / len(steps)).clip(0, 1)
    course = network.Course(
        np.ascontiguousarray(rows, np.float32),
        np.ascontiguousarray(codes, np.int64),
        _picks(weights, schedule, rng),
        _noise(NOISE_ROWS + schedule.batch, n_features) * noise.astype(np.float32),
        rng.integers(NOISE_ROWS, size=schedule.steps),
        (rates * np.sqrt(1 - 0.98**steps) / (1 - 0.9**steps)).astype(np.float32),
        (rates * schedule.decay).astype(np.float32),
    )
    start = network.Layers(hidden, output / 2, np.zeros(n_classes, np.float32))
    return Network(*network.train(start, course))


def _picks(weights: np.ndarray, schedule: Schedule, rng: np.random.Generator) -> np.ndarray:
    """Steps x batch: each row as often as is its due, shuffled."""
    ends = np.cumsum(weights, dtype=float)
    counts = np.diff(np.rint(ends * (schedule.steps * schedule.batch / ends[-1])), prepend=0)
    picks = np.repeat(np.arange(len(weights)), counts.astype(int))
    return rng.permutation(picks).reshape(schedule.steps, schedule.batch)


@cache
def _noise(n_rows: int, n_features: int) -> np.ndarray:
    return np.random.default_rng(0).standard_normal((n_rows, n_features), np.float32)
