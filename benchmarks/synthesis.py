"""Both methods of synthesis on 64 x 64 crops of textures-40, and the gradient method when large.

    python benchmarks/synthesis.py DATA [--every N]

Distances are measured afresh by SpectralHistogram. "Likeness" is the highest correlation with the
example at any shift: a shifted copy has 1. The sampler takes about ten seconds a texture.
"""

import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from common import command, duration, image_paths, parser, print_table, race

from spechist import SpectralHistogram, filters, read_image, synthesize

SIDE = 64


def distance(example: np.ndarray, image: np.ndarray) -> float:
    bank = [filters.intensity(), *filters.standard_bank()]
    rows = SpectralHistogram(bank).fit([example]).transform([example, image])
    return float(np.abs(rows[0] - rows[1]).sum() / len(bank))


def likeness(example: np.ndarray, image: np.ndarray) -> float:
    a, b = (np.fft.rfft2((one - one.mean()) / one.std()) for one in (example, image))
    return float(np.fft.irfft2(a * b.conj()).max() / example.size)


def timed(example: np.ndarray, **settings: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return synthesize(example, random_state=0, n_jobs=1, **settings), time.perf_counter() - start


def compare(paths: list[Path]) -> Iterator[list[str]]:
    figures = []

    def row(name: str, values: Any) -> list[str]:
        return [name, *(f"{value:.3f}" for value in values[:4]), f"{values[4]:.0f}x"]

    for path in paths:
        example = read_image(path)[:SIDE, :SIDE]
        if not figures:  # compile
            timed(example, steps=1), timed(example, method="gibbs", steps=1)
        (gibbs, slow), (gradient, _) = timed(example, method="gibbs"), timed(example)
        caught_up, quick = timed(example, tolerance=gibbs.history[-1])
        sooner = slow / quick if caught_up.history[-1] <= gibbs.history[-1] else 0
        images = gibbs.image, gradient.image
        figures.append([f(example, one) for f in (distance, likeness) for one in images] + [sooner])
        yield row(path.parent.name, figures[-1])
    yield row("mean", np.mean(figures, 0))
    yield row("median", np.median(figures, 0))


def sizes(path: Path) -> Iterator[list[str]]:
    with tempfile.TemporaryDirectory() as folder:
        for side in (64, 256):
            runners = {
                "python": lambda side=side: synthesize(path, size=side, steps=20, tolerance=0),
                "shell": command(
                    "synthesize", path, "-o", f"{folder}/new.png", "--size", side, "--steps", 20
                ),
            }
            yield [f"{side} x {side}", *map(duration, race(runners, 1).values())]


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--every", type=int, default=13, help="take every Nth texture")
    chosen = arguments.parse_args()
    textures = image_paths(chosen.data / "textures-40")[0][:: chosen.every]
    header = ["Gibbs L1", "Gradient L1", "Gibbs likeness", "Gradient likeness", "Gradient sooner"]
    print_table(["Texture", *header], compare(textures))
    print_table(["20 gradient steps", "Python", "Command line"], sizes(textures[0]))
