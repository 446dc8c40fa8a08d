"""`synthesize`: reads and checks what the caller gave, and runs one of the two methods."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .. import images
from ..base.arguments import check_choice, check_number
from ..errors import InputError
from ..filters import Filter, intensity, standard_bank
from ..images.collection import load_mask
from ..images.pixels import white
from ..images.threads import thread_count
from . import gibbs
from .ensemble import Canvas, Ensemble, Exemplar

#: Steps of L-BFGS, and sweeps of the sampler over the image.
DEFAULT_STEPS = {"gradient": 200, "gibbs": 30}
#: Pixels in a new image, and pixels times bands.
MAX_PIXELS, MAX_VALUES = 1 << 22, 3 << 22
MAX_BINS = 128
#: The first image is the example's pixels at random, at this share of their contrast. Structure
#: grows out of faint noise, while strong noise is slow to work out of smooth textures.
NOISE_CONTRAST = 0.1


@dataclass(frozen=True, eq=False)
class Synthesis:
    """A new image, and how it came to match the example.

    Attributes
    ----------
    image : ndarray
        Height x width, or height x width x bands, in the example's type and range.
    history : ndarray
        The L1 distance from the example's histograms, as a mean over the filters: of the noise,
        and then after each step. The last is that of ``image``.
    """

    image: np.ndarray
    history: np.ndarray


def synthesize(
    image: images.Image,
    *,
    method: Literal["gradient", "gibbs"] = "gradient",
    size: int | tuple[int, int] | None = None,
    tileable: bool = False,
    region: images.Image | None = None,
    surroundings: images.Image | None = None,
    filters: Sequence[Filter] | None = None,
    bins: int = 11,
    steps: int | None = None,
    tolerance: float = 0.02,
    distance: Literal["chi2", "kl", "l1"] = "chi2",
    schedule: Literal["geometric", "linear", "logarithmic"] = "geometric",
    temperature: float = 6.0,
    random_state: Any = None,
    n_jobs: int | None = None,
    progress: Callable[[int], None] | None = None,
) -> Synthesis:
    """Turn white noise into a new image with the spectral histogram of an example.

    Parameters
    ----------
    image : path or array
        The example. Its transparent pixels do not count.
    method : {"gradient", "gibbs"}
        L-BFGS on the sorted responses, or the thesis's annealed Gibbs sampler. The sampler is far
        slower, and works in grey: it takes a colour example's luminance.
    size : int or (height, width), optional
        By default the example's.
    tileable : bool
        Make an image that joins itself without a seam. Gradient method only.
    region : path or array, optional
        A mask. Only the pixels where it is above zero are made; the rest are a fixed boundary.
    surroundings : path or array, optional
        The image that is kept outside ``region``; by default the example.
    filters : list of Filter, optional
        By default `filters.standard_bank`. The intensity filter is always among them.
    bins : int
        Bins in the histograms that ``history`` compares, and that the sampler matches.
    steps : int, optional
        At most this many steps of L-BFGS (200) or sweeps of the sampler (30).
    tolerance : float
        Stop once the distance in ``history`` is down to this.
    distance : {"chi2", "kl", "l1"}
        The distance between histograms in the sampler's energy.
    schedule : {"geometric", "linear", "logarithmic"}
        How the sampler cools: to a twentieth, to zero, or as 1 / log of the sweep.
    temperature : float
        The sampler's first temperature, times the number of pixels.
    random_state : int or Generator, optional
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.
    progress : callable, optional
        Called with 1 after each step.

    Examples
    --------
    >>> stripes = np.sin(np.arange(32) * 0.8) * np.ones((32, 1)) / 2 + 0.5
    >>> result = synthesize(stripes, size=(24, 48), steps=20, random_state=0)
    >>> result.image.shape, bool(result.history[-1] < result.history[0])
    ((24, 48), True)
    """
    check_choice("method", method, DEFAULT_STEPS)
    check_choice("distance", distance, gibbs.DISTANCES)
    check_choice("schedule", schedule, gibbs.SCHEDULES)
    steps = DEFAULT_STEPS[method] if steps is None else steps
    check_number("steps", steps, int, 1, 10**6)
    check_number("bins", bins, int, 2, MAX_BINS)
    check_number("tolerance", tolerance, float, 0, 2)
    check_number("temperature", temperature, float, 0, 1e9)
    if tileable and method == "gibbs":
        raise InputError("only the gradient method makes tileable images")
    rng = _generator(random_state)
    picture = _picture(image, "the example")
    pixels, masks, _ = images.stack([picture], 1 if method == "gibbs" else picture.pixels.shape[2])
    mask = np.ones(pixels.shape[2:], bool) if masks is None else masks[0]
    example = Exemplar(pixels[0], mask, _kernels(filters), thread_count(n_jobs))
    kept, free = _boundary(picture, len(example.pixels), size, region, surroundings)
    noise = example.colours[:, rng.integers(np.count_nonzero(mask), size=free.shape)]
    noise += (1 - NOISE_CONTRAST) * (example.colours.mean(1)[:, None, None] - noise)
    canvas = Canvas(np.where(free, noise, kept), free, bool(tileable))
    ensemble = Ensemble(example, bins)
    record = _Record(ensemble, canvas, picture.pixels.dtype, tolerance, progress)
    if record.history[0] <= tolerance or not np.ptp(example.colours, 1).any():
        return record.result()
    if method == "gradient":
        from .gradient import descend  # SciPy's optimisers are slow to import

        descend(example, canvas, steps, record)
    else:
        sampler = gibbs.Sampler(ensemble, canvas, distance)
        for share in gibbs.SCHEDULES[schedule](np.arange(steps)):
            sampler.sweep(temperature * share, rng)
            if record(sampler.image):
                break
    return record.result()


class _Record:
    """Measures each step's image as it would be returned: in the example's range and type."""

    def __init__(
        self,
        ensemble: Ensemble,
        canvas: Canvas,
        dtype: np.dtype,
        tolerance: float,
        progress: Callable[[int], None] | None,
    ) -> None:
        self.ensemble, self.canvas, self.dtype = ensemble, canvas, dtype
        self.tolerance, self.progress = tolerance, progress
        self.history: list[float] = []
        self._add(canvas.pixels)

    def __call__(self, pixels: np.ndarray) -> bool:
        """Whether this image is near enough."""
        self._add(pixels)
        if self.progress:
            self.progress(1)
        return self.history[-1] <= self.tolerance

    def result(self) -> Synthesis:
        image = self.stored[0] if len(self.stored) == 1 else np.moveaxis(self.stored, 0, 2)
        return Synthesis(np.ascontiguousarray(image), np.array(self.history))

    def _add(self, pixels: np.ndarray) -> None:
        pixels = np.where(self.canvas.free, pixels.clip(*self.ensemble.example.limits), pixels)
        values = pixels * np.float64(white(self.dtype))
        if self.dtype.kind in "iu":
            whole = np.iinfo(self.dtype)
            values = values.clip(whole.min, np.nextafter(whole.max, 0))
        self.stored = (values if self.dtype.kind == "f" else values.round()).astype(self.dtype)
        seen = self.stored / np.float32(white(self.dtype))
        self.history.append(self.ensemble.distance(seen, self.canvas.tileable))


def _generator(random_state: Any) -> np.random.Generator:
    try:
        return np.random.default_rng(random_state)
    except (TypeError, ValueError) as error:
        raise InputError(f"random_state {random_state!r} is no seed: {error}") from error


def _name(image: images.Image, role: str) -> str:
    return str(image) if isinstance(image, str | os.PathLike) else role


def _picture(image: images.Image, role: str) -> images.Picture:
    return images.Collection([image], [None], [_name(image, role)]).picture(0)


def _kernels(filters: Sequence[Filter] | None) -> list[np.ndarray]:
    chosen = standard_bank() if filters is None else filters
    if not isinstance(chosen, Sequence) or not all(isinstance(one, Filter) for one in chosen):
        raise InputError("filters is a list of Filter; see filters.from_kernel")
    return [one.kernel for one in dict.fromkeys([intensity(), *chosen])]


def _boundary(
    example: images.Picture,
    bands: int,
    size: int | tuple[int, int] | None,
    region: images.Image | None,
    surroundings: images.Image | None,
) -> tuple[np.ndarray, np.ndarray]:
    """The pixels to keep, and which are free instead."""
    if region is None:
        if surroundings is not None:
            raise InputError("surroundings need a region, which says where the new pixels go")
        shape = _shape(example.pixels.shape[:2] if size is None else size, bands)
        return np.zeros((), np.float32), np.ones(shape, bool)
    if size is not None:
        raise InputError("with a region the size is that of the surroundings; leave it out")
    around = example if surroundings is None else _picture(surroundings, "the surroundings")
    shape = _shape(around.pixels.shape[:2], bands)
    free = load_mask(region, name := _name(region, "the region"), shape)
    if not free.any():
        raise InputError(f"{name} marks no pixel to make")
    own = images.Collection([example.pixels], [example.mask], [example.name])
    other = images.Collection([around.pixels], [around.mask], [around.name])
    images.survey(other, images.Workers(1), images.survey(own, images.Workers(1)).domain)
    return images.stack([around], bands).pixels[0], free


def _shape(size: Any, bands: int) -> tuple[int, int]:
    height, width = size if isinstance(size, tuple | list) and len(size) == 2 else (size, size)
    for side in (height, width):
        check_number("each side of size", side, int, 1, MAX_PIXELS)
    limit = min(MAX_PIXELS, MAX_VALUES // bands)
    if int(height) * int(width) > limit:
        raise InputError(
            f"a new image of {height} x {width} is past the limit of {limit:,} pixels; "
            "give a smaller size"
        )
    return int(height), int(width)
