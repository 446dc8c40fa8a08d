"""The default classifier's accuracy, calibration, ablations, additions, costs and growth."""

import gzip
import hashlib
import multiprocessing
import resource
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from common import (
    Labelled,
    duration,
    image_paths,
    load,
    parser,
    patches,
    print_table,
    race,
    random_split,
)

from spechist import ImageClassifier, read_image
from spechist.classifier import cues
from spechist.classifier import experts as learning
from spechist.images.threads import spread, thread_count
from spechist.learning import whitening as metric

FASHION = Path("/usr/share/datasets/fashion-mnist")
TRIALS = 2
PATCHES = {"textures-40": 32, "rotated": 64}
FOLDERS = {"cracked": "parts/commutators/test", "snagged": "parts/fabric/test"}


def tasks(data: Path, *chosen: tuple[str, int]) -> Iterator[tuple[str, Labelled, int]]:
    for name, per_class in chosen:
        labelled = load(data, FOLDERS.get(name, name))
        labelled = patches(labelled, PATCHES[name]) if name in PATCHES else labelled
        yield f"{name}, {per_class}", labelled, per_class


def answers(labelled: Labelled, per_class: int, trials: int) -> tuple[np.ndarray, np.ndarray]:
    """For every test image of every trial, whether it was right and how sure the model was."""
    right, sure = [], []
    for trial in range(trials):
        training = random_split(labelled.labels, per_class, trial)
        model, test = ImageClassifier().fit(*labelled.subset(training)), labelled.subset(~training)
        probabilities = model.predict_proba(test.images)
        right.append(model.classes_[probabilities.argmax(1)] == test.labels)
        sure.append(probabilities.max(1))
    return np.concatenate(right), np.concatenate(sure)


def fixed_splits(name: str, labels: np.ndarray, per_class: int) -> Iterator[np.ndarray]:
    """The training sets that the peers were measured on: by hash, by object or by angle."""
    places = np.arange(len(labels))
    if name == "coil-100":
        yield places % (72 // per_class) == 0
        return
    if name == "categories":  # whole objects, of 8 views each
        yield from ((places % 80 // 8 - 2 * trial) % 10 < per_class // 8 for trial in range(5))
        return
    for trial in range(1 if name == "rotated" else 5):
        keys = [hashlib.sha256(f"{trial}:{place}".encode()).digest()[:4] for place in places]
        order = places if name == "rotated" else np.array(sorted(places, key=keys.__getitem__))
        firsts = [order[labels[order] == label][:per_class] for label in np.unique(labels)]
        yield np.isin(places, firsts)


def accuracy(data: Path) -> None:
    sizes = {"orl": (1, 2, 5), "pie": (2, 10), "coil-100": (4, 8), "textures-40": (1, 8, 32)}
    sizes |= {"kth-tips": (5, 40), "neu-steel": (5, 50), "mnist": (10, 200), "rotated": (16,)}
    sizes |= {"histology": (5, 30), "land-use": (5, 50), "categories": (16,)}
    sizes |= {"cracked": (10,), "snagged": (10,)}

    def row(name: str, per_class: int) -> list[str]:
        [(task, labelled, _)] = tasks(data, (name, per_class))
        model = ImageClassifier(rotation_invariant=name == "rotated")
        scores = [
            model.fit(*labelled.subset(training)).score(*labelled.subset(~training))
            for training in fixed_splits(name, labelled.labels, per_class)
        ]
        return [task, f"{100 * np.mean(scores):.2f}"]

    rows = (row(name, per_class) for name in sizes for per_class in sizes[name])
    print_table(["Task, images a class", "Accuracy, %"], rows)


def calibration(data: Path) -> None:
    """Expected calibration error, over 15 equal bins of confidence."""
    chosen = [("orl", 5), ("pie", 10), ("coil-100", 8), ("textures-40", 8), ("textures-40", 32)]
    chosen += [("kth-tips", 5), ("kth-tips", 40), ("neu-steel", 5), ("neu-steel", 50)]
    rows = []
    for name, labelled, per_class in tasks(data, *chosen, ("mnist", 10), ("mnist", 200)):
        right, sure = answers(labelled, per_class, TRIALS)
        gaps = np.bincount(np.minimum(sure * 15, 14).astype(int), sure - right)
        rows.append([name, f"{np.abs(gaps).sum() / len(sure):.3f}"])
    print_table(["Task, images a class", "Calibration error"], rows)


def ablations(data: Path) -> None:
    def only(*families: str) -> Any:
        kept = tuple(cue for cue in cues.UPRIGHT_CUES if cue.family in families)
        return patch.object(cues, "UPRIGHT_CUES", kept)

    def prior_alone(scores: Any, codes: Any, counts: Any, prior: Any, doubt: Any) -> Any:
        return 15 * prior, np.zeros(len(counts))

    equal = tuple(replace(cue, trust=(1, 1), objects=1) for cue in cues.UPRIGHT_CUES)
    variants = {
        "Whole": nullcontext(),
        "No direction shrunk by views": patch.object(metric, "MAX_SHRUNK", 0),
        "Prior weights, no evidence": patch.object(learning, "weigh", prior_alone),
        "Equal prior weights": patch.object(cues, "UPRIGHT_CUES", equal),
        "Texture cues alone": only("texture"),
        "Shape and phase cues alone": only("shape", "phase"),
        "No covariance, outline or peaks": only("texture", "shape", "phase", "colour"),
    }
    chosen = ("orl", 1), ("pie", 2), ("textures-40", 1), ("kth-tips", 5), ("mnist", 10)
    loaded = list(tasks(data, *chosen, ("land-use", 5), ("cracked", 10)))

    def row(name: str) -> list[str]:
        with variants[name]:
            return [name, *(f"{100 * answers(*task[1:], TRIALS)[0].mean():.1f}" for task in loaded)]

    print_table(["Accuracy, %", *(name for name, _, _ in loaded)], map(row, variants))


def additions(data: Path) -> None:
    """Half of the classes first and the rest by `add`, beside all at once."""
    rows = []
    for name, labelled, per_class in tasks(data, ("orl", 3), ("kth-tips", 10), ("mnist", 20)):
        training = random_split(labelled.labels, per_class, 0)
        rows.append([name, *_grown(labelled.subset(training), labelled.subset(~training))])
    print_table(["Task, images a class", "Afresh, %", "By adding, %"], rows)


def _grown(train: Labelled, test: Labelled) -> list[str]:
    early = np.isin(train.labels, np.unique(train.labels)[::2])
    grown = ImageClassifier().fit(*train.subset(early)).add(*train.subset(~early))
    return [f"{100 * model.score(*test):.2f}" for model in (ImageClassifier().fit(*train), grown)]


def costs(data: Path) -> None:
    """One image at a time, files beside their decoding, and the size of a model."""
    steel = load(data, "neu-steel")
    model, images = ImageClassifier().fit(steel.images[::5], steel.labels[::5]), steel.images[1::10]
    steel_seconds = race(
        {
            "alone": lambda: [model.predict([image]) for image in images],
            "together": lambda: model.predict(images),
        }
    )
    with tempfile.TemporaryDirectory() as folder:
        model.save(path := Path(folder, "model"))
        size = path.stat().st_size
    paths, labels = image_paths(data / "coil-100")
    model, files = ImageClassifier().fit(paths[::9], labels[::9]), paths[1::4]
    seconds = race(
        {
            "predict": lambda: model.predict(files),
            "decode": lambda: spread(lambda one: read_image(one).size, files, thread_count(None)),
        },
        3,
    )
    alone = steel_seconds["alone"] / steel_seconds["together"]
    rows = [
        ["One 200 x 200 image alone, over its share of a batch", f"{alone:.1f}x"],
        [
            "`predict` on COIL-100's files, over decoding",
            f"{seconds['predict'] / seconds['decode']:.1f}x",
        ],
        ["A model of 120 steel images", f"{size / 1e6:.1f} MB"],
    ]
    print_table(["Cost", "Measured"], rows)


def fashion(part: str, count: int | None = None) -> Labelled:
    """From Debian's dataset-fashion-mnist."""
    pixels, labels = (
        np.frombuffer(gzip.decompress((FASHION / f"{part}-{kind}-ubyte.gz").read_bytes()), "u1")
        for kind in ("images-idx3", "labels-idx1")
    )
    return Labelled(list(pixels[16:].reshape(-1, 28, 28)[:count]), labels[8:][:count])


def strings(part: str, per_class: int, data: Path) -> Labelled:
    """1,000 classes: the numbers 000 to 999, written with one half of the MNIST digits."""
    digits, random = load(data, "mnist"), np.random.default_rng(0)
    half = digits.subset(np.arange(len(digits.labels)) % 2 == (part == "test"))
    pools = [np.flatnonzero(half.labels == digit) for digit in range(10)]
    labels = np.repeat([f"{number:03}" for number in range(1000)], per_class)
    rows = [[half.images[random.choice(pools[int(digit)])] for digit in one] for one in labels]
    return Labelled([np.hstack(row) for row in rows], labels)


def _measured(data: Path, name: str, size: int) -> list[str]:
    if name == "fashion-mnist":
        train, test = fashion("train", size), fashion("t10k")
    else:
        train, test = strings("train", size // 1000, data), strings("test", 3, data)
    start = time.perf_counter()
    model = ImageClassifier().fit(*train)
    seconds, right = time.perf_counter() - start, model.score(*test)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
    return [name, f"{size:,}", duration(seconds), f"{peak:.2f} GB", f"{100 * right:.1f}"]


def growth(data: Path) -> None:
    """Each row in a process of its own, for its peak memory."""
    jobs = [(data, "fashion-mnist", size) for size in (60, 600, 6000, 20_000, 60_000)]
    jobs += [(data, "1,000 classes", size) for size in (1000, 10_000, 60_000)]
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        rows = (pool.apply(_measured, job) for job in jobs)
        print_table(["Data", "Training images", "Training", "Peak memory", "Accuracy, %"], rows)


if __name__ == "__main__":
    every = growth, accuracy, calibration, ablations, additions, costs
    tables = {own.__name__: own for own in every}
    arguments = parser(__doc__)
    arguments.add_argument("tables", nargs="*", help=f"any of {', '.join(tables)}; all by default")
    given = arguments.parse_args()
    # Growth goes first, because a child's peak memory starts from its parent's.
    for name in sorted(given.tables or tables, key=list(tables).index):
        tables[name](given.data)
