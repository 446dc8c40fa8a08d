"""What the experiments share: data, histograms computed once, trials that resume, and rates."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from common import Labelled, image_paths, load, patches, print_table

from spechist import SpectralHistogram, read_image
from spechist.files.atomic import replacing
from spechist.filters import Filter
from spechist.images import luminance
from spechist.published.greedy import by_filter
from spechist.published.recipes import BINS

PUBLISHED_TRIALS = 100


@dataclass(frozen=True)
class Run:
    data: Path
    trials: int
    progress: Path | None
    jobs: int

    @cached_property
    def faces(self) -> Labelled:
        return _numbered(load(self.data, "orl"))

    @cached_property
    def textures(self) -> Labelled:
        return _numbered(patches(load(self.data, "textures-40"), 32))

    @cached_property
    def colour_objects(self) -> Labelled:
        """COIL-100's files, each object's views in order of angle."""
        return _numbered(Labelled(*image_paths(self.data / "coil-100")))

    @cached_property
    def objects(self) -> Labelled:
        """The same in grey."""
        paths, codes = self.colour_objects
        planes = (read_image(path).transpose(2, 0, 1)[None].astype(np.float32) for path in paths)
        grey = [np.rint(luminance(colour)[0]).astype(np.uint8) for colour in planes]
        return Labelled(grey, codes)

    def transformer(
        self, training: Labelled, filters: Sequence[Filter], stride: int = 1
    ) -> SpectralHistogram:
        histogram = SpectralHistogram(filters, bins=BINS, stride=stride, n_jobs=self.jobs)
        return histogram.fit(training.images)

    def histograms(
        self, labelled: Labelled, training: np.ndarray, filters: Sequence[Filter], stride: int = 1
    ) -> np.ndarray:
        """Images x filters x (each band's bins), with bin edges from the training images."""
        transformer = self.transformer(labelled.subset(training), filters, stride)
        rows, bands = transformer.transform(labelled.images), transformer.representation_.layout[0]
        return np.stack(by_filter(rows, bands, len(filters)), 1)

    def kept(self, name: str, compute: Callable[[], Any]) -> Any:
        """The result as lists of numbers, from the progress folder if it is there."""
        if self.progress is None:
            return np.asarray(compute()).tolist()
        path = self.progress / f"{name}.json"
        if not path.exists():
            self.progress.mkdir(parents=True, exist_ok=True)
            with replacing(path) as draft:
                draft.write_text(json.dumps(np.asarray(compute()).tolist()))
        return json.loads(path.read_text())

    def repeat(self, name: str, trial: Callable[[int], Any]) -> np.ndarray:
        """Each trial's result, along the first axis."""
        numbers = range(self.trials)
        return np.array([self.kept(f"{name}-{n}", lambda n=n: trial(n)) for n in numbers])


def joined(histograms: np.ndarray, chosen: Sequence[int] | slice = slice(None)) -> np.ndarray:
    """The chosen filters' histograms side by side."""
    return histograms[:, chosen].reshape(len(histograms), -1)


def correct(scores: np.ndarray, codes: np.ndarray, *tops: int) -> np.ndarray:
    """The percentage of rows whose class is among the best so many; a tie counts against it."""
    ranks = (scores >= scores[np.arange(len(codes)), codes, None]).sum(1)
    return np.array([100 * np.mean(ranks <= top) for top in tops])


def summary(rates: np.ndarray, *, errors: bool = False) -> str:
    """The average, best and worst of trials' correct rates, or of their error rates."""
    figures = np.array([rates.mean(), rates.max(), rates.min()])
    return slashed(100 - figures if errors else figures)


def slashed(figures: Sequence[float] | np.ndarray) -> str:
    return " / ".join(f"{figure:.2f}" for figure in figures)


def show(title: str, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
    print(f"{title}\n")
    print_table(header, rows)


def _numbered(labelled: Labelled) -> Labelled:
    return Labelled(labelled.images, np.unique(labelled.labels, return_inverse=True)[1])
