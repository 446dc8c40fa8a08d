"""An explanation as a picture."""

import textwrap
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..base.prediction import NOVELTY_THRESHOLD

if TYPE_CHECKING:
    from .explanation import Explanation, FilterEvidence

IMAGE, WINNER, RUNNER_UP, QUIET = "#222222", "#2166ac", "#d6604d", "#666666"
REGION = "#ffd400"


def draw(explanation: Explanation) -> Figure:
    """The image, large, with the region that decided; examples of each rival; what differed."""
    figure = Figure((13, 9), layout="constrained")
    heading, body = figure.subfigures(2, 1, squeeze=False, height_ratios=(1, 7))[:, 0]
    verdict = f"{_short(explanation.winner)}: probability {explanation.probability:.2f}"
    verdict += ", but unknown" if explanation.novelty > NOVELTY_THRESHOLD else ""
    heading.text(0.01, 0.9, verdict, fontsize=18, va="top", parse_math=False)
    summary = textwrap.fill(explanation.summary, 140, max_lines=3)
    heading.text(0.01, 0.52, summary, fontsize=12, va="top", parse_math=False)
    left, right = body.subfigures(1, 2, squeeze=False, width_ratios=(6, 5))[0]
    _draw_region(left.subplots(), explanation)
    winners, rivals, filters = right.subfigures(3, 1, height_ratios=(5, 5, 4.5))
    _draw_examples(winners, explanation, explanation.winner, "Nearest examples of", WINNER)
    if explanation.runner_up is not None:
        _draw_examples(rivals, explanation, explanation.runner_up, "The runner-up:", RUNNER_UP)
    _draw_filters(filters, explanation)
    return figure


def _draw_region(axes: Axes, explanation: Explanation) -> None:
    """An outline, which hides nothing."""
    _show(axes, explanation.image)
    (height, width), region = explanation.image.shape[:2], explanation.region
    if not region.any():
        axes.set_title("No one region decided", fontsize=11)
        return
    inside = np.pad(region.repeat(8, 0).repeat(8, 1), 1).astype(float)
    y, x = (
        np.clip((np.arange(count) - 0.5) / (count - 2), 0.002, 0.998) * side - 0.5
        for count, side in zip(inside.shape, (height, width), strict=True)
    )
    for colour, line in ("black", 4.5), (REGION, 2.5):
        axes.contour(x, y, inside, [0.5], colors=colour, linewidths=line)
    axes.set(xlim=(-0.5, width - 0.5), ylim=(height - 0.5, -0.5))
    axes.set_title("Outlined: the region that decided", fontsize=11)


def _draw_examples(
    part: SubFigure, explanation: Explanation, label: object, title: str, colour: str
) -> None:
    part.suptitle(f"{title} {_short(label)}", color=colour, fontsize=12, parse_math=False)
    own = [one for one in explanation.neighbours if one.label == label]
    for axes, neighbour in zip(part.subplots(1, len(own), squeeze=False)[0], own, strict=True):
        if neighbour.thumbnail is None:
            axes.set(xticks=[], yticks=[], box_aspect=1)
            note = "file not found: see\n--examples, or train\nwith --keep-images"
            axes.text(0.5, 0.5, note, ha="center", va="center", color=QUIET, fontsize=9)
        else:
            _show(axes, neighbour.thumbnail / 255)
        axes.set_xlabel(_short(neighbour.name, 34), color=QUIET, fontsize=8, parse_math=False)


def _draw_filters(part: SubFigure, explanation: Explanation) -> None:
    labels = ["this image", _short(explanation.winner, 20)]
    labels += [] if explanation.runner_up is None else [_short(explanation.runner_up, 20)]
    part.suptitle("What differed most", fontsize=12)
    panels = part.subplots(1, len(explanation.filters), squeeze=False)[0]
    for axes, evidence in zip(panels, explanation.filters, strict=True):
        _draw_filter(axes, evidence, len(labels))
    legend = part.legend(axes.lines, labels, loc="outside lower center", ncols=3, frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)


def _draw_filter(axes: Axes, evidence: FilterEvidence, n_lines: int) -> None:
    styles = ((IMAGE, 2.2), (WINNER, 1.3), (RUNNER_UP, 1.3))[:n_lines]
    for histogram, (colour, width) in zip(evidence.histograms, styles, strict=False):
        axes.plot(histogram, color=colour, linewidth=width)
    axes.set(xticks=[], yticks=[])
    axes.margins(y=0.15)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.set_title(textwrap.fill(evidence.name, 24), fontsize=10)
    axes.set_xlabel(textwrap.fill(evidence.axis, 30), color=QUIET, fontsize=8)
    if evidence.filter:
        corner = axes.inset_axes((0, 0.72, 0.24, 0.28))
        corner.imshow(evidence.filter.kernel, "gray", interpolation="bicubic")
        corner.set_axis_off()


def _show(axes: Axes, pixels: np.ndarray) -> None:
    shown = pixels if pixels.shape[2] == 3 else pixels.mean(2)
    axes.imshow(np.clip(shown, 0, 1), "gray", vmin=0, vmax=1)
    axes.set(xticks=[], yticks=[])


def _short(name: object, length: int = 30) -> str:
    """One line that keeps the end, where file names differ."""
    text = " ".join(str(name).split())
    return text if len(text) <= length else "…" + text[1 - length :]
