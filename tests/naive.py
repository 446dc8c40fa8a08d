"""Slow, obvious versions of what the kernels compute, in float64."""

import numpy as np
from scipy import signal


def response(image, kernel):
    padded = np.pad(image.astype(float), [(n // 2, n // 2) for n in kernel.shape], "symmetric")
    return signal.convolve(padded, kernel, "valid")


def sampled(size, stride):
    return np.arange((size - 1) % stride // 2, size, stride)


def histograms(image, kernel, edges, stride=1, grid=(1, 1), mask=None):
    values, counts = response(image, kernel), np.zeros((*grid, len(edges) + 1))
    height, width = image.shape
    for y in sampled(height, stride):
        for x in sampled(width, stride):
            if mask is None or mask[y, x]:
                cell = counts[y * grid[0] // height, x * grid[1] // width]
                cell[np.sum(values[y, x] > edges)] += 1
    counts = counts.reshape(-1, len(edges) + 1)
    return counts / np.maximum(counts.sum(1, keepdims=True), 1)


def tents(size, count):
    centres = (np.arange(count) + 0.5) * size / count - 0.5
    weights = np.maximum(1 - abs(np.arange(size) - centres[:, None]) / max(size / count, 1), 0)
    return weights / weights.sum(1, keepdims=True)


def soft_histogram(values, knots, weights):
    return np.array([weights @ np.interp(values, knots, one) for one in np.eye(len(knots))])
