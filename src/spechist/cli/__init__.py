"""The ``spechist`` command. Each subcommand is the ``command`` of the module of its name.

A command imports the library inside its function, so that help and usage errors come at once.
"""

import errno
import sys
from importlib import import_module
from typing import Any

import click

from .. import __version__
from ..errors import USER_ERRORS, cause
from . import terminal

COMMANDS = {
    "demo": "Train and test on the photographs that come with spechist.",
    "train": "Learn classes, good parts or scribbles from example images.",
    "predict": "Classify images, and mark those of no known class.",
    "inspect": "Pass or reject parts, and locate their defects.",
    "evaluate": "Measure accuracy on images held out from training.",
    "add": "Put new images or classes into a saved model.",
    "info": "Say what a model knows and relies on.",
    "explain": "Draw why a model decided as it did.",
    "segment": "Label each pixel of images, and measure what is found.",
    "features": "Write images' spectral histograms as .npy or .csv.",
    "synthesize": "Make a new image with another's spectral histogram.",
}
INTERRUPTED = 130  # what a shell reports for Ctrl-C


class Commands(click.Group):
    """Loads only the command that runs, and turns its failures into one line."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command | None:
        return import_module(f".{name}", __name__).command if name in COMMANDS else None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            with terminal.announcements():
                super().invoke(ctx)
                sys.stdout.flush()  # a full disk or a closed pipe shows here, and not at exit
        except click.UsageError as error:
            terminal.error(f"{error.format_message()} See '{(error.ctx or ctx).command_path} -h'.")
            ctx.exit(error.exit_code)
        except KeyboardInterrupt:
            terminal.note("Interrupted.")
            ctx.exit(INTERRUPTED)
        except USER_ERRORS as error:
            if isinstance(error, OSError) and error.errno == errno.EPIPE:
                raise  # click ends quietly
            terminal.error(cause(error))
            ctx.exit(1)


@click.group(
    "spechist",
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="""\b
Examples:
  spechist demo
  spechist train photos/ -o model.spechist
  spechist predict model.spechist new/
  spechist inspect good-parts.spechist today/ -o overlays/
  spechist segment section.tif --scribbles strokes.png -o labels.tif
  spechist evaluate photos/ --train-per-class 5 --report report.html""",
)
@click.version_option(__version__, prog_name="spechist")
def main() -> None:
    """Classify, inspect and segment images from a few examples, on a CPU."""
