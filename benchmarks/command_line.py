"""The command line's start-up, and what a whole command costs beside decoding its files."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from unittest.mock import patch

from common import command, duration, image_paths, parser, print_table, race

from spechist import read_image
from spechist.images.threads import spread, thread_count

type Runner = Callable[[], object]


def importing(module: str) -> Runner:
    return lambda: subprocess.run([sys.executable, "-c", f"import {module}"], check=True)


def decoding(paths: Sequence[Path]) -> Runner:
    """On as many threads as the command has, and without the cost of starting Python."""
    return lambda: spread(lambda path: read_image(path).shape, paths, thread_count(None))


def first_run(scratch: Path, run: Runner) -> Runner:
    """Each call finds no compiled kernel."""
    return lambda: patch.dict(os.environ, SPECHIST_CACHE=tempfile.mkdtemp(dir=scratch))(run)()


def compare(job: str, ours: Runner, name: str, baseline: Runner, rounds: int) -> list[str]:
    seconds = race({job: ours, name: baseline}, rounds)
    ratio = f"{seconds[job] / seconds[name]:.2f}x"
    return [job, duration(seconds[job]), name, duration(seconds[name]), ratio]


def rows(data: Path, scratch: Path) -> Iterator[list[str]]:
    paths, labels = image_paths(data / "coil-100")
    listing, model = scratch / "four views.csv", scratch / "model.spechist"
    entries = [f"{path.absolute()},{label}" for path, label in zip(paths, labels, strict=True)]
    listing.write_text("\n".join(["path,label", *entries[::18]]))
    train = command("train", listing, "-o", model)
    yield compare("`--help`", command("--help"), "`import numpy`", importing("numpy"), 9)
    yield compare("`train`, 400 files", train, "decoding them", decoding(paths[::18]), 1)
    one = command("predict", model, paths[1])
    yield compare("`predict`, one file", one, "`import numba`", importing("numba"), 9)
    good = scratch / "good.spechist"
    views = scratch / "one object.csv"
    views.write_text("\n".join(["path,label", *entries[:16]]))
    command("train", views, "-o", good)()
    yield compare(
        "`inspect`, one file", command("inspect", good, paths[8]), "that `predict`", one, 9
    )
    cold = partial(first_run, scratch)
    yield compare("`predict`, first run", cold(one), "`import numba`", importing("numba"), 1)
    yield compare("`train`, first run", cold(train), "`train`, later", train, 1)
    every = command("predict", model, data / "coil-100")
    yield compare(f"`predict`, {len(paths):,} files", every, "decoding them", decoding(paths), 1)


if __name__ == "__main__":
    data = parser(__doc__).parse_args().data
    with tempfile.TemporaryDirectory() as folder:
        header = ["Command, on COIL-100", "Time", "Baseline", "Its time", "Time over baseline"]
        print_table(header, rows(data, Path(folder)))
