"""Outputs that appear whole or not at all, and never in place of an input."""

import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ..errors import InputError


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[Path]:
    """An empty file with the same suffix, which takes the place of `path` if the block succeeds.

    A link is written through, and an existing file keeps its permissions.
    """
    with _draft(path) as (draft, target):
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())  # or a power cut could keep the new name without the data
        draft.replace(target)


@contextmanager
def locked(path: str | os.PathLike[str]) -> Iterator[None]:
    """Waits until no other process or thread is changing this file, and keeps them waiting.

    Read, change and save a model inside the block. The lock is a hidden file beside it, and ends
    with its process.
    """
    from filelock import FileLock

    target = Path(os.path.realpath(path))
    check_output(path)
    lock = FileLock(target.with_name(f".{target.name[:50]}.lock"), mode=0o666)
    try:
        lock.acquire()
    except OSError as error:
        raise InputError(f"{path}: cannot be locked: {error.strerror or error}") from error
    try:
        yield
    finally:
        with suppress(OSError):  # whoever waits sees that the file is gone, and makes another
            Path(lock.lock_file).unlink()
        lock.release()


def check_output(
    path: str | os.PathLike[str], inputs: Iterable[str | os.PathLike[str]] = ()
) -> None:
    """Refuse an output that cannot be written, or that is one of the inputs under any name."""
    with _draft(path) as (_, target):
        for source in inputs if target.exists() else ():
            if os.path.exists(source) and target.samefile(source):  # noqa: PTH110 (never raises)
                raise InputError(f"{path}: the output would replace the input {source}")


@contextmanager
def _draft(path: str | os.PathLike[str]) -> Iterator[tuple[Path, Path]]:
    """A new hidden file that is gone afterwards, and the real target beside it."""
    target = Path(os.path.realpath(path))
    draft = target.parent / f".spechist-{os.urandom(6).hex()}{Path(path).suffix}"
    try:
        _check_replaceable(Path(path))
        draft.touch(exist_ok=False)
        try:
            if target.exists():
                shutil.copymode(target, draft)
            yield draft, target
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error


def _check_replaceable(path: Path) -> None:
    """Renaming would succeed over a device or a read-only file, where writing would not."""
    if not path.exists():
        return
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise InputError(f"{path}: cannot be written: it is {kind}")
    if not os.access(path, os.W_OK):
        raise InputError(f"{path}: cannot be written: it is read-only")
