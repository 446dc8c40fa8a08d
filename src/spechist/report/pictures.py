"""Images and kernels as addresses that hold their own data."""

import base64
import io
from collections.abc import Iterable
from functools import partial
from typing import Any

import numpy as np

from ..engine import shrink_to
from ..images import Batch, Collection, Domain, Workers, luminance, map_batches

#: A thumbnail's longer side is at most this.
SIDE = 128


def thumbnails(
    images: Collection, indices: Iterable[int], domain: Domain, workers: Workers
) -> dict[int, str]:
    """Small JPEGs of some images, with the training images' brightest value as white."""
    wanted = sorted(set(map(int, indices)))
    shrink = partial(_thumbnails, domain.peak or 1.0)
    return dict(
        zip(wanted, map_batches(shrink, images.subset(wanted), domain, workers), strict=True)
    )


def kernel_picture(kernel: np.ndarray) -> str:
    """Positive weights in red and negative ones in blue, in the middle of a square."""
    side = max(kernel.shape)
    square = np.pad(kernel, [((side - length) // 2,) * 2 for length in kernel.shape])
    small = shrink_to(square, SIDE)
    reach = np.abs(small).max() or 1
    return address(small, "png", cmap="RdBu_r", vmin=-reach, vmax=reach)


def _thumbnails(white: float, batch: Batch, threads: int) -> list[str]:
    pixels = batch.pixels if batch.pixels.shape[1] == 3 else luminance(batch.pixels)[:, None]
    small = np.clip(shrink_to(pixels, SIDE) / white, 0, 1).transpose(0, 2, 3, 1)
    return [address(one * np.ones(3), "jpeg", pil_kwargs={"quality": 72}) for one in small]


def address(pixels: np.ndarray, kind: str, **options: Any) -> str:
    """A picture of this format, with the options of ``matplotlib.image.imsave``."""
    from matplotlib.image import imsave

    encoded = io.BytesIO()
    imsave(encoded, pixels, format=kind, **options)
    return f"data:image/{kind};base64,{base64.b64encode(encoded.getvalue()).decode()}"
