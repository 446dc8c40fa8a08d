"""The connected things in a label image, measured a strip at a time."""

from typing import NamedTuple

import numpy as np

from ..images.copies import components

#: Pixels that share a side or a corner are connected, as in Fiji and scikit-image.
NEIGHBOURS = np.ones((3, 3), bool)


class Objects(NamedTuple):
    """One entry for each object, by class, and then from the top."""

    numbers: np.ndarray  # of its class, from 1
    pixels: np.ndarray
    rows: np.ndarray  # of its centre; the first pixel's is 0
    columns: np.ndarray
    touches_border: np.ndarray


class ObjectFinder:
    """Takes the strips of one image from the top. Of each it keeps only sums and the last row."""

    def __init__(self, shape: tuple[int, int]) -> None:
        self.shape, self._top, self._count = shape, 0, 0
        self._sums: list[np.ndarray] = []  # of parts: class, pixels, rows, columns, border pixels
        self._joints = [np.empty((2, 0), int)]  # parts that touch across two strips
        self._last = np.zeros((2, shape[1]), int)  # a row's classes and parts

    def add(self, numbers: np.ndarray) -> None:
        """Rows x width of class numbers from 1. Pixels of 0 belong to nothing."""
        from scipy import ndimage

        ends = np.zeros((2, self.shape[1]), int)  # the parts in the first row and the last
        for number in np.flatnonzero(np.bincount(numbers.ravel())[1:]) + 1:
            parts, count = ndimage.label(numbers == number, NEIGHBOURS)
            np.copyto(ends, parts[[0, -1]] + (self._count - 1), where=parts[[0, -1]] > 0)
            self._sums.append(np.vstack([np.full(count, number), *self._measured(parts, count)]))
            self._count += count
        self._join(numbers[0], ends[0])
        self._last, self._top = np.array([numbers[-1], ends[1]]), self._top + len(numbers)

    def objects(self) -> Objects:
        """Once every strip is added."""
        sums, joints = np.hstack([np.empty((5, 0)), *self._sums]), np.hstack(self._joints)
        owners = components(self._count, joints.T)
        count = owners.max(initial=-1) + 1
        numbers = np.zeros(count, int)
        numbers[owners] = sums[0]
        pixels, rows, columns, border = (np.bincount(owners, own, count) for own in sums[1:])
        found = numbers, pixels.astype(int), rows / pixels, columns / pixels, border > 0
        order = np.lexsort((found[3], found[2], numbers))
        return Objects(*(own[order] for own in found))

    def _measured(self, parts: np.ndarray, count: int) -> np.ndarray:
        """By runs along the rows, which are far fewer than pixels."""
        padded = np.pad(parts > 0, [(0, 0), (1, 1)])
        rows, edges = np.divmod(np.flatnonzero(np.diff(padded)), self.shape[1] + 1)
        rows, starts, stops = rows[::2], edges[::2], edges[1::2]
        owners, lengths, rows = parts[rows, starts] - 1, stops - starts, rows + self._top
        border = np.isin(rows, (0, self.shape[0] - 1)) | (starts == 0) | (stops == self.shape[1])
        weights = lengths, lengths * rows, lengths * (starts + stops - 1) / 2, border
        return np.array([np.bincount(owners, own, count) for own in weights])

    def _join(self, numbers: np.ndarray, parts: np.ndarray) -> None:
        for shift in range(3):
            above = np.pad(self._last, [(0, 0), (1, 1)])[:, shift : shift + len(numbers)]
            same = (above[0] == numbers) & (numbers > 0)
            self._joints.append(np.unique([above[1, same], parts[same]], axis=1))
