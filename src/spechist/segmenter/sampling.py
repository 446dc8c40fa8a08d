"""Which blocks of the training images are learnt from, and which of their pixels."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..engine.pyramid import reduce, sample
from ..errors import InputError
from ..images.raster import Block
from ..images.threads import spread
from .model import Classes, Marks, marks_in
from .scene import Described, Scene, opaque_in

#: An image lends at most this many blocks, unless it takes more to meet all of its classes.
BLOCKS = 8
#: Features are kept between the passes for this many pixels, and computed again for the rest.
KEPT_PIXELS = 1 << 22


class Patch(NamedTuple):
    """A block of a training image that has marks."""

    image: int
    scene: Scene
    block: Block
    marks: np.ndarray  # over the block; 0 where it is transparent
    counts: np.ndarray  # of each class's marks

    def described(self) -> Described:
        return self.scene.described(self.block)


class Draw(NamedTuple):
    """Some of a patch's labelled pixels."""

    patch: Patch
    places: np.ndarray  # in the described rectangle
    codes: np.ndarray
    crowding: np.ndarray  # the share of the pixels around each that are labelled too
    rows: np.ndarray


def labelled(draws: Sequence[Draw]) -> tuple[np.ndarray, np.ndarray]:
    """The rows and codes of several draws."""
    if len(draws) == 1:
        return draws[0].rows, draws[0].codes
    return np.vstack([one.rows for one in draws]), np.concatenate([one.codes for one in draws])


def draw_pixels(patch: Patch, rates: np.ndarray) -> Draw:
    """Each class's marks at its rate, evenly spread."""
    described, rng, picks = patch.described(), np.random.default_rng(0), []
    for code in np.flatnonzero(patch.counts):
        marked = np.flatnonzero(patch.marks == code + 1)
        count = min(len(marked), int(np.ceil(rates[code] * len(marked))))
        strata = np.arange(count) * len(marked) + rng.integers(len(marked), size=count)
        picks.append(marked[strata // count])
    chosen = np.sort(np.concatenate(picks))
    corner = [part.start for part in patch.block.within(described.outer)]
    places = np.column_stack(np.divmod(chosen, patch.marks.shape[1]))
    crowding = sample([(2, reduce(patch.marks > 0, 2))], places)[:, 0]
    places += corner
    codes = patch.marks.ravel()[chosen].astype(int) - 1
    return Draw(patch, places, codes, crowding, sample(described.stacks, places))


def find_patches(
    scenes: Sequence[Scene], marks: Sequence[Marks], classes: Classes, threads: int
) -> list[Patch]:
    """In an order that depends on their content alone. The first few keep their features."""
    jobs = list(enumerate(zip(scenes, marks, strict=True)))
    found = spread(lambda job: _patches_of(job[0], *job[1], len(classes.names)), jobs, threads)
    patches = sorted((patch for own in found for patch in own), key=_content)
    counts = sum((patch.counts for patch in patches), np.zeros(len(classes.names), int))
    if not counts.all():
        raise InputError(f"class {classes.names[counts.argmin()]} lies on transparent pixels only")
    areas = np.cumsum([patch.marks.size for patch in patches])
    last = {patch.image: area for patch, area in zip(patches, areas, strict=True)}
    own = {i: scenes[i].keeping() if area <= KEPT_PIXELS else scenes[i] for i, area in last.items()}
    return [patch._replace(scene=own[patch.image]) for patch in patches]


def _patches_of(image: int, scene: Scene, marks: Marks, n_classes: int) -> list[Patch]:
    patches = []
    for block in scene.raster.blocks:
        if (own := marks_in(marks, block)) is None:
            continue
        if (opaque := opaque_in(scene.raster.read(block))) is not None:
            own *= opaque
        if (counts := np.bincount(own[own > 0], minlength=n_classes + 1)[1:]).any():
            patches.append(Patch(image, scene, block, own, counts))
    if len(patches) <= BLOCKS:
        return patches
    # Each class in turn names the block in which it has most marks.
    ranks = np.argsort(-np.array([patch.counts for patch in patches]), 0, kind="stable")
    turns = [
        index for row in ranks for code, index in enumerate(row) if patches[index].counts[code]
    ]
    return [patches[index] for index in list(dict.fromkeys(turns))[: max(BLOCKS, n_classes)]]


def _content(patch: Patch) -> tuple[object, ...]:
    tone = patch.scene.tone
    return -np.count_nonzero(patch.counts), patch.counts.tolist(), tone.contrast, patch.block
