"""Time the published methods beside the same work done with scikit-learn and OpenCV."""

import tempfile
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import cv2
import numpy as np
from common import Labelled, command, duration, load, parser, patches, print_table, race
from sklearn.metrics.pairwise import additive_chi2_kernel
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from spechist import FilterSelector, PerceptualComponents, SpectralHistogram
from spechist.learning.neighbours import References
from spechist.published.banks import forty_filters, seven_filters
from spechist.published.classifier import PublishedClassifier
from spechist.published.recipes import BINS, Recipe, train_decider

type Runner = Callable[[], object]
#: The job, what we are set against, then our runner and theirs.
type Case = tuple[str, str, Runner, Runner]


def chi2(rows: np.ndarray, references: np.ndarray) -> np.ndarray:
    return References(references, "chi2").distances(rows)


def ratios(distances: np.ndarray, same: np.ndarray) -> np.ndarray:
    return np.where(same, distances, np.inf).min(1) / np.where(same, np.inf, distances).min(1)


def distances_to_others(rows: np.ndarray) -> np.ndarray:
    distances = -additive_chi2_kernel(rows)
    np.fill_diagonal(distances, np.inf)
    return distances


def prune_on_a_matrix(rows: np.ndarray, codes: np.ndarray, count: int) -> np.ndarray:
    distances, same = distances_to_others(rows), codes[:, None] == codes
    kept = np.ones(len(rows), bool)
    for _ in range(len(rows) - count):
        index = np.flatnonzero(kept)[ratios(distances[kept], same[kept]).argmin()]
        kept[index], distances[:, index] = False, np.inf
    return kept


def select_on_matrices(rows: np.ndarray, codes: np.ndarray, count: int) -> list[int]:
    each = [distances_to_others(own.copy()) for own in np.split(rows, rows.shape[1] // BINS, 1)]
    same, chosen, total = codes[:, None] == codes, [], np.zeros_like(each[0])
    for _ in range(count):
        left = [index for index in range(len(each)) if index not in chosen]
        chosen.append(min(left, key=lambda index: ratios(total + each[index], same).mean()))
        total += each[chosen[-1]]
    return chosen


def classify_with_opencv(known: Labelled, images: list[np.ndarray]) -> np.ndarray:
    """Even bins over a fixed range, which spares this side the learning of edges."""
    kernels = [one.kernel.astype(np.float32) for one in seven_filters()]

    def row(image: np.ndarray) -> np.ndarray:
        responses = (cv2.filter2D(image, cv2.CV_32F, kernel) for kernel in kernels)
        return np.ravel([cv2.calcHist([one], [0], None, [BINS], [-256, 256]) for one in responses])

    unseen, references = (np.array([row(image) for image in own]) for own in (images, known.images))
    return known.labels[additive_chi2_kernel(unseen, references).argmax(1)]


def on_rows(textures: Labelled) -> Iterator[Case]:
    rows = SpectralHistogram(forty_filters(), bins=BINS).fit_transform(textures.images)
    codes = np.unique(textures.labels, return_inverse=True)[1]
    for n, m, width in ((200, 200, 112), (1280, 1280, 112), (640, 1280, 640)):
        pair = rows[:n, :width].copy(), rows[-m:, :width].copy()
        job = f"Chi-square, {n} x {m} x {width}"
        yield (
            job,
            "`additive_chi2_kernel`",
            partial(chi2, *pair),
            partial(additive_chi2_kernel, *pair),
        )
    for step in (8, 3):
        wide, own = rows[::step].copy(), codes[::step]
        narrow, third = wide[:, :112].copy(), len(own) // 3
        yield (
            f"Prune {len(own)} to a third",
            "NumPy on a stored matrix",
            partial(PerceptualComponents(prune_to=third, n_jobs=1).fit, narrow, own),
            partial(prune_on_a_matrix, narrow, own, third),
        )
        yield (
            f"Select 5 of 40 by ratio, {len(own)} rows",
            "NumPy on 40 stored matrices",
            partial(FilterSelector(5, tolerance=0, n_jobs=1).fit, wide, own),
            partial(select_on_matrices, wide, own, 5),
        )
        yield (
            f"Train a perceptron, {len(own)} rows",
            "`MLPClassifier(40)`, standardised",
            partial(train_decider, Recipe("perceptron"), narrow, own, 1),
            partial(make_pipeline(StandardScaler(), MLPClassifier(40)).fit, narrow, own),
        )


def on_images(name: str, labelled: Labelled) -> Case:
    known, images = labelled.subset(np.s_[::2]), labelled.images[1::2]
    return (
        f"Train and predict `nearest`, {name}",
        "OpenCV and scikit-learn",
        lambda: PublishedClassifier(n_jobs=1).fit(*known).predict(images),
        partial(classify_with_opencv, known, images),
    )


def cases(data: Path, scratch: Path) -> Iterator[Case]:
    textures = patches(load(data, "textures-40"), 32)
    yield from on_rows(textures)
    yield on_images("2,560 patches", textures)
    yield on_images("ORL", load(data, "orl"))
    train = "train", data / "orl", "-o", scratch / "model"
    yield (
        "`spechist train --method nearest`, ORL",
        "the default method",
        command(*train, "--method", "nearest"),
        command(*train),
    )


def timed(case: Case) -> tuple[str, ...]:
    job, baseline, *runners = case
    ours, theirs = race(dict(zip("ab", runners, strict=True)), rounds=3).values()
    return job, duration(ours), baseline, duration(theirs), f"{theirs / ours:.1f}x"


def main() -> None:
    data = parser(__doc__).parse_args().data
    cv2.setNumThreads(1)
    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    with threadpool_limits(1), tempfile.TemporaryDirectory() as scratch:
        header = ["Job", "Ours", "Baseline", "Its time", "Speed-up"]
        print_table(header, map(timed, cases(data, Path(scratch))))


if __name__ == "__main__":
    main()
