"""Print the papers' tables with our figures beside theirs.

python benchmarks/reproduce.py DATA [PART ...] [--trials N] [--progress FOLDER]
"""

from pathlib import Path

from common import parser
from reproduction import liu_wang, thesis
from reproduction.protocol import PUBLISHED_TRIALS, Run

PARTS = {
    "nearest-textures": liu_wang.textures,
    "nearest-selection": liu_wang.selection,
    "nearest-pruning": liu_wang.pruning,
    "nearest-faces": liu_wang.faces,
    "nearest-digits": liu_wang.digits,
    "nearest-subsets": liu_wang.pixel_subsets,
    "objects": thesis.objects,
    "colour-objects": thesis.colour_objects,
    "four-views": thesis.four_views,
    "faces": thesis.faces,
    "textures": thesis.textures,
    "combined": thesis.combined,
    "grid-errors": thesis.grid_errors,
    "grid-times": thesis.grid_times,
}


def main() -> None:
    arguments = parser(__doc__)
    arguments.add_argument("parts", nargs="*", help=f"all by default, or of: {', '.join(PARTS)}")
    arguments.add_argument("--trials", type=int, default=PUBLISHED_TRIALS)
    arguments.add_argument("--progress", type=Path, help="keep finished trials here, and resume")
    arguments.add_argument("--jobs", type=int, default=1, help="threads")
    given = arguments.parse_args()
    if unknown := set(given.parts) - set(PARTS):
        arguments.error(f"no part called {', '.join(sorted(unknown))}")
    run = Run(given.data, given.trials, given.progress, given.jobs)
    for part in given.parts or PARTS:
        PARTS[part](run)


if __name__ == "__main__":
    main()
