"""A segmenter that follows strokes as they are painted, and computes each image's features once."""

import math
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..images import Workers
from ..images.raster import Raster
from .labels import learn, read_marks
from .model import Marks, SegmenterModel
from .scene import Scene

#: The features of this many pixels are kept, which is about 2 GB.
KEPT_PIXELS = 1 << 25


class Labelled(NamedTuple):
    """An image's result. Both are 0 where it is transparent."""

    labels: np.ndarray
    uncertainty: np.ndarray  # one less the margin between the two likeliest classes


class LiveSegmenter:
    """Images go by any key, from which ``read`` gives a path or an array. Use it on one thread.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((96, 192))
    >>> image[:, 96:] = image[:, 96:97]  # stripes on the right
    >>> strokes = np.zeros(image.shape, np.uint8)
    >>> strokes[20:76, 40], strokes[20:76, 150] = 3, 7
    >>> live = LiveSegmenter({"first": image}.get, Workers())
    >>> live.follow({"first": strokes})
    >>> live.label("first").labels[48, [20, 170]].tolist()
    [3, 7]
    """

    def __init__(self, read: Callable[[Any], Any], workers: Workers) -> None:
        self.read, self.workers = read, workers
        self.model: SegmenterModel | None = None
        self._adopted: SegmenterModel | None = None
        self._strokes: Mapping[Any, np.ndarray] = {}
        self._marks: dict[Hashable, Marks] = {}
        self._scenes: dict[Hashable, Scene] = {}  # the last used last

    def follow(self, strokes: Mapping[Any, np.ndarray]) -> None:
        """Learn from all the strokes there are, if they have changed. They must not change after.

        Until they show two classes, there is no model but one that was adopted.
        """
        if same_strokes(strokes, self._strokes):
            return
        if _several_classes(strokes):
            scenes = [self._scene(key, strokes) for key in strokes]
            self.model, marks = learn(scenes, list(strokes.values()), self.workers)
            self._marks = dict(zip(strokes, marks, strict=True))
        else:
            self.model, self._marks = self._adopted, {}
        self._strokes = strokes

    def adopt(self, model: SegmenterModel, strokes: Mapping[Any, np.ndarray]) -> None:
        """Use a saved model until these strokes change."""
        self.model = self._adopted = model
        self._strokes, self._marks = strokes, {}

    @property
    def taught_by(self) -> list[Any]:
        """The keys of the images that the model was learnt from, if it was not adopted."""
        return list(self._marks)

    def forget(self, closed: Callable[[Any], bool]) -> None:
        """Free the features of the images whose keys pass this test."""
        self._scenes = {key: scene for key, scene in self._scenes.items() if not closed(key)}

    def label(self, key: Hashable) -> Labelled:
        """Painted pixels keep their class."""
        assert self.model is not None
        scene, marks = self._scene(key, self._strokes), self._marks.get(key)
        probabilities = self.model.label(scene, self.workers, "probabilities", marks)
        return decided(probabilities, self.model.classes.labels)

    def _scene(self, key: Hashable, painted: Mapping[Any, np.ndarray]) -> Scene:
        """Room is made by dropping unpainted images, since every stroke needs the others."""
        scene = self._scenes.pop(key, None) or Scene.of(self.read(key), keep=False)
        spare = [other for other in self._scenes if other not in painted]
        room = KEPT_PIXELS - sum(map(_pixels, [scene, *self._scenes.values()]))
        while room < 0 and spare:
            room += _pixels(self._scenes.pop(spare.pop(0)))
        if room >= 0:
            scene = self._scenes[key] = scene.keeping()
        return scene


def decided(probabilities: np.ndarray, labels: np.ndarray) -> Labelled:
    """From height x width x classes. A pass a class is far quicker than sorting the last axis."""
    best, second = np.zeros((2, *probabilities.shape[:2]), np.float32)
    found = np.zeros(best.shape, np.min_scalar_type(int(labels.max())))
    for label, plane in zip(labels, np.moveaxis(probabilities, 2, 0), strict=True):
        plane = np.ascontiguousarray(plane)
        np.putmask(found, plane > best, int(label))
        np.maximum(second, np.minimum(plane, best), out=second)
        np.maximum(best, plane, out=best)
    return Labelled(found, (best > 0) - best + second)


def painted_slices(stack: np.ndarray) -> dict[tuple[int, ...], np.ndarray]:
    """Copies of the slices that hold a stroke, by their place along the leading axes."""
    places = np.argwhere(stack.max((-2, -1)) | stack.min((-2, -1))).tolist()
    return {tuple(place): np.array(stack[tuple(place)]) for place in places}


def read_strokes(images: Sequence[Raster], sources: Sequence[Any]) -> np.ndarray:
    """Label images or coloured strokes as a stack of labels to paint on."""
    classes, drawings = read_marks(images, sources, Workers())
    lookup = np.append(0, classes.labels).astype(np.min_scalar_type(int(classes.labels.max())))
    stack = np.zeros((len(images), *images[0].shape), lookup.dtype)
    for plane, drawing in zip(stack, drawings, strict=True):
        for block, numbers in drawing.marks.items() if drawing else ():
            plane[block.within()] = lookup.take(numbers)
    return stack


def same_strokes(first: Mapping[Any, np.ndarray], second: Mapping[Any, np.ndarray]) -> bool:
    return first.keys() == second.keys() and all(np.array_equal(first[k], second[k]) for k in first)


def _several_classes(strokes: Mapping[Any, np.ndarray]) -> bool:
    values = np.concatenate([[], *(plane[plane != 0] for plane in strokes.values())])
    return bool((values != values[:1]).any())


def _pixels(scene: Scene) -> int:
    return math.prod(scene.raster.shape)
