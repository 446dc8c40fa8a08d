"""What the benchmarks share: the data sets, a fair timer and a table printer."""

import argparse
import re
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from spechist import read_image


class Labelled(NamedTuple):
    images: list[np.ndarray]
    labels: np.ndarray

    def subset(self, chosen: np.ndarray) -> Labelled:
        """The images that a mask or an array of indices picks."""
        indices = np.arange(len(self.labels))[chosen]
        return Labelled([self.images[index] for index in indices], self.labels[indices])


def parser(description: str | None) -> argparse.ArgumentParser:
    """A command line whose first argument, ``data``, is the folder of data sets."""
    arguments = argparse.ArgumentParser(description=description)
    arguments.add_argument("data", type=Path, help="the folder that holds orl/, coil-100/, ...")
    return arguments


def image_paths(root: Path) -> tuple[list[Path], np.ndarray]:
    """The files under root/<class>/ and their classes; view 5 comes before view 10."""

    def natural(path: Path) -> list[int | str]:
        return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]

    paths = sorted((path for path in root.glob("*/**/*") if path.is_file()), key=natural)
    if not paths:
        raise SystemExit(f"{root}: no images in folders here")
    return paths, np.array([path.relative_to(root).parts[0] for path in paths])


def load(data: Path, name: str) -> Labelled:
    """The data set in data/<name>/<class>/, or in data/<name>.npz, as stored."""
    archive = data / f"{name}.npz"
    if archive.exists():
        with np.load(archive) as stored:
            return Labelled(list(stored["images"]), stored["labels"])
    paths, labels = image_paths(data / name)
    return Labelled([read_image(path) for path in paths], labels)


def patches(labelled: Labelled, side: int) -> Labelled:
    """Each image cut into squares that do not overlap."""
    cut = [
        (image[y : y + side, x : x + side].copy(), label)
        for image, label in zip(*labelled, strict=True)
        for y in range(0, image.shape[0] - side + 1, side)
        for x in range(0, image.shape[1] - side + 1, side)
    ]
    return Labelled([patch for patch, _ in cut], np.array([label for _, label in cut]))


def crops(data: Path, shape: tuple[int, int], count: int) -> list[np.ndarray]:
    """Grey images of any size, cut at random from a quilt of the textures."""
    squares = load(data, "textures-40").images
    side = max(shape) // len(squares[0]) + 6
    quilt = np.block([[squares[(7 * y + x) % 40] for x in range(side)] for y in range(side)])
    corners = np.random.default_rng(0).integers(0, np.subtract(quilt.shape, shape), (count, 2))
    return [quilt[y : y + shape[0], x : x + shape[1]].copy() for y, x in corners]


def random_split(labels: np.ndarray, per_class: int, trial: int) -> np.ndarray:
    """A mask of training images. In one trial, a larger training set holds the smaller ones."""
    order = np.random.default_rng(trial).permutation(len(labels))
    training = np.zeros(len(labels), bool)
    for label in np.unique(labels):
        training[order[labels[order] == label][:per_class]] = True
    return training


def race(runners: Mapping[str, Callable[[], object]], rounds: int = 5) -> dict[str, float]:
    """Each runner's median seconds, after one call to warm up.

    The runners take turns, so that a change in the machine's load falls on all alike.
    """
    seconds: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds + 1):
        for name, run in runners.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
    return {name: statistics.median(own[1:]) for name, own in seconds.items()}


def command(*arguments: object) -> Callable[[], object]:
    """A runner for `race` that starts ``spechist`` with these arguments."""
    words = [str(word) for word in (Path(sys.executable).with_name("spechist"), *arguments)]
    return lambda: subprocess.run(words, check=True, capture_output=True)


def duration(seconds: float) -> str:
    return f"{seconds:.3g} s" if seconds >= 0.9995 else f"{seconds * 1e3:.3g} ms"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table, each row as soon as it is known."""
    print("|", " | ".join(header), "|\n|" + " --- |" * len(header), flush=True)
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
    print()
