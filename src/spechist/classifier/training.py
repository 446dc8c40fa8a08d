"""Images and labels to a fitted classifier."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from ..histograms.representation import Representation, learn_representation
from ..images import Collection, Workers
from .model import Recogniser, squared_distances


def train(
    images: Collection,
    labels: ArrayLike,
    workers: Workers,
    *,
    rotation_invariant: bool = False,
    keep_images: bool = False,
) -> Recogniser:
    representation = learn_representation(images, workers, stride=2)
    return _solve(representation, np.sqrt(representation.transform(images, workers)), labels)


def extend(
    model: Recogniser, images: Collection, labels: ArrayLike, workers: Workers
) -> Recogniser:
    rows = np.vstack([model.examples, np.sqrt(model.representation.transform(images, workers))])
    return _solve(model.representation, rows, np.append(model.classes[model.codes], labels))


def _solve(representation: Representation, rows: np.ndarray, labels: ArrayLike) -> Recogniser:
    classes, codes = np.unique(labels, return_inverse=True)
    distances = squared_distances(rows, rows)
    width = 2 * float(distances.mean()) or 1.0
    kernel = np.exp(-distances / width) + 1e-3 * np.eye(len(rows))
    coefficients = np.linalg.solve(kernel, np.eye(len(classes))[codes])
    np.fill_diagonal(distances, distances.max())
    strangeness = np.sort(distances.min(1))
    return Recogniser(classes, representation, rows, codes, width, coefficients, strangeness)
