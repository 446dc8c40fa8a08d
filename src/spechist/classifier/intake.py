"""An old model's examples and new images, as one arranged sequence."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..errors import InputError
from ..images import Batch, Collection, Domain, Survey, Workers, map_batches
from .memory import Examples, arrange
from .model import Recogniser

#: Past this many classes, held-out scores and confusion tables would take gigabytes.
MAX_CLASSES = 4000


@dataclass(frozen=True)
class Intake:
    old: Recogniser | None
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
        old: Recogniser | None,
        images: Collection,
        labels: np.ndarray,
        surveyed: Survey,
        workers: Workers,
    ) -> Intake:
        names, digests, n_old = np.array(images.names), surveyed.digests, 0
        if old:
            n_old, seen = len(old.examples), old.examples
            names, digests = np.append(seen.names, names), np.append(seen.digests, digests)
            labels = np.append(old.classes[seen.codes], labels)
        classes, codes = np.unique(labels, return_inverse=True)
        if len(classes) > MAX_CLASSES:
            raise InputError(f"{len(classes):,} classes is past the limit of {MAX_CLASSES:,}")
        order = arrange(names, digests, labels)
        blank = np.empty((len(order), 0, 0, 1), np.uint8)
        examples = Examples(names[order], digests[order], codes[order], blank)
        return Intake(
            old, images, surveyed.domain, workers, classes, codes[n_old:], examples, order - n_old
        )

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
