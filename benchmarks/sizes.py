"""Time and peak memory of whole commands, at one and ten times the number and size of images."""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from common import crops, duration, parser, print_table

from spechist.files.writing import write_image

#: Images, and their height and width. The later ones hold ten times the pixels of the first.
CASES = (100, (256, 256)), (1000, (256, 256)), (100, (810, 810))
LARGE = (2000, 2500), (6124, 8165)
#: A child's peak would start at its parent's, so a small process stands between them.
METER = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=-3); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
)


def measured(*arguments: object) -> str:
    words = [sys.executable, "-c", METER, sys.executable, "-m", "spechist", *map(str, arguments)]
    start = time.perf_counter()
    kibibytes = int(subprocess.run(words, check=True, capture_output=True).stdout)
    return f"{duration(time.perf_counter() - start)}, {kibibytes * 1024 / 1e6:,.0f} MB"


def photographs(data: Path, root: Path, count: int, shape: tuple[int, int]) -> Path:
    """Colour JPEGs in four classes, which differ in their order of bands."""
    for index, grey in enumerate(crops(data, shape, count)):
        bands = [grey, grey // 2 + 60, grey[::-1] // 4 + grey // 2]
        (root / str(index % 4)).mkdir(parents=True, exist_ok=True)
        write_image(root / str(index % 4) / f"{index}.jpg", np.roll(np.dstack(bands), index % 4, 2))
    os.sync()
    return root


def rows(data: Path, scratch: Path) -> Iterator[list[str]]:
    model, picture = scratch / "model.spechist", scratch / "why.png"
    for count, shape in (*CASES, *((4, shape) for shape in LARGE)):
        root = photographs(data, scratch / f"{count}-{shape[0]}", count, shape)
        yield [
            "{:,} of {:,} x {:,}".format(count, *shape),
            measured("train", root, "-o", model),
            measured("predict", model, root),
            measured("explain", model, root / "0" / "0.jpg", "-o", picture),
            measured("features", root, "-o", scratch / "rows.npy"),
            measured("evaluate", root, "--trials", 1, "--report", scratch / "r.html")
            if count > 4
            else "",
        ]


if __name__ == "__main__":
    commands = ["`train`", "`predict`", "`explain`, one", "`features`", "`evaluate --report`"]
    with tempfile.TemporaryDirectory() as folder:
        print_table(
            ["Colour JPEGs", *commands], rows(parser(__doc__).parse_args().data, Path(folder))
        )
