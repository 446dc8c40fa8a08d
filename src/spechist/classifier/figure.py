"""An explanation as a picture."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure

from ..base.prediction import NOVELTY_THRESHOLD

if TYPE_CHECKING:
    from .explanation import Explanation, FilterEvidence, Neighbour

IMAGE, WINNER, RUNNER_UP, QUIET = "#222222", "#2166ac", "#d6604d", "#666666"


def draw(explanation: Explanation) -> Figure:
    """The image and its map on the left; examples and filters on the right."""
    figure = Figure((12, 6), layout="constrained")
    verdict = f"{_short(explanation.winner)}: probability {explanation.probability:.2f}"
    verdict += f", novelty {explanation.novelty:.2f}"
    verdict += " (unknown)" if explanation.novelty > NOVELTY_THRESHOLD else ""
    figure.suptitle(verdict, fontsize=15, parse_math=False)
    left, right = figure.subfigures(1, 2, squeeze=False, width_ratios=(1, 3))[0]
    _draw_regions(explanation, *left.subplots(2, 1))
    examples, filters = right.subfigures(2, 1)
    examples.suptitle("Nearest training examples", fontsize=11)
    for axes, neighbour in _panels(examples, explanation.neighbours):
        _draw_neighbour(
            axes, neighbour, WINNER if neighbour.label == explanation.winner else RUNNER_UP
        )
    _draw_filters(filters, explanation)
    return figure


def _panels(part: SubFigure, items: list) -> list:
    panels = part.subplots(1, max(len(items), 4))
    for spare in panels[len(items) :]:
        spare.set_axis_off()
    return list(zip(panels, items, strict=False))


def _draw_regions(explanation: Explanation, plain: Axes, marked: Axes) -> None:
    _show(plain, explanation.image)
    plain.set_title("Image", fontsize=11)
    _show(marked, 0.35 + 0.5 * explanation.image.mean(2, keepdims=True))
    strength = explanation.regions / (np.abs(explanation.regions).max() or 1)
    extent = (*marked.get_xlim(), *marked.get_ylim())
    options = {"vmin": -1, "vmax": 1, "alpha": 0.6, "interpolation": "bicubic"}
    marked.imshow(strength, "RdBu", extent=extent, **options)  # type: ignore[arg-type]
    marked.set_title("Blue spoke for it, red against", fontsize=11)


def _draw_neighbour(axes: Axes, neighbour: Neighbour, colour: str) -> None:
    if neighbour.thumbnail is None:
        axes.set(xticks=[], yticks=[], box_aspect=1)
        note = "picture not kept\n(see --keep-images)"
        axes.text(0.5, 0.5, note, ha="center", va="center", color=QUIET, fontsize=9)
    else:
        _show(axes, neighbour.thumbnail / 255)
    title = f"{_short(neighbour.label, 16)}, at {neighbour.distance:.2f}"
    axes.set_title(title, color=colour, fontsize=10, parse_math=False)
    axes.set_xlabel(_short(neighbour.name, 34), color=QUIET, fontsize=8, parse_math=False)


def _draw_filters(part: SubFigure, explanation: Explanation) -> None:
    labels = ["this image", _short(explanation.winner)]
    if explanation.runner_up is None:
        part.suptitle("Filters that depart most from the nearest example", fontsize=11)
    else:
        labels.append(_short(explanation.runner_up))
        part.suptitle("Filters that tell the winner from the runner-up", fontsize=11)
    for axes, evidence in _panels(part, explanation.filters):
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
    axes.set_title(evidence.name, fontsize=10)
    axes.set_xlabel(evidence.axis, color=QUIET, fontsize=8)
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
