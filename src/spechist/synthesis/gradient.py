"""Matches the example's histograms by L-BFGS on the distance between sorted responses.

Sorting pairs each response with the example's of the same rank. The squared gaps are a smooth
stand-in for any distance between histograms: where they vanish, all histograms agree.
"""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import fft, optimize

from ..engine import Bank, frequency_response
from ..images.threads import chunks, spread
from .ensemble import HELD_RESPONSES, Canvas, Exemplar, even_ranks, margins

#: Filters of like size are applied together, at most this many at a time.
TOGETHER = 10
#: A variance below this share of the largest possible one is taken for rounding error.
FAINTEST = 1e-7
#: Leaving the example's range costs this many filters' worth, since such pixels get clipped.
RANGE_WEIGHT = 10
#: Density is measured over this share of the ranks on each side, and capped at this over sigma.
DENSITY_WINDOW, MAX_DENSITY = 0.04, 3.3


def descend(
    example: Exemplar, canvas: Canvas, steps: int, record: Callable[[np.ndarray], bool]
) -> None:
    """Show ``record`` the image after each step, until it returns True."""
    objective = Loss(example, canvas)

    def after_step(position: np.ndarray) -> None:
        if record(objective.image(position)):
            raise StopIteration

    options = {"maxiter": steps, "maxfun": 20 * steps, "maxcor": 8, "ftol": 0, "gtol": 0}
    start = np.zeros(objective.scales.shape[0] * canvas.free.size)
    optimize.minimize(
        objective, start, method="L-BFGS-B", jac=True, callback=after_step, options=options
    )


class Loss:
    """The loss and its gradient, in coordinates in which all directions are about equally steep.

    A position holds a change to each principal component of the example's colours, with every
    frequency divided by how strongly the filters see it.
    """

    def __init__(self, example: Exemplar, canvas: Canvas) -> None:
        self.canvas, self.example, kernels = canvas, example, example.kernels
        self.centre = example.colours.mean(1)[:, None, None]
        self.palette, self.channels = _colour_axes(example.colours)
        self.contrast = np.linalg.norm(self.palette)
        quantiles = example.quantiles(_mix(self.channels, example.pixels - self.centre))
        ceilings = np.array([np.abs(kernel).sum() ** 2 for kernel in kernels], np.float32)
        variances = np.maximum(quantiles.var(2), FAINTEST * ceilings + 1e-30)
        weights = _densities(quantiles, variances) / variances[..., None]
        ranks = even_ranks(quantiles.shape[2], canvas.free.size)
        order = sorted(range(len(kernels)), key=lambda index: kernels[index].size)
        step = min(max(HELD_RESPONSES // canvas.free.size, 1), TOGETHER)
        self.terms = [
            Term([kernels[i] for i in own], quantiles[:, own], weights[:, own], ranks, canvas)
            for own in chunks(order, step)
        ]
        steepness = sum(
            _power(kernel, canvas) / variance[: self.palette.shape[1], None, None]
            for kernel, variance in zip(kernels, variances.T, strict=True)
        )
        self.scales = 1 / np.sqrt(steepness)

    def __call__(self, position: np.ndarray) -> tuple[float, np.ndarray]:
        pixels, threads = self.image(position), self.example.threads
        planes = _mix(self.channels, pixels - self.centre)
        excess = (pixels - pixels.clip(*self.example.limits)) / self.contrast
        loss, slope = RANGE_WEIGHT * float(np.square(excess).sum()) / 2, np.zeros_like(planes)
        for terms in chunks(self.terms, threads):
            for own_loss, own_slope in spread(lambda term: term(planes), terms, threads):
                loss += own_loss
                slope += own_slope
        slope = _mix(self.channels.T, slope) + RANGE_WEIGHT * excess / self.contrast
        return loss, self._scaled(_mix(self.palette.T, slope) * self.canvas.free).ravel()

    def image(self, position: np.ndarray) -> np.ndarray:
        change = self._scaled(position.astype(np.float32).reshape(-1, *self.canvas.free.shape))
        return self.canvas.pixels + _mix(self.palette, change) * self.canvas.free

    def _scaled(self, planes: np.ndarray) -> np.ndarray:
        """The cosine transform is to a mirrored border what Fourier's is to a wrapped one."""
        if self.canvas.tileable:
            return fft.irfft2(fft.rfft2(planes) * self.scales, planes.shape[1:])
        return fft.idctn(fft.dctn(planes, axes=(1, 2)) * self.scales, axes=(1, 2))


class Term:
    """A few filters' share of the loss: half the weighted sum of squared gaps."""

    def __init__(
        self,
        kernels: Sequence[np.ndarray],
        quantiles: np.ndarray,  # channels x filters x sorted responses
        weights: np.ndarray,  # of each quantile
        ranks: np.ndarray,  # the quantile that each sorted response is paired with
        canvas: Canvas,
    ) -> None:
        self.quantiles, self.weights, self.ranks = quantiles, weights, ranks
        self.bank, self.shape = Bank(kernels), canvas.free.shape
        self.wrap = margins(kernels) if canvas.tileable else [(0, 0), (0, 0)]
        self.sources = [
            np.arange(size) if canvas.tileable else _mirrored_period(size, reach)
            for size, (reach, _) in zip(self.shape, margins(kernels), strict=True)
        ]
        height, width = self.period = [len(sources) for sources in self.sources]
        self.adjoints = np.array(
            [
                frequency_response(kernel, height, width)[:, : width // 2 + 1].conj()
                for kernel in kernels
            ]
        )

    def __call__(self, planes: np.ndarray) -> tuple[float, np.ndarray]:
        loss, slopes = 0.0, []
        for plane, quantiles, weights in zip(planes, self.quantiles, self.weights, strict=True):
            responses = self._responses(plane).reshape(len(weights), -1)
            for own, wanted, weight in zip(responses, quantiles, weights, strict=True):
                order = np.argsort(own)
                gaps = own[order] - wanted[self.ranks]
                own[order] = pulls = gaps * weight[self.ranks]
                loss += float((gaps * pulls).sum()) / 2
            slopes.append(self._pull_back(responses.reshape(-1, *self.shape)))
        return loss, np.array(slopes)

    def _responses(self, plane: np.ndarray) -> np.ndarray:
        (top, _), (left, _) = self.wrap
        responses = self.bank.responses(np.pad(plane, self.wrap, "wrap")[None])[0]
        return responses[:, top : top + self.shape[0], left : left + self.shape[1]]

    def _pull_back(self, pulls: np.ndarray) -> np.ndarray:
        """The transpose of `_responses`: correlate, and return the margins to their sources."""
        spectra = fft.fft(fft.rfft(pulls, self.period[1]), self.period[0], 1, overwrite_x=True)
        spectra *= self.adjoints
        slope = fft.irfft2(spectra.sum(0), self.period)
        for sources, size in zip(self.sources, self.shape, strict=True):
            np.add.at(slope, sources[size:], slope[size:].copy())
            slope = slope[:size].T
        return slope


def _colour_axes(colours: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Principal components to bands, and bands to the channels to match, all of variance 1.

    The channels are the components and then the bands. Matching the bands alone would leave them
    unrelated to each other, and fill the image with colours that the example does not have.
    """
    covariance = np.atleast_2d(np.cov(colours, bias=True))
    variances, axes = np.linalg.eigh(covariance)
    faintest = FAINTEST * variances[-1]
    spreads, axes = np.sqrt(variances[variances > faintest]), axes[:, variances > faintest]
    channels = (axes / spreads).T
    if len(spreads) > 1:
        own = np.diag(covariance)
        bands = np.eye(len(own))[own > faintest] / np.sqrt(own[own > faintest, None])
        channels = np.vstack([channels, bands])
    return (axes * spreads).astype(np.float32), channels.astype(np.float32)


def _densities(quantiles: np.ndarray, variances: np.ndarray) -> np.ndarray:
    """How close the responses lie around each quantile, with a mean of 1.

    A gap changes a histogram more where they lie close.
    """
    ranks = np.arange(quantiles.shape[2])
    window = max(1, round(DENSITY_WINDOW * len(ranks)))
    below, above = np.maximum(ranks - window, 0), np.minimum(ranks + window, ranks[-1])
    widths = (quantiles[..., above] - quantiles[..., below]) / np.sqrt(variances)[..., None]
    densities = 1 / np.maximum(widths * len(ranks) / (above - below), 1 / MAX_DENSITY)
    return (densities / densities.mean(2, keepdims=True)).astype(np.float32)


def _power(kernel: np.ndarray, canvas: Canvas) -> np.ndarray:
    """A kernel's squared gain at each frequency of `Loss._scaled`."""
    height, width = canvas.free.shape
    if canvas.tileable:
        return np.abs(frequency_response(kernel, height, width)[:, : width // 2 + 1]) ** 2
    power = np.abs(frequency_response(kernel, 2 * height, 2 * width)[:, :width]) ** 2
    return (power[:height] + power[-np.arange(height)]) / 2


def _mix(matrix: np.ndarray, planes: np.ndarray) -> np.ndarray:
    return np.einsum("ij,jyx->iyx", matrix, planes)


def _mirrored_period(size: int, reach: int) -> np.ndarray:
    """The pixel at each place of a loop on which filters see an axis as if it were mirrored."""
    length = min(fft.next_fast_len(size + 2 * reach, real=True), 2 * size)
    before = (length - size) // 2
    return np.roll(np.pad(np.arange(size), (before, length - size - before), "symmetric"), -before)
