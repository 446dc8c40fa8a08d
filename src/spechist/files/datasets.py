"""Labelled images as users keep them: a folder per class, or a CSV list."""

import logging
import os
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from . import spreadsheets
from .decoding import FilePath
from .folders import images_under, lineage, list_folder, some
from .reading import Slice, expand, is_zarr_folder

LOG = logging.getLogger("spechist")
#: The names of a root's folders that are sides of a split, such as ``Training`` or ``seg_test``.
TRAINING, TESTING, VALIDATION = (
    re.compile(rf"(.*[-_ ])?({word})([-_ ]?(set|data|images))?", re.I)
    for word in ("train(ing)?", "test(ing)?", "val(id(ation)?)?")
)


class Example(NamedTuple):
    path: FilePath
    name: str  # the path from the data set's root
    label: str
    group: str = ""  # images of one group show the same physical sample


def read_examples(source: Path, label: str | None = None) -> list[Example]:
    """The images of a folder per class, of one class's folder, or of a CSV list.

    Of a root that holds ``train/`` and ``test/``, these are the training images. Given a
    ``label``, all that `find_images` finds is of that class. A stack's slices are one group.

    Examples
    --------
    >>> from spechist import photographs
    >>> read_examples(photographs.folder())[0][1:3]
    ('brick/brick.png', 'brick')
    """
    if label is None:
        examples = _from_folder(source) if source.is_dir() else _from_list(source)
    elif label.strip():
        root = source.absolute().parent
        found = find_images(source)
        examples = [Example(path, _name(Path(path).absolute(), root), label) for path in found]
    else:
        raise InputError("a label cannot be empty")
    # macOS decomposes the accents of file names, and keyboards do not.
    examples = [one._replace(label=unicodedata.normalize("NFC", one.label)) for one in examples]
    return [_part(one, image) for one in examples for image in expand([one.path])]


def _part(example: Example, image: FilePath) -> Example:
    if not isinstance(image, Slice):
        return example
    name = str(replace(image, path=example.name))
    return Example(image, name, example.label, example.group or example.name)


def held_out_folder(source: Path) -> Path | None:
    """The labelled ``test/``, or else ``val/``, that stands beside a root's ``train/``."""
    folders = _subfolders(source) if source.is_dir() else []
    if not _named(TRAINING, folders):
        return None
    sides = _named(TESTING, folders) + _named(VALIDATION, folders)
    return next((side for side in sides if _subfolders(side)), None)


def find_images(source: Path) -> list[str]:
    """The image itself, the images at any depth under a folder, or those of a CSV list."""
    if source.is_dir() and not is_zarr_folder(source):
        if found := list(images_under(str(source))):
            return found
        raise InputError(f"{source}: no images in this folder")
    if source.suffix.lower() in spreadsheets.SUFFIXES:
        entries = spreadsheets.read_list(source, labelled=False)
        return [str(source.parent / entry.path) for entry in entries]
    return [str(source)]


def _from_list(source: Path) -> list[Example]:
    if not source.exists():
        raise InputError(f"{source}: no such folder or file")
    if source.suffix.lower() not in (*spreadsheets.SUFFIXES, ".txt"):
        raise InputError(f"{source}: expected a folder per class, or a .csv file of path,label")
    root = source.parent.absolute()
    return [
        Example(str(source.parent / path), _name(root / path, root), label, group)
        for path, label, group in spreadsheets.read_list(source, labelled=True)
    ]


def _from_folder(root: Path) -> list[Example]:
    if training := _training_side(root):
        LOG.info("%s: its training images are those in %s/", root, training.name)
        root = training
    loose, folders = list_folder(str(root))
    above = lineage(root)
    folders = [folder for folder in folders if os.path.realpath(folder) not in above]
    barred = frozenset(above.union(map(os.path.realpath, folders)))
    classes = {Path(folder).name: list(images_under(folder, barred)) for folder in folders}
    if not any(classes.values()):
        if not loose:
            raise InputError(f"{root}: no images in this folder")
        classes, loose = {Path(os.path.normpath(root.absolute())).name: loose}, []
    _check_classes(root, classes, loose)
    prefix = len(os.path.join(root, ""))  # noqa: PTH118
    return [
        Example(path, path[prefix:].replace(os.sep, "/"), label)
        for label, paths in classes.items()
        for path in paths
    ]


def _check_classes(root: Path, classes: dict[str, list[str]], loose: list[str]) -> None:
    outside = some(Path(path).name for path in loose)
    if len(loose) >= sum(map(len, classes.values())):
        raise InputError(f"{root}: most images are in no class's folder; move them: {outside}")
    if loose:
        LOG.warning("%s: left out, as in no class's folder: %s", root, outside)
    filled = [root / label for label, paths in classes.items() if paths]
    if len(filled) == 1 and filled[0].is_dir() and len(_subfolders(filled[0])) > 1:
        LOG.warning("%s: taken for one class; name it directly if its folders are classes", *filled)
    if empty := [label for label, paths in classes.items() if not paths]:
        LOG.warning("%s: left out, as without images: %s", root, some(empty))


def _training_side(root: Path) -> Path | None:
    """A class may be called "train", so a split needs another side, or no other class."""
    folders = _subfolders(root)
    training = _named(TRAINING, folders)
    if not training:
        return None
    if not _named(TESTING, folders) + _named(VALIDATION, folders):
        return training[0] if len(folders) == 1 and _subfolders(training[0]) else None
    if len(training) > 1:
        raise InputError(f"{root}: several training folders; name one of them: {some(training)}")
    if not _subfolders(training[0]):
        raise InputError(
            f"{training[0]}: no folder per class; name it directly to take it for a single class"
        )
    return training[0]


def _subfolders(folder: Path) -> list[Path]:
    return list(map(Path, list_folder(str(folder), only_folders=True).folders))


def _named(side: re.Pattern[str], folders: Sequence[Path]) -> list[Path]:
    return [folder for folder in folders if side.fullmatch(folder.name)]


def _name(path: Path, root: Path) -> str:
    """A model's names must not give away where its images were kept."""
    inside = path.is_relative_to(root)
    return path.relative_to(root).as_posix() if inside else f"{path.parent.name}/{path.name}"
