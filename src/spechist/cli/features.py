"""``spechist features``."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import InputError
from . import options, terminal, work

if TYPE_CHECKING:
    import numpy as np

#: Rows are written as they come, this many values at a time.
BLOCK_VALUES = 1 << 24


@click.command(
    "features",
    epilog="""\b
Examples:
  spechist features photos/ -o features.csv
  spechist features new/ -o new.npy --edges-from photos/""",
)
@click.argument("sources", metavar="PATH...", type=options.PATH, nargs=-1, required=True)
@options.output("A .csv file, or a .npy file; the latter's rows are named in FILE.paths.csv.")
@click.option(
    "--edges-from",
    type=options.PATH,
    metavar="PATH",
    help="Learn the bin edges from these images, so that separate runs can be compared.",
)
@click.option("--bins", default=11, metavar="N", help="Bins in each histogram.  [default: 11]")
@click.option("--stride", default=1, metavar="N", help="Count every Nth pixel.  [default: 1]")
@click.option("--grid", default=1, metavar="N", help="Use N x N cells.  [default: 1]")
@options.jobs
@options.scheduler
def command(
    sources: tuple[Path, ...],
    output: Path,
    edges_from: Path | None,
    jobs: int | None,
    scheduler: str | None,
    **settings: Any,
) -> None:
    """Write images' spectral histograms on the standard bank of 39 filters, one row an image.

    PATH is an image, a folder of them at any depth, or a CSV file that lists them. Each slice of a
    stack is an image.
    """
    from ..features.histogram import learn_representation
    from ..files.atomic import check_output
    from ..files.datasets import find_images
    from ..files.reading import expand
    from ..files.spreadsheets import save_table
    from ..images import Collection

    if output.suffix.lower() not in (".npy", ".csv"):
        raise InputError(f"{output}: features are written as .npy or .csv")
    paths = expand(path for source in sources for path in find_images(source))
    references = expand(find_images(edges_from)) if edges_from else paths
    as_array, listing = output.suffix.lower() == ".npy", Path(f"{output}.paths.csv")
    for target in [output, listing] if as_array else [output]:
        check_output(target, [*sources, edges_from or sources[0], *paths, *references])
    with (
        work.open_workers(jobs, scheduler) as idle,
        work.watched(idle, "Filtering", len(paths)) as workers,
    ):
        fitted = learn_representation(Collection.of(references), workers, **settings)
        step = max(1, BLOCK_VALUES // fitted.n_features)
        blocks = (
            fitted.transform(Collection.of(paths[start : start + step]), workers)
            for start in range(0, len(paths), step)
        )
        if as_array:
            _write_array(output, (len(paths), fitted.n_features), blocks)
            save_table(listing, ["path"], ([str(path)] for path in paths))
        else:
            save_table(
                output, ["path", *fitted.feature_names()], _named(list(map(str, paths)), blocks)
            )
    terminal.result(f"Wrote {len(paths):,} rows of {fitted.n_features:,} features: {output}")


def _write_array(path: Path, shape: tuple[int, int], blocks: Iterable[np.ndarray]) -> None:
    from numpy.lib.format import write_array_header_1_0

    from ..files.atomic import replacing

    with replacing(path) as draft, draft.open("wb") as file:
        write_array_header_1_0(file, {"descr": "<f4", "fortran_order": False, "shape": shape})
        for block in blocks:
            file.write(block.astype("<f4", copy=False).data)


def _named(paths: list[str], blocks: Iterable[np.ndarray]) -> Iterator[list[Any]]:
    rows = (row for block in blocks for row in block.astype(float).round(8))
    return ([path, *row.tolist()] for path, row in zip(paths, rows, strict=True))
