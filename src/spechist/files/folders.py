"""Finds the images under a folder, among the litter that systems and people leave there."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError
from .reading import open_container, read_image, slices

LOG = logging.getLogger("spechist")

#: Taken for images, so that one that cannot be read is an error.
IMAGE_NAME = re.compile(
    r"\.(png|jpe?g|jfif|tiff?|bmp|gif|webp|p[bgpnf]m|exr|hdr|jp2|jxl|tga|fits|hei[cf]|avif"
    r"|btf|svs|ndpi|scn|qptiff|lsm|zarr)$",
    re.I,
)
#: Files that are passed over without a word.
LITTER = re.compile(
    r"^(\.|~\$|(README|LICEN[CS]E|Icon\r)$)"
    r"|(\.(txt|md|rst|pdf|html?|[ct]sv|json|xml|xmp|ya?ml|ini|db|log|py|spechist)|~)$",
    re.I,
)
#: Folders that systems and tools make. Any other may be a class, such as ``.22 LR`` or ``.NET``.
TOOL_FOLDER = re.compile(
    r"__MACOSX|@eaDir|[@#][Rr]ecycle|\$RECYCLE\.BIN|System Volume Information|__pycache__"
    r"|lost\+found|\.(git|hg|svn|dvc|venv|idea|vscode|cache|\w+_cache|ipynb_checkpoints|comments"
    r"|thumbs|thumbnails|@__thumb|picasaoriginals|dtrash|Trash(es|-\d+)?|trash|snapshots?|sync"
    r"|stfolder|stversions|dropbox\.cache|tmp(\.drive\w+)?|AppleDouble|fseventsd|TemporaryItems"
    r"|Spotlight-V100|DocumentRevisions-V100)"
)


class Listing(NamedTuple):
    """What one folder holds, in natural order."""

    images: list[str]
    folders: list[str]


def list_folder(folder: str, *, only_folders: bool = False) -> Listing:
    """A folder's own images and subfolders. Links count as what they point to."""
    listing, strangers = Listing([], []), []
    try:
        with os.scandir(folder) as entries:
            kept = [entry for entry in entries if not _is_litter(entry)]
    except OSError as error:
        raise InputError(f"{folder}: {error.strerror}") from None
    for entry in sorted(kept, key=lambda entry: natural(entry.name)):
        if _is_folder(entry) and not entry.name.lower().endswith(".zarr"):
            listing.folders.append(entry.path)
        elif only_folders:
            continue
        elif IMAGE_NAME.search(entry.name) or _reads_as_image(entry.path):
            listing.images.append(entry.path)
        else:
            strangers.append(entry.name)
    if strangers:
        LOG.warning("%s: left out, as not images: %s", folder, some(strangers))
    return listing


def images_under(folder: str, barred: Iterable[str] = ()) -> Iterator[str]:
    """The images at any depth. No link leads back up, or into a ``barred`` (resolved) folder."""
    seen, barred, waiting = lineage(Path(folder).resolve().parent), frozenset(barred), [folder]
    while waiting:
        current = waiting.pop()
        real = os.path.realpath(current)
        if current is folder or not (real in seen or real in barred):
            seen.add(real)
            listing = list_folder(current)
            yield from listing.images
            waiting += reversed(listing.folders)


def lineage(folder: str | Path) -> set[str]:
    """A folder and all those above it, resolved."""
    real = Path(folder).resolve()
    return set(map(str, [real, *real.parents]))


def natural(name: str) -> tuple[list[str | int], str]:
    """The sort key under which ``2.png`` comes before ``10.png``."""
    parts = re.split(r"([0-9]{1,18})", name)
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], name


def some(names: Iterable[object], shown: int = 3) -> str:
    """The first few names, for a message of one line.

    Examples
    --------
    >>> some("abcde")
    'a, b, c and 2 more'
    """
    listed = list(map(str, names))
    more = f" and {len(listed) - shown:,} more" if len(listed) > shown else ""
    return ", ".join(listed[:shown]) + more


def _is_folder(entry: os.DirEntry[str]) -> bool:
    return Path(entry).is_dir() if entry.is_symlink() else entry.is_dir()


def _is_litter(entry: os.DirEntry[str]) -> bool:
    """Hidden files are, except for images whose names start with a number, such as ``.22``."""
    name = entry.name
    if _is_folder(entry):
        return bool(TOOL_FOLDER.fullmatch(name))
    return bool(LITTER.search(name)) and not (re.match(r"\.\d", name) and IMAGE_NAME.search(name))


def _reads_as_image(path: str) -> bool:
    try:
        if open_container(slices(path)[0]) is None:
            read_image(path)
    except InputError:
        return False
    return True
