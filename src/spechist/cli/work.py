"""The library's workers, as the options ask for them, with a progress bar."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import TYPE_CHECKING

from . import terminal

if TYPE_CHECKING:
    from ..images import Workers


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
