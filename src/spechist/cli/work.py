"""The library's workers, as the options ask for them, with a progress bar."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError, cause
from . import terminal

if TYPE_CHECKING:
    from ..files.decoding import FilePath
    from ..images import Workers


class Failures(list[Exception]):
    """Files that could not be used. Each is reported at once, and the command goes on."""

    def report(self, error: Exception) -> None:
        self.append(error)
        terminal.error(cause(error))

    def tolerated_by(self, workers: Workers) -> Workers:
        """The same workers, who report a bad file here and pass over it."""
        return replace(workers, on_error=lambda _, error: self.report(error))


def images_in(sources: Iterable[Path], failures: Failures) -> list[FilePath]:
    """Every image, and every slice of a stack, that these files, folders and lists name."""
    from ..files.datasets import find_images
    from ..files.reading import expand

    images = []
    for source in sources:
        try:
            images += expand(find_images(source))
        except InputError as error:
            failures.report(error)
    return images


@contextmanager
def open_workers(jobs: int | None, scheduler: str | None = None) -> Iterator[Workers]:
    """This machine's threads, or a cluster for as long as the block lasts."""
    from ..images import Workers

    if scheduler is None:
        yield Workers(jobs)
        return
    from ..images.cluster import connect

    with connect(scheduler) as executor:
        yield Workers(jobs, executor=executor)


@contextmanager
def watched(workers: Workers, description: str, total: int | None) -> Iterator[Workers]:
    with terminal.progress(description, total) as advance:
        yield replace(workers, progress=advance)
