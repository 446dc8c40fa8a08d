"""Labels files with a model, and writes and measures the results a strip at a time."""

from __future__ import annotations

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
                    workers.progress(len(one.images))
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
        largest, first = int(self.classes.labels.max()), outputs.images[0]
        if largest >> 32:
            raise InputError(f"{outputs.labels}: the label {largest} is past an image's 32 bits")
        check_exact(outputs.labels, deep=largest >= 1 << 16)
        lookup = np.append(0, self.classes.labels).astype(np.min_scalar_type(largest))
        calibration = read_calibration(first).overridden(self.pixel_size)
        measured: list[Measured] = []
        previews: dict[int, Preview] = {}

        def labels(index: int, sweep: Sweep) -> Iterator[np.ndarray]:
            strips, counts = sweep.strips(quiet), np.zeros(len(lookup), int)
            if index == len(outputs.images) // 2:
                strips = previews.setdefault(index, Preview(sweep.raster)).watch(strips)
            finder = ObjectFinder(sweep.raster.shape) if self.objects else None
            for numbers in strips:
                for part in np.array_split(numbers, -(-numbers.size // COUNTED_PIXELS)):
                    counts += np.bincount(part.ravel(), minlength=len(lookup))
                    if finder and len(part):
                        finder.add(part)
                    yield lookup.take(part)
            found = finder.objects() if finder else None
            measured.append(Measured(outputs.names[index], calibration, counts[1:], found))

        quiet, stack = Workers(workers.n_jobs), first.stack if isinstance(first, Slice) else Stack()
        height, sweeps = self._sweeps(outputs, "numbers", workers)
        outputs.make_folders()
        strips = chain.from_iterable(labels(*pair) for pair in enumerate(sweeps))
        write_strips(outputs.labels, height, strips, calibration, stack=stack)
        [(index, preview)] = previews.items()
        shares = measured[index].pixels / max(measured[index].pixels.sum(), 1)
        write_image(
            outputs.overlay, preview.classes(self.classes.names, shares, self.classes.colours)
        )
        if outputs.probabilities:
            height, sweeps = self._sweeps(outputs, "probabilities", quiet)
            strips = chain.from_iterable(sweep.strips(quiet) for sweep in sweeps)
            names = self.classes.names
            write_strips(
                outputs.probabilities, height, strips, calibration, stack=stack, channels=names
            )
        return measured

    def _sweeps(
        self, outputs: Outputs, answer: Answer, workers: Workers
    ) -> tuple[int, Iterator[Sweep]]:
        """The slices' height, and their sweeps, each made as it is needed."""

        def each() -> Iterator[Sweep]:
            for image, name in zip(outputs.images, outputs.names, strict=True):
                yield self._sweep(image, name, answer, workers)
                if workers.progress:
                    workers.progress(1)

        rest = each()
        first = next(rest)
        return first.raster.shape[0], chain([first], rest)

    def _sweep(self, image: FilePath, name: str, answer: Answer, workers: Workers) -> Sweep:
        if isinstance(self.model, SegmenterModel):
            scene = self.scenes.get(name, image)
            return self.model.sweep(scene, workers, answer, self.marks.get(name))
        local, numbers = self.model.local, self.classes.labels
        rule = local.labeller(numbers.astype(np.min_scalar_type(len(numbers))), blanks=True)
        return local.sweep(Raster.of(image), rule)


def _attempt(task: Labelling, workers: Workers, outputs: Outputs) -> list[Measured] | InputError:
    try:
        return task.run(outputs, workers)
    except InputError as error:
        return error
