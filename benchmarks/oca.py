"""OCA beside NCA and LDA, its two solvers, figures 2.3 to 2.6 of the thesis, and 60,000 images."""

import gzip
import resource
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from common import duration, load, parser, print_table, race, random_split
from PIL import Image
from sklearn.datasets import load_breast_cancer, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier, NeighborhoodComponentsAnalysis
from sklearn.pipeline import make_pipeline

from spechist import OCA
from spechist.subspace.plots import plot_basis, plot_history

type Rows = tuple[np.ndarray, np.ndarray]
ORL = 46, 56
#: The thesis's setting: an arbitrary start, and an epsilon that only keeps off division by zero.
THESIS = {"init": "random", "epsilon": 1e-6, "random_state": 0}
SAME_F = 0.999
# data set, image size, training and validation images a class, d, sizes, the figures by shrinkage
FIGURES = [
    ("pie", (100, 100), 10, 11, 10, (2500, 625, 157), {"kmeans": "2.3a", "pca": "-"}),
    ("orl", ORL, 3, 4, 12, (1288, 644, 322), {"kmeans": "2.3b"}),
    ("pie", (50, 50), 10, 11, 12, (1385, 100), {"kmeans": "2.6a", "pca": "2.5a, 2.6a"}),
    ("orl", ORL, 3, 4, 12, (279, 100), {"kmeans": "2.6b", "pca": "2.5b, 2.6b"}),
]


def pixels(data: Path, name: str, size: tuple[int, int]) -> Rows:
    images, labels = load(data, name)
    codes = np.unique(labels, return_inverse=True)[1]  # scikit-learn 1.10's NCA refuses text
    return np.array([np.ravel(Image.fromarray(a).resize(size)) for a in images]) / 255, codes


def timed(estimator: Any, *arrays: np.ndarray) -> float:
    start = time.perf_counter()
    estimator.fit(*arrays)
    return time.perf_counter() - start


def accuracy(fitted: Any, training: Rows, unseen: Rows) -> float:
    nearest = KNeighborsClassifier(1).fit(fitted.transform(training[0]), training[1])
    return 100 * nearest.score(fitted.transform(unseen[0]), unseen[1])


def peers(data: Path) -> Iterator[list[str]]:
    cases = [("orl", ORL, 5, 10), ("pie", (32, 32), 3, 10), ("pie", (100, 100), 10, 3)]
    for name, size, per_class, trials in [*cases, ("mnist", (28, 28), 300, 3)]:
        X, y = pixels(data, name, size)
        lda = partial(LinearDiscriminantAnalysis, n_components=min(10, len(set(y)) - 1))
        fisherfaces = make_pipeline(PCA(max(len(set(y)), 40), random_state=0), lda())
        methods = [OCA(10), NeighborhoodComponentsAnalysis(10, random_state=0), lda(), fisherfaces]
        results = []
        for seen in (random_split(y, per_class, trial) for trial in range(trials)):
            training, unseen = (X[seen], y[seen]), (X[~seen], y[~seen])
            results.append([(timed(m, *training), accuracy(m, training, unseen)) for m in methods])
        seconds, scores = np.median(results, 0)[:, 0], np.mean(results, 0)[:, 1]
        cells = [f"{a:.1f} %, {duration(s)}" for a, s in zip(scores, seconds, strict=True)]
        case = f"{name}, {seen.sum()} x {X.shape[1]}"
        yield [case, str(trials), *cells, f"{seconds[1] / seconds[0]:.1f}x"]


def tables() -> Iterator[list[str]]:
    """Columns as they come, in their own units."""
    for loader in load_wine, load_breast_cancer, load_iris:
        X, y = loader(return_X_y=True)
        scores = []
        for trial in range(6):
            seen, X_test, labels, y_test = train_test_split(X, y, stratify=y, random_state=trial)
            methods = OCA(), OCA(rescale=False), LinearDiscriminantAnalysis()
            fitted = (method.fit(seen, labels) for method in methods)
            scores.append([accuracy(one, (seen, labels), (X_test, y_test)) for one in fitted])
        yield [loader.__name__[5:], *(f"{score:.1f} %" for score in np.mean(scores, 0))]


def solvers(data: Path) -> Iterator[list[str]]:
    """Whole fits, each stopped as it first reaches the F. The published one is given epsilon."""
    X, y = pixels(data, "orl", ORL)
    seen = random_split(y, 5, 0)
    X, y = X[seen], y[seen]
    settings = {"levels": (), "epsilon": OCA(10).fit(X, y).epsilon_, "random_state": 0}
    for init in "random", "lda":
        published = partial(OCA, 10, solver="annealing", init=init, **settings)
        best = published().fit(X, y).history_[0].performance.max()
        for goal, target in ("its best", best), ("0.005 under its best", best - 0.005):
            both = {"slow": published(target=target), "fast": OCA(10, target=target, max_iter=1000)}
            seconds = race({name: partial(oca.fit, X, y) for name, oca in both.items()}, 3)
            cells = [reaching(oca, seconds[name]) for name, oca in both.items()]
            ratio = seconds["slow"] / seconds["fast"]
            yield [init, f"{target:.4f}, {goal}", *cells, f"{ratio:.0f}x"]


def reaching(oca: OCA, seconds: float) -> str:
    steps = " + ".join(str(level.n_iter) for level in oca.history_ if level.stop != "skipped")
    reached = any(level.stop == "target" for level in oca.history_)
    return f"{duration(seconds)} ({steps})" + ("" if reached else f", F {oca.performance_:.4f}")


def thesis_split(rows: Rows, n_training: int, n_validation: int) -> list[np.ndarray]:
    """X, y, X_val and y_val, of the first 66 people as in the thesis."""
    X, y = rows
    people = np.isin(y, np.unique(y)[:66])
    training = random_split(y, n_training, 0) & people
    validation = random_split(y, n_training + n_validation, 0) & people & ~training
    return [X[training], y[training], X[validation], y[validation]]


def hierarchies(data: Path) -> Iterator[list[str]]:
    for name, size, n_training, n_validation, d, sizes, figures in FIGURES:
        arrays = thesis_split(pixels(data, name, size), n_training, n_validation)
        for solver, max_iter in ("annealing", 1000), ("lbfgs", 200):
            make = partial(OCA, d, solver=solver, max_iter=max_iter, target=SAME_F, **THESIS)
            flat_seconds = timed(flat := make(levels=()), *arrays)
            for shrinkage, figure in figures.items():
                ocas = [make(levels=sizes[: k + 1], shrinkage=shrinkage) for k in range(len(sizes))]
                seconds = [timed(oca, *arrays) for oca in ocas]
                cells = list(map(reaching, [flat, *ocas], [flat_seconds, *seconds], strict=True))
                case = f"{name}, " + " > ".join(map(str, [arrays[0].shape[1], *sizes]))
                gain = f"{flat_seconds / min(seconds):.1f}x"
                yield [figure, case, shrinkage, solver, *[*cells, ""][:4], gain]


def figure_2_4(data: Path, pictures: Path | None) -> Iterator[list[object]]:
    oca = OCA(10, solver="annealing", shrinkage="kmeans", levels=(644, 136, 34), **THESIS)
    oca.set_params(target=SAME_F).fit(*thesis_split(pixels(data, "orl", ORL), 5, 5))
    for own in oca.history_:
        spans = [f"{a[0]:.4f} to {a[-1]:.4f}" for a in (own.performance, own.recognition_rate)]
        yield [own.level, own.size, own.n_iter, *spans, f"{own.distance[-1]:.2f}", own.stop]
    if pictures:
        plot_history(oca.history_).savefig(pictures / "oca-history.png")
        plot_basis(oca.components_, ORL[::-1]).savefig(pictures / "oca-basis.png")


def fashion(folder: Path, part: str) -> Rows:
    images = gzip.decompress((folder / f"{part}-images-idx3-ubyte.gz").read_bytes())
    labels = gzip.decompress((folder / f"{part}-labels-idx1-ubyte.gz").read_bytes())
    X = np.frombuffer(images, np.uint8, offset=16).reshape(-1, 784)
    return X / 255, np.frombuffer(labels, np.uint8, offset=8)


def at_scale(folder: Path, estimator: Any, count: int) -> list[str]:
    """The memory is the whole process's, with all 60,000 images in float64."""
    X, y = fashion(folder, "train")
    training = X[:count], y[:count]
    seconds = timed(estimator, *training)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # KiB on Linux
    score = accuracy(estimator, training, fashion(folder, "t10k"))
    name = type(estimator).__name__
    return [name, f"{count:,}", duration(seconds), f"{peak:.2f} GB", f"{score:.1f} %"]


def scaling(folder: Path) -> Iterator[list[str]]:
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as fresh:
        nca, lda = NeighborhoodComponentsAnalysis(10, random_state=0), LinearDiscriminantAnalysis()
        for case in (nca, 2_000), *((OCA(10), n) for n in (2_000, 6_000, 60_000)), (lda, 60_000):
            yield fresh.submit(at_scale, folder, *case).result()


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist")
    arguments.add_argument("--pictures", type=Path, help="a folder for figure 2.4 and its basis")
    options = arguments.parse_args()
    OCA(1).fit(np.eye(4), [0, 0, 1, 1])  # compiles the kernel

    if options.fashion.is_dir():  # first, because a child's peak starts from its parent's
        print("Fashion-MNIST, 784 pixels\n")
        print_table(["Method", "Images", "Fit", "Peak", "Accuracy"], scaling(options.fashion))
    print("Nearest neighbour on unseen images in 10 dimensions, and time to fit\n")
    methods = ["OCA", "NCA", "LDA", "Fisherfaces"]
    print_table(["Data", "Splits", *methods, "NCA / OCA"], peers(options.data))
    print("Tables of unscaled columns\n")
    print_table(["Data", "OCA", "OCA, rescale=False", "LDA"], tables())
    print("Time (iterations) to the flat published solver's F on ORL, 200 x 2576\n")
    print_table(["Published start", "F", "Published", "Default", "Ratio"], solvers(options.data))
    print(f"Time (iterations from the lowest level up) to F = {SAME_F}, shrinking included\n")
    depths = [f"L = {depth}" for depth in range(4)]
    header = ["Figure", "Sizes", "Shrinkage", "Solver", *depths, "Best gain"]
    print_table(header, hierarchies(options.data))
    print("Figure 2.4\n")
    header = ["Level", "Size", "Iterations", "F", "Recognition rate", "Distance", "End"]
    print_table(header, figure_2_4(options.data, options.pictures))


if __name__ == "__main__":
    main()
