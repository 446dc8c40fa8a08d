"""Perceptrons and support vector machines, trained by scikit-learn and kept as plain arrays."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier
from sklearn.svm import SVC
from sklearn.utils import check_random_state

from ..images.threads import serial_blas, spread
from ..learning.calibration import softmax
from ..learning.perceptron import Perceptrons
from ..learning.whitening import class_means, damp, gains
from .model import Machines

HIDDEN_UNITS = 40
WEIGHT_DECAY = 0.3
#: The spread of the scaled inputs: small, so that training starts where tanh is linear.
SPREAD = 0.15
#: The machines' cost of a sample inside the margin, C.
PENALTY = 10
#: Steps in training a perceptron that is kept, and one that only tries out a filter.
STEPS, TRIAL_STEPS = 80, 20


@contextmanager
def steady() -> Iterator[None]:
    """Train with the same rounding on any number of cores, and stop at the last step quietly.

    Both settings are process-wide, so this goes around the threads, not inside them.
    """
    with warnings.catch_warnings(), serial_blas(scipy=True):
        warnings.simplefilter("ignore", ConvergenceWarning)
        yield


def seed_from(random_state: int | np.random.RandomState | None) -> int:
    """One number for a fit, so that its threads share no generator."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(1 << 31))


class Scaling(NamedTuple):
    """Standardises the bins, then damps the directions in which a class's own members differ.

    The map is affine and folds into the first layer, so a trained model takes plain histograms.
    """

    centre: np.ndarray
    scale: np.ndarray
    directions: np.ndarray  # orthonormal rows
    shrinkage: np.ndarray

    @staticmethod
    def learn(rows: np.ndarray, codes: np.ndarray) -> Scaling:
        centre, variances = rows.mean(0, float), rows.var(0, float)
        # The floor keeps a bin that is nearly always empty from being blown up.
        scale = np.sqrt(variances + (0.01 * variances.mean() or 1))
        standard = (rows - centre) / scale
        residuals = standard - class_means(standard, codes, codes.max() + 1)[codes]
        _, singular, directions = np.linalg.svd(residuals, full_matrices=False)
        mean_square = (singular**2).sum() / rows.shape[1] + 1e-9
        scaling = Scaling(centre, scale, directions, 1 - gains(singular**2, mean_square))
        return scaling._replace(scale=scale * (scaling._damp(standard).std() or 1) / SPREAD)

    def apply(self, rows: np.ndarray) -> np.ndarray:
        return self._damp((rows - self.centre) / self.scale).astype(np.float32)

    def fold(self, weights: np.ndarray, biases: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Weights (... x features) and biases for scaled rows, as those for plain rows."""
        plain = self._damp(weights) / self.scale
        return plain, biases - plain @ self.centre

    def _damp(self, rows: np.ndarray) -> np.ndarray:
        return damp(rows, self.directions, self.shrinkage)


def train_perceptron(
    rows: np.ndarray, codes: np.ndarray, seed: int, steps: int = STEPS
) -> Perceptrons:
    """One perceptron with an output for each class."""
    scaling = Scaling.learn(rows, codes)
    *hidden, weights, biases = _layers(scaling.apply(rows), codes, seed, steps)
    if len(biases) == 1:  # scikit-learn gives two classes one output: the second's log odds
        weights, biases = weights * [-0.5, 0.5], biases * [-0.5, 0.5]
    return _perceptrons([(*hidden, weights, biases)], scaling)


def train_perceptron_per_class(
    rows: np.ndarray, codes: np.ndarray, seed: int, threads: int = 1
) -> Perceptrons:
    """For each class, a perceptron that tells it from the rest."""
    scaling = Scaling.learn(rows, codes)
    scaled, classes = scaling.apply(rows), range(codes.max() + 1)
    networks = spread(lambda code: _layers(scaled, codes == code, seed, STEPS), classes, threads)
    return _perceptrons(networks, scaling)


def training_error(rows: np.ndarray, codes: np.ndarray, seed: int) -> float:
    """The mean cross-entropy of a briefly trained perceptron on its own training rows."""
    shares = softmax(train_perceptron(rows, codes, seed, TRIAL_STEPS).scores(rows))
    return float(-np.log(shares[np.arange(len(codes)), codes] + 1e-300).mean())


def train_machines(
    rows: np.ndarray, codes: np.ndarray, pairwise: bool, threads: int = 1
) -> Machines:
    """Linear machines, one against another or one against the rest."""
    scaling = Scaling.learn(rows, codes)
    scaled, n_classes = scaling.apply(rows), codes.max() + 1
    if pairwise and n_classes > 2:
        problems = [codes]  # SVC pairs the classes itself, but turns the sign of a lone pair
    else:
        problems = [codes == code for code in range(1 if pairwise else n_classes)]
    fitted = spread(
        lambda targets: SVC(kernel="linear", C=PENALTY).fit(scaled, targets), problems, threads
    )
    weights = np.vstack([machine.coef_ for machine in fitted])
    biases = np.hstack([machine.intercept_ for machine in fitted])
    return Machines(*scaling.fold(weights, biases), pairwise)


def _layers(rows: np.ndarray, targets: np.ndarray, seed: int, steps: int) -> tuple[np.ndarray, ...]:
    # Unlike the stochastic solvers, L-BFGS does not swallow Ctrl-C and return half a network.
    network = MLPClassifier(
        (HIDDEN_UNITS,),
        activation="tanh",
        solver="lbfgs",
        alpha=WEIGHT_DECAY,
        max_iter=steps,
        random_state=seed,
    ).fit(rows, targets)
    return network.coefs_[0], network.intercepts_[0], network.coefs_[1], network.intercepts_[1]


def _perceptrons(networks: list[tuple[np.ndarray, ...]], scaling: Scaling) -> Perceptrons:
    weights, biases, *output = (np.array(layer, float) for layer in zip(*networks, strict=True))
    weights, biases = scaling.fold(weights.transpose(0, 2, 1), biases)
    return Perceptrons(np.ascontiguousarray(weights.transpose(0, 2, 1)), biases, *output)
