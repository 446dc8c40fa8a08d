"""Segmentation and anomaly maps: accuracy, speed against scikit-image, and memory."""

from __future__ import annotations

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import common
import numpy as np
import tifffile
from scipy import ndimage
from skimage import feature, future
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score

import spechist
from spechist.files.writing import write_image

PATCH, TILE = 24, 256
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


def pasted_patches(textures: list[np.ndarray]) -> Iterator[float]:
    """For each texture, learn its upper half, and find a patch of another in its lower half."""
    random = np.random.default_rng(0)
    for index, texture in enumerate(textures):
        model = spechist.ImageClassifier().fit([texture[:128]], ["good"])
        other = textures[(index + random.integers(1, len(textures))) % len(textures)]
        top, left = random.integers(0, [128 - PATCH, 256 - PATCH])
        pasted = np.zeros((128, 256), bool)
        pasted[top : top + PATCH, left : left + PATCH] = True
        found = model.anomaly_map(np.where(pasted, other[128:], texture[128:]))
        yield roc_auc_score(pasted.ravel(), found.ravel())


def accuracy(data: Path, mosaics: list[np.ndarray], truth: np.ndarray) -> Iterator[list[str]]:
    def row(task: str, scores: list[float], style: str) -> list[str]:
        return [task, str(len(scores)), *(format(f(scores), style) for f in (np.mean, np.min))]

    scribbles, textures = dabs(truth), common.load(data, "textures-40").images
    for name, method in (("spechist", spechist.segment), ("scikit-image", scikit_image)):
        scores = [np.mean(method(image, scribbles) == truth) for image in mosaics]
        yield row(f"Outex mosaics from dabs, {name}", scores, ".1%")
    yield row("16 textures from a model", [halves_mosaic(textures, s) for s in range(5)], ".1%")
    yield row("Pasted patch, pixel AUROC", list(pasted_patches(textures)), ".3f")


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
