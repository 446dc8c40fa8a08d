"""Users' images and their labels to a model, and one image and its scribbles to labels."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ..errors import InputError
from ..images import Workers
from ..images.raster import Raster
from ..images.scribbles import MAX_CLASSES, Scribbles, read_scribbles
from ..images.threads import spread
from .model import Classes, Marks, SegmenterModel
from .scene import Scene
from .training import train_segmenter


def segment(image: Any, scribbles: Any, *, n_jobs: int | None = None) -> Any:
    """A label for each pixel, from a few labelled ones. It is `Segmenter` on one image.

    Parameters
    ----------
    image : path or array of shape (height, width) or (height, width, bands)
        A tiled file, or a Dask or Zarr array, is read a block at a time.
    scribbles : path or array of the same height and width
        Positive whole numbers, with 0 for unlabelled; or strokes in RGBA, or in RGB on black,
        whose colours become the labels 1, 2, ... in the order of their codes ``#rrggbb``.
    n_jobs : int, optional
        Threads; all cores by default. The result does not depend on it.

    Returns
    -------
    array of shape (height, width)
        Scribbled pixels keep their labels, and transparent ones are 0. For a Dask or Zarr image
        the classes are learnt at once, and the result is a lazy Dask array.

    Examples
    --------
    >>> image = np.random.default_rng(0).random((96, 192))
    >>> image[:, 96:] = image[:, 96:97]  # stripes on the right
    >>> scribbles = np.zeros(image.shape, np.uint8)
    >>> scribbles[20:76, 40], scribbles[20:76, 150] = 3, 7
    >>> segment(image, scribbles)[48, ::27].tolist()
    [3, 3, 3, 3, 7, 7, 7, 7]
    """
    scene, workers = Scene.of(image, keep=False).keeping_if_small(), Workers(n_jobs)
    model, [marks] = learn([scene], [scribbles], workers)
    return model.label(scene, workers, marks=marks)


class Drawing(NamedTuple):
    """An image that has labels."""

    scene: Scene
    marks: Marks


def learn(
    images: Sequence[Any], labels: Sequence[Any], workers: Workers
) -> tuple[SegmenterModel, list[Marks]]:
    """A model, and each image's marks.

    Images are paths, arrays or scenes. Their labels are paths, arrays, or None.
    """
    classes, drawings = read_marks(images, labels, workers)
    scenes, marks = zip(*filter(None, drawings), strict=True)
    model = train_segmenter(scenes, marks, classes, workers)
    return model, [own.marks if own else {} for own in drawings]


def read_marks(
    images: Sequence[Any], labels: Sequence[Any], workers: Workers
) -> tuple[Classes, list[Drawing | None]]:
    """The classes of all the labels, and marks in their numbers. Unlabelled images are let go."""
    if len(images) != len(labels):
        raise InputError(f"{len(labels)} label images for {len(images)} images")

    def read(index: int) -> tuple[Scene, Scribbles] | None:
        if labels[index] is None:
            return None
        scene = scene_of(images[index], index)
        scribbles = read_scribbles(labels[index], scene.raster, blank_ok=len(images) > 1)
        return (scene, scribbles) if scribbles.marks else None

    found = spread(read, range(len(images)), workers.threads)
    if not any(found):
        raise InputError("nothing is labelled: no image has scribbles that are not blank")
    classes = _united([own[1] for own in found if own])
    return classes, [
        Drawing(own[0], _renumbered(own[1], classes.names)) if own else None for own in found
    ]


def scene_of(image: Any, index: int) -> Scene:
    """For the image at this place in a list."""
    if isinstance(image, Scene):
        return image
    return Scene.of(Raster.of(image, f"image {index}"), keep=False)


def _united(drawn: list[Scribbles]) -> Classes:
    strokes = [own.names[0].startswith("#") for own in drawn]
    if len(set(strokes)) > 1:
        coloured, numbered = (drawn[strokes.index(kind)].source for kind in (True, False))
        raise InputError(f"{coloured} holds coloured strokes, but {numbered} holds label numbers")
    if strokes[0]:
        names = sorted({name for own in drawn for name in own.names})
        labels = np.arange(1, len(names) + 1).astype(np.uint8)
    else:
        labels = np.unique(np.concatenate([own.values for own in drawn]))
        names = [str(int(label)) for label in labels]
    if len(names) > MAX_CLASSES:
        raise InputError(f"the scribbles have {len(names)} classes in all; at most {MAX_CLASSES}")
    colours: dict[str, np.ndarray] = {}
    for own in drawn:
        if own.colours is not None:
            colours.update(zip(own.names, own.colours, strict=True))
    palette = np.array([colours[name] for name in names]) if len(colours) == len(names) else None
    return Classes(labels, tuple(names), palette)


def _renumbered(scribbles: Scribbles, names: tuple[str, ...]) -> Marks:
    if len(scribbles.names) == len(names):
        return scribbles.marks
    numbers = np.array([0, *(names.index(name) + 1 for name in scribbles.names)], np.uint8)
    return {block: numbers.take(own) for block, own in scribbles.marks.items()}
