"""The banks of filters that the papers' experiments start from."""

import numpy as np

from ..base.arguments import check_number
from ..errors import InputError
from ..filters import (
    MAX_KERNEL_SIDE,
    Filter,
    difference,
    from_kernel,
    gabor,
    intensity,
    laplacian_of_gaussian,
    standard_bank,
)
from ..images import Collection, Images, Survey, Workers, survey
from .pixels import Pixels

#: Eigenfaces come from as many images as have this many pixels in all.
SAMPLE_PIXELS = 1 << 25


def seven_filters() -> list[Filter]:
    """A small bank in the place of Liu and Wang's seven filters, which their paper does not list.

    Examples
    --------
    >>> [one.name for one in seven_filters()][:5]
    ['intensity', 'Dxx', 'Dyy', 'LoG(1)', 'Gcos(6,30)']
    """
    local = [intensity(), difference("x", 2), difference("y", 2), laplacian_of_gaussian(1)]
    return local + [gabor(6, angle) for angle in (30, 90, 150)]


def forty_filters() -> list[Filter]:
    """The intensity filter and the standard bank."""
    return [intensity(), *standard_bank()]


BANKS = {"seven": seven_filters, "standard": standard_bank, "forty": forty_filters}


def eigenfilters(
    images: Images, count: int, *, n_jobs: int | None = None, surveyed: Survey | None = None
) -> list[Filter]:
    """The images' leading eigenvectors as filters (Liu and Wang, section 4.2).

    A response is the projection onto an eigenface placed at that pixel, so the one at the
    image's centre is Turk and Pentland's coefficient, up to a scale and an offset.

    Parameters
    ----------
    images : list of paths or arrays
        Their brightness is used, at their median size.
    count : int
    n_jobs : int, optional
        Threads that read the images; all cores by default.
    surveyed : Survey, optional
        Saves a pass over the images.

    Examples
    --------
    >>> eigenfilters(np.random.default_rng(0).random((5, 12, 9)), 2)
    [Filter('eigenface 1', 13x9), Filter('eigenface 2', 13x9)]
    """
    from sklearn.utils.extmath import randomized_svd

    from .learners import steady

    check_number("count", count, int, 1)
    collection, workers = Collection.of(images), Workers(n_jobs)
    surveyed = surveyed or survey(collection, workers)
    shape = surveyed.domain.shape
    if max(shape) > MAX_KERNEL_SIDE:
        raise InputError(f"images of {shape} are past the limit of {MAX_KERNEL_SIDE} for a filter")
    pixels = Pixels(shape, surveyed.domain)
    sample = collection.subset(surveyed.sample(SAMPLE_PIXELS // pixels.n_features))
    if count >= min(len(sample), pixels.n_features + 1):
        raise InputError(f"{len(sample)} different images of {shape} give no {count} eigenfaces")
    rows = pixels.transform(sample, workers)
    with steady():
        faces = randomized_svd(rows - rows.mean(0), count, n_iter=10, random_state=0)[2]
    # Convolution turns its kernel round; a kernel turned beforehand correlates.
    return [
        from_kernel(face[::-1].reshape(shape) / np.abs(face).sum(), f"eigenface {rank}")
        for rank, face in enumerate(faces, 1)
    ]
