"""The inspector on real parts: accuracy, what each cue adds, time and size.

Each set is DATA/parts/NAME/ in MVTec's layout, with 32 good training images.
"""

import json
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Iterator
from copy import copy
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import common
import numpy as np

from spechist import Inspector, read_image
from spechist.evaluation.inspection import aupro, auroc

DRAWS = {1: [[0], [4], [8]], 4: [range(4), range(4, 8), range(8, 12)], 32: [range(32)]}
SHOWN = 5


class Parts(NamedTuple):
    train: list[np.ndarray]
    good: list[np.ndarray]
    bad: list[np.ndarray]
    masks: list[np.ndarray]


def load(root: Path) -> Parts:
    folders = "train/good", "test/good", "test/bad", "ground_truth/bad"
    return Parts(*([*map(read_image, sorted(root.glob(f"{own}/*")))] for own in folders))


def scores(inspector: Inspector, good: list[np.ndarray], bad: list[np.ndarray]) -> float:
    return auroc(-inspector.score_samples(good), -inspector.score_samples(bad))


def figures(inspector: Inspector, parts: Parts) -> list[float]:
    """AUROC on all test images and on each half, AUPRO, false rejects and escapes."""
    results = inspector.inspect(parts.good), inspector.inspect(parts.bad)
    good, bad = (np.array([one.score for one in own]) for own in results)
    masks = [None] * len(good) + parts.masks
    overlap = aupro(results[0] + results[1], masks) if parts.masks else np.nan
    halves = [auroc(good[start::2], bad[start::2]) for start in (0, 1)]
    return [auroc(good, bad), *halves, overlap, np.mean(good > 1), np.mean(bad <= 1)]


def accuracy(sets: dict[str, Parts]) -> Iterator[list[object]]:
    for count, draws in DRAWS.items():
        rows = {}
        for name, parts in sets.items():
            inspectors = (Inspector().fit([parts.train[i] for i in own]) for own in draws)
            rows[name] = np.mean([figures(one, parts) for one in inspectors], 0)
        for name, row in (rows | {"mean": np.nanmean([*rows.values()], 0)}).items():
            yield [name, count, *(f"{100 * value:.1f}" for value in row)]


def without(inspector: Inspector, **weights: object) -> Inspector:
    model, changed = inspector.model_, copy(inspector)
    detectors = (replace(one, fusion=replace(one.fusion, **weights)) for one in model.detectors)
    changed.model_ = replace(model, detectors=tuple(detectors))
    return changed


def ablation(sets: dict[str, Parts]) -> Iterator[list[object]]:
    """From 32 good parts. The last two columns leave out the bad parts that were shown."""
    rows = {}
    for name, parts in sets.items():
        whole = Inspector().fit(parts.train)
        variants = [whole, without(whole, envelope=0), without(whole, perceptron=0)]
        variants.append(without(whole, memory=0, alone_from=(1e9, 1e9)))
        shown = np.linspace(0, len(parts.bad) - 1, SHOWN).astype(int)
        masks = [parts.masks[i] for i in shown] if parts.masks else None
        taught = copy(whole).add(bad=[parts.bad[i] for i in shown], bad_masks=masks)
        rest = [image for index, image in enumerate(parts.bad) if index not in shown]
        rows[name] = [scores(one, parts.good, parts.bad) for one in variants]
        rows[name] += [scores(one, parts.good, rest) for one in (whole, taught)]
    for name, row in (rows | {"mean": np.mean([*rows.values()], 0)}).items():
        yield [name, *(f"{100 * value:.1f}" for value in row)]


def streamed(model: Path, paths: list[Path]) -> float:
    """The median seconds from a line's request to its answer."""
    words, seconds = [sys.executable, "-m", "spechist", "inspect", model, "-"], []
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as line:
        for path in paths:
            start = time.perf_counter()
            print(path, file=line.stdin, flush=True)
            json.loads(line.stdout.readline())
            seconds.append(time.perf_counter() - start)
        line.stdin.close()
    return float(np.median(seconds[1:]))


def speed(roots: list[Path], folder: Path) -> Iterator[list[object]]:
    model, trained = folder / "model", folder / "trained"
    for root in roots:
        parts, inspector = load(root), Inspector()
        times = common.race({"fit": partial(inspector.fit, parts.train)}, 1)
        inspector.save(model)
        images = iter(parts.good + parts.bad)
        one = common.race({"one": lambda a=inspector, b=images: a.inspect([next(b)])[0].map}, 60)
        shell = common.race({"train": common.command("train", root, "-o", trained)}, 1)
        stream = streamed(model, sorted(root.glob("test/*/*")))
        seconds = times["fit"], shell["train"], one["one"], stream
        sizes = (f"{path.stat().st_size / 1e6:.1f} MB" for path in (model, trained))
        yield [root.name, *map(common.duration, seconds), *sizes]


def growth(data: Path) -> Iterator[list[object]]:
    """On pieces of a quilt of textures, from four of each size."""
    for shape in (448, 448), (1792, 1792), (3648, 5472), (1024, 16384):
        *images, last = common.crops(data, shape, 5)
        start = time.perf_counter()
        inspector = Inspector().fit(images)
        fit = time.perf_counter() - start
        one = common.race({"one": lambda a=inspector, b=last: a.inspect([b])[0].map}, 3)["one"]
        tracemalloc.start()
        inspector.inspect([last])[0].drawn()
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield [
            f"{shape[0]:,} x {shape[1]:,}",
            *map(common.duration, (fit, one)),
            f"{peak / 1e6:.0f} MB",
        ]


if __name__ == "__main__":
    data = common.parser(__doc__).parse_args().data
    roots = sorted((data / "parts").iterdir())
    sets = {root.name: load(root) for root in roots}
    with tempfile.TemporaryDirectory() as scratch:
        header = ["Set", "fit", "train", "One image", "One line of a stream", "Saved", "By train"]
        common.print_table(header, speed(roots, Path(scratch)))
    common.print_table(["Pixels", "Training on four", "One image", "Its memory"], growth(data))
    header = ["Set", "Good parts", "AUROC", "Even", "Odd", "AUPRO", "False rejects", "Escapes"]
    common.print_table(header, accuracy(sets))
    header = ["Set", "All", "No envelope", "No perceptron", "No memory", "Untaught", "5 bad shown"]
    common.print_table(header, ablation(sets))
