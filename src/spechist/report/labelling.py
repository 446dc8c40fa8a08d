"""Labels files with a model, and writes and measures the results a strip at a time."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ..errors import InputError
from ..files.calibration import Calibration
from ..files.decoding import FilePath, Stack
from ..files.reading import Slice, read_calibration
from ..files.writing import write_image, write_strips
from ..images import Workers
from ..images.raster import Raster
from ..images.sweep import MAX_THREADS, Sweep
from ..images.threads import serial_blas, spread
from ..segmenter.model import Answer, Classes, Marks, SegmenterModel
from ..segmenter.objects import ObjectFinder, Objects
from ..segmenter.scene import Scene
from .maps import check_exact
from .outputs import Outputs
from .overlay import Preview

if TYPE_CHECKING:
    from ..classifier.model import ClassifierModel

#: Labels are counted and measured about this many at a time, which bounds the memory.
COUNTED_PIXELS = 1 << 22


class Measured(NamedTuple):
    """What was found in one image, or one slice of a stack."""

    name: str
    calibration: Calibration
    pixels: np.ndarray  # of each class
    objects: Objects | None


@dataclass(frozen=True)
class Labelling:
    """What is done to each file. A cluster's workers get a copy."""

    model: SegmenterModel | ClassifierModel
    pixel_size: Calibration | None = None
    objects: bool = False
    steps: int = 1  # in which progress through one image is told
    #: By the names of the images that were learnt from: their strokes, and any features at hand.
    marks: Mapping[str, Marks] = field(default_factory=dict)
    scenes: Mapping[str, Scene] = field(default_factory=dict)

    @cached_property
    def classes(self) -> Classes:
        """A classifier's classes are labelled from 1."""
        if isinstance(self.model, SegmenterModel):
            return self.model.classes
        names = tuple(map(str, self.model.classes.tolist()))
        return Classes(np.arange(1, len(names) + 1), names)

    def run_all(self, files: Sequence[Outputs], workers: Workers) -> list[Measured]:
        """Every slice of every file, in order. `workers.on_error` hears of the files that fail."""
        if workers.executor:
            remote = partial(_attempt, replace(self, scenes={}), Workers(workers.n_jobs))
            outcomes = []
            for one, outcome in zip(
                files, workers.executor.map(remote, map(Outputs.absolute, files)), strict=True
            ):
                outcomes.append(outcome)
                if workers.progress:
                    workers.progress(self.steps * len(one.images))
        else:
            threads = min(workers.threads, len(files), MAX_THREADS)
            each = replace(workers, n_jobs=max(1, workers.threads // max(threads, 1)))
            with serial_blas():
                outcomes = spread(partial(_attempt, self, each), files, threads)
        for index, outcome in enumerate(outcomes):
            if isinstance(outcome, InputError):
                if not workers.on_error:
                    raise outcome
                workers.on_error(index, outcome)
        return [one for own in outcomes if not isinstance(own, InputError) for one in own]

    def run(self, outputs: Outputs, workers: Workers) -> list[Measured]:
        """Label one file. A stack gives stacks, and the overlay of its middle slice."""
        largest, first, classes = int(self.classes.labels.max()), outputs.images[0], self.classes
        if largest >> 32:
            raise InputError(f"{outputs.labels}: the label {largest} is past an image's 32 bits")
        check_exact(outputs.labels, deep=largest >= 1 << 16)
        lookup = np.append(0, classes.labels).astype(np.min_scalar_type(largest))
        calibration = read_calibration(first).overridden(self.pixel_size)
        stack = first.stack if isinstance(first, Slice) else Stack()
        quiet, middle = Workers(workers.n_jobs), len(outputs.images) // 2
        height, sweeps = self._sweeps(outputs, "numbers", quiet)
        measured: list[Measured] = []
        overlays: list[np.ndarray] = []

        def labels() -> Iterator[np.ndarray]:
            for index, sweep in enumerate(sweeps):
                meter = _Meter(sweep.raster, len(lookup), self.objects)
                preview = Preview(sweep.raster)
                strips = self._reported(sweep, workers)
                yield from map(
                    lookup.take, meter.watch(preview.watch(strips) if index == middle else strips)
                )
                measured.append(Measured(outputs.names[index], calibration, *meter.totals()))
                if index == middle:
                    shares = measured[-1].pixels / max(measured[-1].pixels.sum(), 1)
                    overlays.append(preview.classes(classes.names, shares, classes.colours))

        outputs.make_folders()
        write_strips(outputs.labels, height, labels(), calibration, stack=stack, white=largest)
        write_image(outputs.overlay, overlays[0])
        if path := outputs.probabilities:
            _, again = self._sweeps(outputs, "probabilities", quiet)
            strips = chain.from_iterable(sweep.strips(quiet) for sweep in again)
            write_strips(path, height, strips, calibration, stack=stack, channels=classes.names)
        return measured

    def _reported(self, sweep: Sweep, workers: Workers) -> Iterator[np.ndarray]:
        height, top = sweep.raster.shape[0], 0
        for strip in sweep.strips(Workers(workers.n_jobs)):
            before, top = self.steps * top // height, top + len(strip)
            if workers.progress:
                workers.progress(self.steps * top // height - before)
            yield strip

    def _sweeps(
        self, outputs: Outputs, answer: Answer, workers: Workers
    ) -> tuple[int, Iterator[Sweep]]:
        """The slices' height, and their sweeps, each made as it is needed."""
        rest = (
            self._sweep(*one, answer, workers)
            for one in zip(outputs.images, outputs.names, strict=True)
        )
        first = next(rest)
        return first.raster.shape[0], chain([first], rest)

    def _sweep(self, image: FilePath, name: str, answer: Answer, workers: Workers) -> Sweep:
        if isinstance(self.model, SegmenterModel):
            scene = self.scenes.get(name, image)
            return self.model.sweep(scene, workers, answer, self.marks.get(name))
        local, numbers = self.model.local, self.classes.labels
        rule = local.labeller(numbers.astype(np.min_scalar_type(len(numbers))), blanks=True)
        return local.sweep(Raster.of(image), rule)


class _Meter:
    """Counts and measures one image's class numbers on their way to a file."""

    def __init__(self, raster: Raster, n_numbers: int, objects: bool) -> None:
        self.counts = np.zeros(n_numbers, int)
        self.finder = ObjectFinder(raster.shape) if objects else None

    def watch(self, strips: Iterator[np.ndarray]) -> Iterator[np.ndarray]:
        for strip in strips:
            for part in np.array_split(strip, min(len(strip), -(-strip.size // COUNTED_PIXELS))):
                self.counts += np.bincount(part.ravel(), minlength=len(self.counts))
                if self.finder:
                    self.finder.add(part)
                yield part

    def totals(self) -> tuple[np.ndarray, Objects | None]:
        return self.counts[1:], self.finder.objects() if self.finder else None


def _attempt(task: Labelling, workers: Workers, outputs: Outputs) -> list[Measured] | InputError:
    try:
        return task.run(outputs, workers)
    except InputError as error:
        return error
