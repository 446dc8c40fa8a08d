"""Callers' labels as one checked array."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from .errors import InputError


def checked_labels(labels: ArrayLike, n_images: int) -> np.ndarray:
    """One label an image, all text or all numbers."""
    given = np.asarray(labels, object)
    if given.shape != (n_images,):
        raise InputError(f"labels of shape {given.shape} for {n_images} images")
    if any(label is None or label != label for label in given):
        raise InputError("a label is missing (None or NaN)")
    plain = np.array(given.tolist())
    if plain.dtype.hasobject or plain.tolist() != given.tolist():
        raise InputError("labels must be all text or all numbers")
    return plain
