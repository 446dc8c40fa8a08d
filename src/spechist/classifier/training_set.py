"""What a classifier is trained on: the examples that an old model remembers, and new images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from ..engine import resample
from ..errors import InputError
from ..features.extractor import Extractor, Family
from ..images import Batch, Collection, Domain, Survey, Workers, luminance, map_batches
from ..images.copies import samples_of
from .examples import Examples, arrange
from .model import ClassifierModel

#: Past this many classes, held-out scores and confusion tables would take gigabytes.
MAX_CLASSES = 4000

type Features = dict[Family, np.ndarray]


@dataclass(frozen=True)
class TrainingSet:
    """An old model's examples and new images, as one arranged sequence."""

    old: ClassifierModel | None
    extractor: Extractor
    images: Collection
    domain: Domain
    workers: Workers
    classes: np.ndarray
    new_codes: np.ndarray
    examples: Examples
    #: Each example's index among the new images or, if negative, among the old examples.
    origins: np.ndarray

    @staticmethod
    def of(
        old: ClassifierModel | None,
        extractor: Extractor,
        images: Collection,
        labels: np.ndarray,
        surveyed: Survey,
        workers: Workers,
    ) -> TrainingSet:
        names, digests, n_old = np.array(images.names), surveyed.digests, 0
        prints, samples = surveyed.fingerprints, samples_of(images.groups, digests)
        if old:
            n_old, seen = len(old.examples), old.examples
            names, digests = np.append(seen.names, names), np.append(seen.digests, digests)
            prints, samples = map(np.concatenate, zip(seen.kinship, (prints, samples), strict=True))
            labels = np.append(old.classes[seen.codes], labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise InputError(f"{len(classes):,} classes is past the limit of {MAX_CLASSES:,}")
        order = arrange(names, digests, labels, n_old)
        blank = np.empty((len(order), 0, 0, 1), np.uint8)
        examples = Examples(
            names[order], digests[order], codes[order], blank, prints[order], samples[order]
        )
        source = images, surveyed.domain, workers
        return TrainingSet(old, extractor, *source, classes, codes[n_old:], examples, order - n_old)

    @property
    def quiet(self) -> Workers:
        return replace(self.workers, progress=None)

    def gather(
        self,
        indices: np.ndarray,
        stored: Callable[[Any, int], Sequence[np.ndarray]],
        compute: Callable[[Batch, int], Sequence[Sequence[np.ndarray]]],
        workers: Workers,
    ) -> tuple[np.ndarray, ...]:
        """A few arrays for each of these examples, each stacked over the examples.

        An old one's are ``stored(model, index)``; a new one's are computed by `map_batches`.
        """
        origins = self.origins[indices]
        new = self.images.subset(origins[origins >= 0])
        fresh = iter(map_batches(compute, new, self.domain, workers))
        rows = [next(fresh) if origin >= 0 else stored(self.old, origin) for origin in origins]
        return tuple(np.array(column) for column in zip(*rows, strict=True))

    def features(self, families: Sequence[Family], indices: np.ndarray) -> Features:
        arrays = self.gather(
            indices,
            lambda old, index: old.features_like(index, families),
            partial(_family_rows, self.extractor, families),
            self.workers,
        )
        return dict(zip(families, arrays, strict=True))

    def thumbnails(self, side: int) -> np.ndarray:
        return self.gather(
            np.arange(len(self.examples)),
            lambda old, index: [old.examples.thumbnails[index]],
            partial(_shrunk, self.extractor.white, side),
            self.quiet,
        )[0]


def _family_rows(
    extractor: Extractor, families: Sequence[Family], batch: Batch, threads: int
) -> list[tuple[np.ndarray, ...]]:
    rows = [extractor.rows([one], batch, threads).astype(np.float16) for one in families]
    return list(zip(*rows, strict=True))


def _shrunk(white: float, side: int, batch: Batch, threads: int) -> list[list[np.ndarray]]:
    pixels = batch.pixels if batch.pixels.shape[1] == 3 else luminance(batch.pixels)[:, None]
    small = np.clip(resample(pixels, (side, side)) / white, 0, 1).transpose(0, 2, 3, 1)
    return [[one] for one in np.round(255 * small).astype(np.uint8)]
