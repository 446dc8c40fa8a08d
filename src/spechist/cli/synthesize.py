"""``spechist synthesize``."""

from pathlib import Path
from typing import Any

import click

from . import options, terminal


def _size(ctx: click.Context, param: click.Parameter, text: str | None) -> tuple[int, int] | None:
    """Width first, as image tools write it; the library takes the height first."""
    if text is None:
        return None
    sides = text.lower().split("x")
    if len(sides) > 2 or not all(side.isdecimal() and len(side) < 10 for side in sides):
        raise click.BadParameter(f"{text!r} is not a size such as 256 or 640x480.")
    return int(sides[-1]), int(sides[0])


@click.command(
    "synthesize",
    epilog="""\b
Examples:
  spechist synthesize bark.png -o more-bark.png --size 512x256 --tileable
  spechist synthesize face.png -o sample.png --method gibbs --region face-mask.png""",
)
@click.argument("image", type=options.PATH)
@options.output("The new image, in the format that its extension names.")
@click.option(
    "--method",
    type=click.Choice(["gradient", "gibbs"]),
    default="gradient",
    help="Fast, or the published sampler, which is slow and grey.  [default: gradient]",
)
@click.option("--size", metavar="WxH", callback=_size, help="In pixels.  [default: IMAGE's]")
@click.option("--tileable", is_flag=True, help="Make it join itself without a seam.")
@click.option(
    "--region", type=options.PATH, metavar="MASK", help="Make only the pixels that are not black."
)
@click.option(
    "--surroundings",
    type=options.PATH,
    metavar="FILE",
    help="What is kept outside the region.  [default: IMAGE]",
)
@click.option(
    "--steps",
    type=options.COUNT,
    metavar="N",
    help="At most this many.  [default: 200, or 30 sweeps of the sampler]",
)
@click.option(
    "--distance",
    type=click.Choice(["chi2", "kl", "l1"]),
    help="In the sampler's energy.  [default: chi2]",
)
@click.option(
    "--schedule",
    type=click.Choice(["geometric", "linear", "logarithmic"]),
    help="How the sampler cools.  [default: geometric]",
)
@click.option("--temperature", type=float, metavar="T", help="The sampler's first.  [default: 6]")
@options.seed
@options.jobs
def command(image: Path, output: Path, seed: int, jobs: int | None, **settings: Any) -> None:
    """Make a new image, from noise, with the spectral histogram of IMAGE."""
    from ..files.atomic import check_output
    from ..files.writing import check_format, write_image
    from ..synthesis.sampling import DEFAULT_STEPS, synthesize

    given = {name: value for name, value in settings.items() if value is not None}
    if given["method"] != "gibbs" and given.keys() & {"distance", "schedule", "temperature"}:
        raise click.UsageError("--distance, --schedule and --temperature need --method gibbs.")
    check_format(output)
    check_output(output, [image, given.get("region", image), given.get("surroundings", image)])
    steps = given.get("steps", DEFAULT_STEPS[given["method"]])
    with terminal.progress("Synthesizing", steps) as advance:
        made = synthesize(image, random_state=seed, n_jobs=jobs, progress=advance, **given)
    write_image(output, made.image)
    height, width = made.image.shape[:2]
    terminal.result(
        f"Wrote {width} x {height} pixels: {output}",
        f"Mean L1 distance per filter: {made.history[0]:.3f} for the noise, "
        f"{made.history[-1]:.3f} after step {len(made.history) - 1}",
    )
