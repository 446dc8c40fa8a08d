"""Joint histograms of colours."""

from __future__ import annotations

import numpy as np


def joint_histograms(places: np.ndarray, out: np.ndarray) -> None:
    """Share each point among the eight bins around it.

    ``places`` is images x 3 x points, in bins, and at least one bin short of the end of ``out``.
    """
    for image in range(len(places)):
        for point in range(places.shape[2]):
            a, b, c = places[image, 0, point], places[image, 1, point], places[image, 2, point]
            i, j, k = np.uint64(a), np.uint64(b), np.uint64(c)
            for corner in range(8):
                x, y, z = np.uint64(corner >> 2), np.uint64(corner >> 1 & 1), np.uint64(corner & 1)
                share = (1 - abs(a - (i + x))) * (1 - abs(b - (j + y))) * (1 - abs(c - (k + z)))
                out[image, i + x, j + y, k + z] += share
