"""Segmentation: accuracy, speed against scikit-image, and memory.

Each set of real images is DATA/micrographs/NAME/, with train/images, train/scribbles, train/truth,
test/images and test/truth. Truth of 0 is not scored.
"""

import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import common
import numpy as np
import tifffile
from scipy import ndimage
from skimage import feature, future
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import jaccard_score

import spechist
from spechist.files.writing import write_image

TILE = 256
FOLDERS = "train/images", "train/scribbles", "train/truth", "test/images", "test/truth"
type Images = list[np.ndarray]
type Predictor = Callable[[Images], Images]
PEER_SCRIPT = """
import sys, numpy
from PIL import Image
from skimage import feature, future
from sklearn.ensemble import RandomForestClassifier
image, scribbles = (numpy.asarray(Image.open(path)) for path in sys.argv[1:3])
features = feature.multiscale_basic_features(image, sigma_min=1, sigma_max=16)
forest = RandomForestClassifier(50, max_depth=10, n_jobs=-1, random_state=0)
labels = future.predict_segmenter(features, future.fit_segmenter(scribbles, features, forest))
Image.fromarray(labels).save(sys.argv[3])
"""
#: The peak of a child is read by a parent of its own, since a process inherits its parent's.
PEAK_SCRIPT = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def segmenter(images: Images, labels: Images) -> Predictor:
    return spechist.Segmenter().fit(images, labels).predict


def forest(images: Images, labels: Images) -> Predictor:
    """scikit-image's features and a random forest, on up to 50,000 pixels."""

    def describe(image: np.ndarray) -> np.ndarray:
        axis = -1 if image.ndim == 3 else None
        return feature.multiscale_basic_features(image, sigma_max=16, channel_axis=axis)

    rows = np.concatenate([describe(one)[own > 0] for one, own in zip(images, labels, strict=True)])
    classes = np.concatenate([own[own > 0] for own in labels])
    chosen = np.random.default_rng(0).permutation(len(rows))[:50_000]
    trees = RandomForestClassifier(50, max_depth=10, n_jobs=-1, random_state=0)
    trees.fit(rows[chosen], classes[chosen])
    return lambda others: [future.predict_segmenter(describe(one), trees) for one in others]


def mean_iou(labels: Images, truth: Images) -> float:
    found, wanted = (np.concatenate([one.ravel() for one in own]) for own in (labels, truth))
    found, wanted = found[wanted > 0], wanted[wanted > 0]
    return 100 * jaccard_score(wanted, found, labels=np.unique(wanted), average="macro")


def corrected(scribbles: np.ndarray, labels: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """With up to ten more dabs a class, where the labels were wrong."""
    random, scribbles, (y, x) = np.random.default_rng(0), scribbles.copy(), np.indices(truth.shape)
    for label in np.unique(truth[truth > 0]):
        wrong = np.argwhere((truth == label) & (labels != label))
        for row, column in random.permutation(wrong)[:10]:
            scribbles[(np.hypot(y - row, x - column) < 5) & (truth == label)] = label
    return scribbles


def micrographs(root: Path) -> list[str]:
    """Mean IoU in three settings, each as ours / the forest's; the gain from corrections; times."""
    images, scribbles, truth, others, other_truth = (
        [spechist.read_image(path) for path in sorted((root / folder).iterdir())]
        for folder in FOLDERS
    )

    def scores(learn: Callable[[Images, Images], Predictor]) -> list[float]:
        predict = learn(images, scribbles)
        from_masks = learn(images, truth)(others)
        same = mean_iou(predict(images), truth)
        return [same, mean_iou(predict(others), other_truth), mean_iou(from_masks, other_truth)]

    ours, theirs = scores(segmenter), scores(forest)
    more = list(map(corrected, scribbles, segmenter(images, scribbles)(images), truth, strict=True))
    gain = mean_iou(segmenter(images, more)(images), truth) - ours[0]
    runners = {
        "ours": lambda: segmenter(images, scribbles)(images + others),
        "peer": lambda: forest(images, scribbles)(images + others),
    }
    seconds = common.race(runners, 1)
    pairs = [f"{one:.1f} / {other:.1f}" for one, other in zip(ours, theirs, strict=True)]
    times = *map(common.duration, seconds.values()), f"{seconds['peer'] / seconds['ours']:.1f}x"
    return [root.name, *pairs, f"{gain:+.1f}", *times]


def scikit_image(image: np.ndarray, scribbles: np.ndarray) -> np.ndarray:
    features = feature.multiscale_basic_features(image, sigma_min=1, sigma_max=16)
    forest = RandomForestClassifier(50, max_depth=10, n_jobs=-1, random_state=0)
    return future.predict_segmenter(features, future.fit_segmenter(scribbles, features, forest))


def dabs(truth: np.ndarray, radius: int = 32) -> np.ndarray:
    """A disc at the innermost point of each region."""
    scribbles, (y, x) = np.zeros_like(truth), np.indices(truth.shape)
    for label in np.unique(truth):
        depth = ndimage.distance_transform_edt(np.pad(truth == label, 1))[1:-1, 1:-1]
        row, column = np.unravel_index(depth.argmax(), depth.shape)
        scribbles[np.hypot(y - row, x - column) <= radius] = label
    return scribbles


def halves_mosaic(textures: list[np.ndarray], seed: int) -> float:
    """Train on the upper halves of 16 textures, and label a mosaic of the lower ones."""
    chosen = [textures[i] for i in np.random.default_rng(seed).permutation(len(textures))[:16]]
    model = spechist.ImageClassifier().fit([one[:128] for one in chosen], range(16))
    grid = np.arange(16).reshape(4, 4)
    image = np.block([[chosen[i][128:, 64:192] for i in row] for row in grid])
    return np.mean(model.segment(image) == np.kron(grid, np.ones((128, 128), int)))


def accuracy(data: Path, mosaics: list[np.ndarray], truth: np.ndarray) -> Iterator[list[str]]:
    def row(task: str, scores: list[float], style: str) -> list[str]:
        return [task, str(len(scores)), *(format(f(scores), style) for f in (np.mean, np.min))]

    scribbles, textures = dabs(truth), common.load(data, "textures-40").images
    for name, method in (("spechist", spechist.segment), ("scikit-image", scikit_image)):
        scores = [np.mean(method(image, scribbles) == truth) for image in mosaics]
        yield row(f"Outex mosaics from dabs, {name}", scores, ".1%")
    yield row("16 textures from a model", [halves_mosaic(textures, s) for s in range(5)], ".1%")


def speed(mosaic: np.ndarray, truth: np.ndarray, folder: Path) -> Iterator[list[str]]:
    def row(task: str, seconds: dict[str, float]) -> list[str]:
        ratio = seconds["peer"] / seconds["ours"]
        return [task, *map(common.duration, seconds.values()), f"{ratio:.1f}x"]

    scribbles = dabs(truth)
    inputs = {
        "128 x 128": (mosaic[::4, ::4], scribbles[::4, ::4]),
        "512 x 512": (mosaic, scribbles),
        "1024 x 1024": (np.tile(mosaic, (2, 2)), np.pad(scribbles, (0, 512))),
    }
    for size, pair in inputs.items():
        runners = {"ours": partial(spechist.segment, *pair), "peer": partial(scikit_image, *pair)}
        yield row(f"Python, {size}", common.race(runners, 2))
    image, marks, out = (folder / f"{name}.png" for name in ("image", "marks", "out"))
    write_image(image, mosaic)
    write_image(marks, scribbles)
    peer = partial(
        subprocess.run, [sys.executable, "-c", PEER_SCRIPT, image, marks, out], check=True
    )
    ours = common.command("segment", image, "--scribbles", marks, "-o", out)
    yield row("Command line, 512 x 512", common.race({"ours": ours, "peer": peer}, 2))


def memory(mosaic: np.ndarray, truth: np.ndarray, side: int, folder: Path) -> list[str]:
    """The command on a tiled TIFF of the mosaic repeated, with dabs in its first copy."""
    image, marks, scribbles = folder / "large.tif", folder / "marks.tif", dabs(truth)
    corners = [(y, x) for y in range(0, side, TILE) for x in range(0, side, TILE)]
    for path, source in ((image, mosaic), (marks, scribbles)):
        tiles = (
            source[y % 512 :, x % 512 :][:TILE, :TILE] * (path == image or max(y, x) < 512)
            for y, x in corners
        )
        tifffile.imwrite(path, tiles, shape=(side, side), dtype=np.uint8, tile=(TILE, TILE))
    words = [sys.executable, "-m", "spechist", "segment", image, "--scribbles", marks]
    start = time.perf_counter()
    peak = subprocess.check_output(
        [sys.executable, "-c", PEAK_SCRIPT, *words, "-o", folder / "o.tif"]
    )
    seconds = time.perf_counter() - start
    return [f"{side:,} x {side:,}", common.duration(seconds), f"{int(peak) / 1024:.0f} MB"]


def main() -> None:
    parser = common.parser(__doc__)
    parser.add_argument("--side", type=int, default=5000, help="of the tiled TIFF; try 20000")
    arguments = parser.parse_args()
    header = ["Set", "Scribbled", "Others", "From masks", "Corrections", "Ours", "Forest", "Ratio"]
    common.print_table(header, map(micrographs, sorted(arguments.data.glob("micrographs/*/"))))
    mosaics = [spechist.read_image(path) for path in sorted(arguments.data.glob("mosaics/0*"))]
    truth = spechist.read_image(arguments.data / "mosaics" / "truth.png")
    common.print_table(["Task", "Runs", "Mean", "Worst"], accuracy(arguments.data, mosaics, truth))
    with tempfile.TemporaryDirectory() as folder:
        rows = speed(mosaics[0], truth, Path(folder))
        common.print_table(["From scribbles", "spechist", "scikit-image", "Ratio"], rows)
        row = memory(mosaics[0], truth, arguments.side, Path(folder))
        common.print_table(["Tiled TIFF", "Time", "Peak memory"], [row])


if __name__ == "__main__":
    main()
