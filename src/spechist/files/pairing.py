"""Finds each image's mask or scribbles by its file's name."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from ..errors import InputError
from .datasets import find_images
from .decoding import FilePath
from .folders import IMAGE_NAME, some
from .reading import Slice, slices, stem

_WORDS = "masks?|scribbles?|strokes?|labels?|annotations?|seg(mentation)?|gt|ground[-_ ]?truth|roi"
_AFFIX = re.compile(rf"[-_. ]+({_WORDS})$|^({_WORDS})[-_. ]+")


def is_annotation(path: FilePath) -> bool:
    """Whether a file is named like ``part_mask.png``, and so is no image to learn from."""
    return bool(_AFFIX.search(_key(path)))


def images_beside(source: Path, *others: Path | None) -> list[str]:
    """`find_images`, less what a folder holds besides.

    That is each of ``others`` that lies in it, and any ``a_mask.png`` where there is an ``a``.
    """
    files = _outside(source, others)
    if not source.is_dir():
        return files
    keys = set(map(_key, files))
    files = [f for f in files if not is_annotation(f) or keys.isdisjoint({*_names(f)} - {_key(f)})]
    if not files:
        raise InputError(f"{source}: no images in this folder, but for labels and outputs")
    return files


def pair(
    images: Sequence[FilePath], source: FilePath, *others: Path | None
) -> list[FilePath | None]:
    """For each image, its file under the folder ``source``, or None if it has none.

    ``a.jpg`` pairs with ``a.png``, ``a_mask.png``, ``a.jpg.png`` and the like. Among equal names,
    the folders above them decide. A stack pairs slice by slice with a stack, or with files named
    by each slice's `stem`. If ``source`` is a file, a lone image takes it under any name.

    A file that fits no image, or several equally well, is an error: the user's work would be lost.
    Files under ``others``, such as earlier results, are passed over.
    """
    files = _outside(Path(source), others)
    own = {os.path.realpath(image) for image in images}
    named: dict[str, dict[str, list[int]]] = defaultdict(lambda: defaultdict(list))
    for index, image in enumerate(images):
        for name in {_key(image), _key(os.fspath(image))}:
            named[name][os.fspath(image)].append(index)
    lone = files == [str(Path(source))] and len({os.fspath(image) for image in images}) == 1
    if lone and named.keys().isdisjoint(_names(files[0])):
        return _slice_by_slice(images, files[0])
    paired: list[FilePath | None] = [None] * len(images)
    strays = []
    for file in (file for file in files if os.path.realpath(file) not in own):
        fitting = next((named[name] for name in _names(file) if name in named), None)
        if fitting is None:
            strays.append(file)
            continue
        indices = fitting[_nearest(file, list(fitting))]
        for index, part in zip(
            indices, _slice_by_slice([images[i] for i in indices], file), strict=True
        ):
            if paired[index] is not None:
                raise InputError(f"{images[index]}: both {paired[index]} and {file} fit; keep one")
            paired[index] = part
    if strays:
        raise InputError(f"{source}: no image has the name of {some(strays)}")
    return paired


def _outside(source: Path, others: Sequence[Path | None]) -> list[str]:
    files, root = find_images(source), source.resolve()
    for other in (own.resolve() for own in others if own and root in own.resolve().parents):
        files = [file for file in files if not Path(file).resolve().is_relative_to(other)]
    return files


def _key(path: FilePath) -> str:
    return unicodedata.normalize("NFC", stem(path)).casefold()


def _names(file: str) -> list[str]:
    """The names that its image may have, the likeliest first."""
    names = [_key(file), _AFFIX.sub("", _key(file), count=1)]
    return names + [_key(name) for name in names if IMAGE_NAME.search(name)]


def _nearest(file: str, images: list[str]) -> str:
    """The image that shares most folder names with the file."""
    folders = set(Path(file).absolute().parent.parts)
    shared = [len(folders & set(Path(image).absolute().parent.parts)) for image in images]
    best = [image for image, count in zip(images, shared, strict=True) if count == max(shared)]
    if len(best) > 1:
        raise InputError(f"{file}: fits {some(best)} alike; keep it in a folder named like its own")
    return best[0]


def _slice_by_slice(images: Sequence[FilePath], file: str) -> list[FilePath | None]:
    parts, first = slices(file), images[0]
    if len(parts) == 1 and len(images) == 1:
        return [file]
    count = len(first.stack) if isinstance(first, Slice) else 1
    if len(parts) != count:
        advice = f"; name one slice's file like {stem(first)}" if count > 1 else ""
        raise InputError(
            f"{file}: {len(parts):,} slices for the {count:,} of {os.fspath(first)}{advice}"
        )
    return [parts[image.index if isinstance(image, Slice) else 0] for image in images]
