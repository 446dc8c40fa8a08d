"""Exact histograms beside OpenCV, SciPy and scikit-image, on the same kernels and threads.

With ``--avx2``, only the first table, with all of them held to AVX2.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from copy import copy
from functools import partial
from pathlib import Path

import numpy as np
import peers
from common import crops, duration, parser, print_table, race

from spechist import SpectralHistogram, filters
from spechist.engine import Bank
from spechist.engine.taps import BUNDLE
from spechist.engine.target import LANES
from spechist.features.texture import Wavelets, wavelet_bank
from spechist.images.threads import serial_blas

#: Libraries read these as they load. SciPy's transforms never use AVX-512.
AVX2 = {
    "NUMBA_CPU_NAME": "haswell",
    "NUMBA_CPU_FEATURES": "+avx,+avx2,+fma,+f16c,+bmi,+bmi2,+lzcnt,+movbe,+popcnt",
    "OPENCV_CPU_DISABLE": "AVX512-SKX,AVX512-CLX",
    "OPENCV_IPP": "avx2",
    "NPY_DISABLE_CPU_FEATURES": "X86_V4 AVX512_ICL AVX512_SPR",
}
STRIDES = 1, 2, 4, 8, 16, 32


def compared(
    name: str,
    images: list[np.ndarray],
    bank: list[filters.Filter] | None = None,
    mask: np.ndarray | None = None,
    slow_too: bool = False,
) -> list[str]:
    model = SpectralHistogram(bank).fit(images[:16])
    kernels, masks = [one.kernel for one in model.filters_], [mask] * len(images)
    runners = {
        "ours": partial(model.transform, images, masks),
        "OpenCV": partial(peers.opencv(kernels, mask), images),
        "SciPy": partial(peers.scipy_fft(kernels, images[0].shape, mask), images),
    }
    seconds = race(runners, 5 if images[0].size < 1 << 20 else 2)
    lead = min(seconds["OpenCV"], seconds["SciPy"]) / seconds["ours"]
    times = [duration(own / len(images)) for own in seconds.values()]
    slow = race({"": partial(peers.skimage_gabor, images[:2])}, 1)[""] / 2 if slow_too else None
    return [f"{len(images):,} of {name}", *times, duration(slow) if slow else "", f"{lead:.1f}x"]


def against_peers(data: Path, slow_too: bool) -> Iterator[list[str]]:
    yield compared("28 x 28", crops(data, (28, 28), 1_000))
    yield compared("32 x 32", crops(data, (32, 32), 512), slow_too=slow_too)
    yield compared("128 x 128", crops(data, (128, 128), 32), slow_too=slow_too)
    for shape, count in ((200, 200), 1), ((333, 517), 8), ((1024, 1024), 2), ((2000, 2000), 2):
        yield compared("{} x {}".format(*shape), crops(data, shape, count))
    grey, random = crops(data, (240, 320), 24), np.random.default_rng(0)
    yield compared("240 x 320, colour", [np.dstack(grey[i : i + 3]) for i in range(0, 24, 3)])
    disc = np.hypot(*np.ogrid[-120:120, -160:160]) < 110
    yield compared("240 x 320, masked", grey, mask=disc)
    for side in 5, 31:
        own = [filters.from_kernel(kernel) for kernel in random.normal(size=(12, side, side))]
        yield compared(f"240 x 320, 12 random {side} x {side} kernels", grey, own)


def grids(data: Path) -> Iterator[list[str]]:
    """On one thread, as a share of the time that every pixel takes."""
    for side, count in (32, 256), (128, 32), (512, 2), (2000, 1):
        images = crops(data, (side, side), count)
        models = (SpectralHistogram(stride=step, n_jobs=1).fit(images[:2]) for step in STRIDES)
        every, *others = race({str(own): partial(own.transform, images) for own in models}).values()
        shares = (f"{100 * own / every:.0f} %" for own in others)
        yield [f"{side} x {side}", duration(every / count), *shares]


def scaling(data: Path) -> Iterator[list[str]]:
    for side, count in (32, 1024), (128, 64), (200, 64), (1024, 2):
        images = crops(data, (side, side), count)
        two = SpectralHistogram(n_jobs=2).fit(images[:16])
        one = copy(two).set_params(n_jobs=1)
        seconds = race(
            {
                "one": partial(one.transform, images),
                "two": partial(two.transform, images),
                "alone": lambda two=two, images=images: [two.transform([own]) for own in images],
            },
            9,
        )
        ratios = seconds["one"] / seconds["two"], seconds["alone"] / seconds["two"]
        yield [f"{count:,} of {side} x {side}", *(f"{ratio:.2f}x" for ratio in ratios)]


def fourier_operations(bank: Bank, side: int) -> float:
    """At the customary 5 n log2 n for each transform that runs, and 8 for each gain."""
    total = 0.0
    for group in bank._planner.groups((side, side)):
        [plan] = group.kernel.leading.value
        height, width = plan.down.sources.shape[1], plan.across.sources.shape[1]
        rows = group.n_tiles * (height / 2 + LANES * np.count_nonzero(np.diff(plan.starts)))
        columns = group.n_tiles * width / 2 + len(plan.down.sources) * len(plan.pairs) * side
        total += 5 * (rows * width * np.log2(width) + columns * height * np.log2(height))
        total += 8 * group.n_tiles * LANES * len(plan.routes)
    return total


def peak_shares(data: Path) -> Iterator[list[str]]:
    """One core. A large matrix product, which comes close to the peak, stands for it."""
    side, square = 256, np.ones((2048, 2048), np.float32)
    pixels = np.array(crops(data, (side, side), 4), np.float32) / 255
    bank = Bank([one.kernel for one in filters.standard_bank()])
    edges = np.tile(np.linspace(-0.1, 0.1, 10), (len(bank.kernels), 1))
    [taps] = wavelet_bank(Wavelets())._planner.groups((side, side))[0].kernel.leading.value
    jobs = {
        "Matrix product": (2 * len(square) ** 3, lambda: square @ square),
        "Direct kernel": (
            2 * (BUNDLE + 1) * len(taps.weights) * pixels.size,
            lambda: wavelet_bank(Wavelets()).padded_responses(pixels),
        ),
        "Fourier kernel, with counting": (
            len(pixels) * fourier_operations(bank, side) + 2 * edges.size * pixels.size,
            lambda: bank.histograms(pixels, edges),
        ),
    }
    with serial_blas():
        seconds = race({name: run for name, (_, run) in jobs.items()})
    rates = {name: jobs[name][0] / seconds[name] for name in jobs}
    for name, rate in rates.items():
        yield [name, f"{rate / 1e9:.0f}", f"{100 * rate / rates['Matrix product']:.0f} %"]


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--avx2", action="store_true")
    given = arguments.parse_args()
    if given.avx2 and not AVX2.items() <= os.environ.items():
        sys.exit(subprocess.call([sys.executable, *sys.argv], env=os.environ | AVX2))
    names = ["Images", "spechist", "OpenCV", "SciPy", "scikit-image", "Lead on the fastest"]
    print_table(names, against_peers(given.data, slow_too=not given.avx2))
    if not given.avx2:
        strides = (f"Stride {stride}" for stride in STRIDES[1:])
        print_table(["Images", "Every pixel", *strides], grids(given.data))
        names = ["Images", "Two threads over one", "One at a time over a batch"]
        print_table(names, scaling(given.data))
        print_table(["One core", "G operations a second", "Share"], peak_shares(given.data))


if __name__ == "__main__":
    main()
