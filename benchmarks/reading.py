"""Reading files and checking arrays, beside OpenCV and a bare NumPy conversion, on one thread."""

import tempfile
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import cv2
import numpy as np
from common import duration, image_paths, parser, print_table, race

from spechist import read_image
from spechist.images import Collection, Workers, map_batches, survey

ONE = Workers(1)


def row(name: str, count: int, ours: Callable[[], object], peer: Callable[[], object]) -> list[str]:
    seconds = race({"ours": ours, "peer": peer}, rounds=3)
    each = [duration(seconds[who] / count) for who in ("ours", "peer")]
    return [name, *each, f"{seconds['peer'] / seconds['ours']:.2f}x"]


def files(name: str, paths: Sequence[Path]) -> list[str]:
    return row(
        name,
        len(paths),
        lambda: [read_image(path).shape for path in paths],
        lambda: [cv2.imread(str(path), cv2.IMREAD_UNCHANGED).shape for path in paths],
    )


def decoding(data: Path, scratch: Path) -> Iterator[list[str]]:
    for name in "orl", "neu-steel", "coil-100":
        paths = image_paths(data / name)[0][:400]
        yield files(f"{name} ({paths[0].suffix})", paths)
    cv2.imwrite(str(scratch / "large.jpg"), np.tile(read_image(paths[0]), (24, 32, 1)))
    yield files("12 megapixels (.jpg)", [scratch / "large.jpg"])
    for name, repeats, count in ("128 x 128", 1, 200), ("4 megapixels", 16, 1):
        pixels = np.tile(read_image(paths[0]), (repeats, repeats, 1))
        for coding, code in ("uncompressed", 1), ("LZW", 5):
            cv2.imwrite(str(scratch / "a.tif"), pixels, [cv2.IMWRITE_TIFF_COMPRESSION, code])
            yield files(f"{name} (.tif, {coding})", [scratch / "a.tif"] * count)


def batching(count: int, side: int) -> list[str]:
    images = np.random.default_rng(0).integers(0, 256, (count, side, side), np.uint8)
    domain = survey(Collection.of(images[:8]), ONE).domain
    return row(
        f"{count:,} of {side} x {side}",
        count,
        lambda: map_batches(lambda b, _: [0] * len(b.pixels), Collection.of(images), domain, ONE),
        lambda: [(image / np.float32(255)).shape for image in images],
    )


def main() -> None:
    data = parser(__doc__).parse_args().data
    cv2.setNumThreads(1)
    with tempfile.TemporaryDirectory() as scratch:
        print_table(["Files", "read_image", "OpenCV", "Speed"], decoding(data, Path(scratch)))
    sizes = (6_000, 32), (60_000, 32), (20, 320), (20, 1_012)
    header = ["Arrays", "Checked and batched", "Division by 255 alone", "Speed"]
    print_table(header, (batching(*size) for size in sizes))


if __name__ == "__main__":
    main()
