"""Optimal Component Analysis as a scikit-learn transformer."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..base.prediction import check_classes
from ..errors import InputError
from ..images.threads import serial_blas, thread_count
from .grassmann import orthonormal
from .hierarchy import History, learn
from .performance import Panels, Performance
from .problem import Labelled, Problem, panel_count, prepare, unlike_scales
from .settings import check_settings, dimension, level_sizes, starting_point
from .solvers import Annealing, Solver, quasi_newton

ITERATIONS = {"lbfgs": 20, "annealing": 1000}
#: The automatic epsilon, in standard deviations of the noise.
MARGIN = 2.0
_FLOATS = np.float64, np.float32


class _Found(NamedTuple):
    components: np.ndarray
    scale: np.ndarray
    epsilon: float
    history: list[History]


class OCA(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """Optimal Component Analysis: the subspace in which the nearest neighbour does best.

    It maximises F, the mean over the examples of ``1 / (1 + exp(-2 * beta * (rho - 1)))``, where
    rho is the distance to the nearest other class over the distance to the own class plus
    ``epsilon``.

    Parameters
    ----------
    n_components : int, optional
        By default 10, or the number of features if that is less.
    solver : {"lbfgs", "annealing"}
        A quasi-Newton ascent, or the published stochastic search.
    init : {"lda", "pca", "random"} or array of shape (n_components, n_features)
        Where the search starts.
    beta : float
        The sigmoid's steepness. F tends to the recognition rate as beta grows and epsilon falls.
    epsilon : float or "auto"
        In the features' units. "auto" is twice the noise level, so that a neighbour has to win
        by a margin that holds on unseen data.
    panels : int or "auto"
        F is averaged over this many shares of the references, which resists overfitting. "auto"
        is up to 8, of 20 rows a class; it is 1 for annealing, a given epsilon or a validation set.
    rescale : bool
        Where columns come in unlike units, also try them divided by their spreads within the
        classes, and keep that if it recognises more. Not with an ``epsilon`` or basis given.
    levels : "auto" or sequence of int
        The falling sizes of the levels below the original one; ``()`` is a flat search. "auto" is
        the examples' span for PCA and quarters for K-means, and flat from a given basis.
    factors : sequence of float, optional
        Instead of sizes: the rising factors by which each level is smaller than the original.
    shrinkage : {"pca", "kmeans"}
        How a level is made from the one above.
    max_iter : int, optional
        Iterations at each level: by default 20 for "lbfgs" and 1000 for "annealing".
    target : float
        The F that ends the search, at whichever level.
    heat, cooling : float
        For "annealing": the first temperature times the manifold's dimension, and the
        temperature's factor at each iteration.
    random_state : int or RandomState, optional
        For the random start, K-means and annealing. The defaults use none of these.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_features)
        By falling variance. `transform` is ``X @ components_.T``, and the rows of
        ``components_ * scale_`` are orthonormal.
    scale_ : ndarray of shape (n_features,)
        What the columns were divided by: ones, unless they came in unlike units.
    performance_ : float
        F at the end. It is what was maximised, and no estimate of accuracy on unseen data.
    epsilon_ : float
    history_ : list of History
        F, the recognition rate and the distance from the start, for each level from the lowest.
    n_iter_ : int
        Bases visited, the start included.

    Examples
    --------
    >>> y = np.arange(200) % 2
    >>> X = np.random.default_rng(0).normal(size=(200, 5))
    >>> X[:, 3] = y + 0.1 * X[:, 3]
    >>> int(OCA(n_components=1).fit(X, y).components_.argmax())
    3
    """

    def __init__(
        self,
        n_components: int | None = None,
        *,
        solver: str = "lbfgs",
        init: str | np.ndarray = "lda",
        beta: float = 2.0,
        epsilon: float | str = "auto",
        panels: int | str = "auto",
        rescale: bool = True,
        levels: str | Sequence[int] = "auto",
        factors: Sequence[float] | None = None,
        shrinkage: str = "pca",
        max_iter: int | None = None,
        target: float = 0.999,
        heat: float = 0.01,
        cooling: float = 0.99,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.solver = solver
        self.init = init
        self.beta = beta
        self.epsilon = epsilon
        self.panels = panels
        self.rescale = rescale
        self.levels = levels
        self.factors = factors
        self.shrinkage = shrinkage
        self.max_iter = max_iter
        self.target = target
        self.heat = heat
        self.cooling = cooling
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: Any, y: Any, X_val: Any = None, y_val: Any = None) -> Self:
        """Learn the subspace, scoring each row of X against the others, or X_val against X."""
        check_settings(self)
        if (X_val is None) != (y_val is None):
            raise InputError("X_val and y_val are given together or not at all")
        training = self._labelled(X, y, reset=True)
        validation = None if X_val is None else self._labelled(X_val, y_val, reset=False)
        n = self.n_features_in_
        d = dimension(self.n_components, n)
        init = starting_point(self.init, d, n)
        sizes = level_sizes(self.levels, self.factors, d, n)
        if sizes is None and not isinstance(init, str):
            sizes = []  # shrinking would alter the given basis
        seed = check_random_state(self.random_state).randint(2**31 - 1)
        scales = [np.ones(n)]
        if self.rescale and self.epsilon == "auto" and isinstance(init, str):
            scales += unlike_scales(*training)

        def attempt(scale: np.ndarray) -> _Found:
            examples = prepare(*(_divided(own, scale) for own in (training, validation) if own))
            problem = Problem(examples, d, self.shrinkage, sizes, np.random.default_rng(seed))
            return self._search(problem, init, scale)

        # BLAS rounds by its thread count, and a search amplifies the last digit.
        with serial_blas(scipy=True):
            best = max(map(attempt, scales), key=lambda one: one.history[-1].recognition_rate[-1])
        self.components_, self.scale_, self.epsilon_, self.history_ = best
        self.performance_ = float(self.history_[-1].performance[-1])
        self.n_iter_ = 1 + sum(history.n_iter for history in self.history_)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """The rows' coordinates in the subspace."""
        check_is_fitted(self)
        X = validate_data(self, X, dtype=_FLOATS, reset=False)
        return X @ self.components_.T.astype(X.dtype)

    def _search(self, problem: Problem, init: str | np.ndarray, scale: np.ndarray) -> _Found:
        rows, roles, unit = problem.examples
        epsilon = MARGIN * problem.noise if self.epsilon == "auto" else float(self.epsilon) / unit
        objective = Performance(roles, self.beta, epsilon, thread_count(self.n_jobs))
        max_iter = ITERATIONS[self.solver] if self.max_iter is None else self.max_iter
        plain = (
            self.solver == "annealing" or self.epsilon != "auto" or roles.n_references < len(rows)
        )
        panels = 1 if plain and self.panels == "auto" else self.panels
        basis, history = learn(
            Panels.of(objective, panel_count(roles, panels)),
            problem.levels,
            problem.start(init),
            self._solver(problem),
            max_iter,
            self.target,
        )
        components = _by_variance(orthonormal(basis.astype(float)), rows)
        return _Found(components / scale, scale, epsilon * unit, history)

    def _solver(self, problem: Problem) -> Solver:
        if self.solver == "annealing":
            return Annealing(problem.random, float(self.heat), float(self.cooling))
        return partial(quasi_newton, stiff=problem.stiff)

    def _labelled(self, X: Any, y: Any, reset: bool) -> Labelled:
        check_classes(y)
        X, y = validate_data(self, X, y, dtype=_FLOATS, order="C", reset=reset)
        check_classification_targets(y)
        return X, y

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        tags.transformer_tags.preserves_dtype = ["float64", "float32"]
        return tags


def _divided(labelled: Labelled, scale: np.ndarray) -> Labelled:
    return labelled if (scale == 1).all() else (labelled[0] / scale, labelled[1])


def _by_variance(basis: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """The same subspace as rows by falling variance, each with its largest entry positive."""
    points = (rows @ basis.astype(rows.dtype)).astype(float)
    components = np.linalg.eigh(points.T @ points)[1].T[::-1] @ basis.T
    largest = np.take_along_axis(components, abs(components).argmax(1)[:, None], 1)
    return components * np.sign(largest)
