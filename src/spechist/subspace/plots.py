"""Pictures of a search and of the basis that it found."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..errors import InputError
from .hierarchy import History

IMAGES_ACROSS = 5


def plot_history(histories: Sequence[History]) -> Figure:
    """A row for each level, as in figure 2.4: performance, and distance from the level's start.

    Examples
    --------
    >>> from spechist import OCA
    >>> X = np.random.default_rng(0).random((30, 64))
    >>> len(plot_history(OCA(2).fit(X, np.arange(30) % 3).history_).axes)
    4
    """
    figure = Figure(figsize=(8, 0.4 + 1.9 * len(histories)), layout="constrained")
    grid = figure.subplots(len(histories), 2, sharey="col", squeeze=False)
    for history, (left, right) in zip(histories, grid, strict=True):
        marker = "" if history.n_iter else "o"
        left.plot(history.performance, marker=marker, label="F")
        left.plot(history.recognition_rate, marker=marker, label="recognition rate")
        right.plot(history.distance, marker=marker, color="C2")
        left.set_title(f"level {history.level}, size {history.size}: {history.stop}", loc="left")
        right.set_ylabel("distance from start")
    for axes in grid.flat:
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    for axes in grid[-1]:
        axes.set_xlabel("iteration")
    grid[0, 0].legend()
    return figure


def plot_basis(components: np.ndarray, shape: tuple[int, int]) -> Figure:
    """Each component as an image of ``shape`` (rows, columns), with zero at mid-grey.

    Examples
    --------
    >>> len(plot_basis(np.eye(3, 12), (3, 4)).axes)
    3
    """
    count, size = components.shape
    if len(shape) != 2 or math.prod(shape) != size:
        raise InputError(f"components of {size} values are not grey images of the shape {shape}")
    across, down = min(count, IMAGES_ACROSS), -(-count // IMAGES_ACROSS)
    height = 0.3 + 1.5 * min(shape[0] / shape[1], 3)
    figure = Figure(figsize=(1.5 * across, height * down), layout="constrained")
    for number, component in enumerate(components, 1):
        axes, reach = figure.add_subplot(down, across, number), abs(component).max()
        axes.imshow(component.reshape(shape), cmap="gray", vmin=-reach, vmax=reach)
        axes.set(title=str(number), xticks=[], yticks=[])
    return figure
