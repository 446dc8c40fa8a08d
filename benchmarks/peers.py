"""Spectral histograms as one would compute them with OpenCV, SciPy or scikit-image."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from scipy import fft
from skimage import filters as skimage_filters

from spechist import filters
from spechist.images.threads import spread, thread_count

type Images = Sequence[np.ndarray]
Mask = np.ndarray | None
type Peer = Callable[[Images], object]

BINS = 11
#: SciPy transforms this many pixels at once, which suits the cache best.
BATCH_PIXELS = 100_000
cv2.setNumThreads(1)  # every peer gets whole images on each thread, which scales best


def opencv(kernels: Sequence[np.ndarray], mask: Mask = None) -> Peer:
    taps = [kernel.astype(np.float32) for kernel in kernels]

    def one(plane: np.ndarray) -> list[np.ndarray]:
        responses = (cv2.filter2D(plane, -1, own, borderType=cv2.BORDER_REFLECT) for own in taps)
        return [_counted(response, mask) for response in responses]

    return lambda images: spread(one, _planes(images), thread_count(None))


def scipy_fft(kernels: Sequence[np.ndarray], shape: tuple[int, ...], mask: Mask = None) -> Peer:
    """The kernels' spectra are ready beforehand."""
    reach, (height, width) = max(max(kernel.shape) for kernel in kernels) // 2, shape[:2]
    size = [fft.next_fast_len(side + 2 * reach, real=True) for side in (height, width)]
    squares = [np.pad(k, [[reach - n // 2] for n in k.shape]).astype("f4") for k in kernels]
    gains, step = [fft.rfft2(k, size) for k in squares], max(1, BATCH_PIXELS // (size[0] * size[1]))
    inside = np.s_[:, 2 * reach : 2 * reach + height, 2 * reach : 2 * reach + width]

    def some(planes: Images) -> list[np.ndarray]:
        spectra = fft.rfft2(np.pad(np.array(planes), [[0], [reach], [reach]], "symmetric"), size)
        stacks = (fft.irfft2(spectra * gain, size)[inside] for gain in gains)
        return [_counted(response, mask) for stack in stacks for response in stack]

    def run(images: Images) -> object:
        planes = _planes(images)
        batches = [planes[start : start + step] for start in range(0, len(planes), step)]
        return spread(some, batches, thread_count(None))

    return run


def skimage_gabor(images: Images) -> object:
    """Only the standard bank's 30 Gabor filters, though each call also gives the sine."""

    def one(plane: np.ndarray) -> list[np.ndarray]:
        return [
            _counted(skimage_filters.gabor(plane, 1 / t, angle, sigma_x=t / 2, sigma_y=t)[0], None)
            for t in filters.GABOR_SCALES
            for angle in np.radians(filters.ORIENTATIONS)
        ]

    return spread(one, _planes(images), thread_count(None))


def _planes(images: Images) -> list[np.ndarray]:
    bands = (band for image in images for band in np.moveaxis(np.atleast_3d(image), 2, 0))
    return [band * np.float32(1 / 255) for band in bands]


def _counted(response: np.ndarray, mask: Mask) -> np.ndarray:
    """Equal bins, which cost less than ours."""
    return cv2.calcHist([response], [0], None if mask is None else mask.view("u1"), [BINS], [-1, 1])
