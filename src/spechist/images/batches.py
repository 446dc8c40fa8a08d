"""Streams a collection through a function, a few images at a time, on threads or a cluster."""

import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..errors import InputError
from ..files.reading import read_masked
from .collection import Collection, Picture
from .domain import Domain
from .pixels import Batch, convert, gather
from .threads import spread, thread_count

type Rows = Sequence[Any] | np.ndarray
#: Takes pictures of one shape and type, and a number of threads; gives one result a picture.
type Task = Callable[[list[Picture], int], Rows]

#: Enough to outweigh Python's share, and few enough that responses stay in the last cache.
BATCH_PIXELS = 1 << 19
#: Images from this size on are taken one at a time by all threads, which bounds the memory.
LARGE_PIXELS = 1 << 23
#: The most images in one thread's turn, and in one job for a cluster.
CHUNK, REMOTE_CHUNK = 64, 256
#: Jobs that a cluster is given at least, if there are that many images.
REMOTE_JOBS = 32


@dataclass(frozen=True)
class Workers:
    """Who does the work, and who hears of it."""

    n_jobs: int | None = None
    progress: Callable[[int], None] | None = None  # told how many more images are done
    #: Told each bad image's index, in order and on the calling thread. Without it, they raise.
    on_error: Callable[[int, InputError], None] | None = None
    executor: Executor | None = None  # other processes, in place of this one's threads

    @property
    def threads(self) -> int:
        return thread_count(self.n_jobs)


def map_batches(
    function: Callable[[Batch, int], Rows], images: Collection, domain: Domain, workers: Workers
) -> list[Any]:
    """Each image's result, in order, from ``function(batch, threads)``: one result an image.

    An image that is unreadable, or not of the domain, has None once `workers.on_error` has heard.
    """
    return map_pictures(partial(_on_batch, function, domain), images, workers)


def map_pictures(task: Task, images: Collection, workers: Workers) -> list[Any]:
    """`map_batches` for pictures as they are stored."""
    results: list[Any] = [None] * len(images)
    run = _run_here if workers.executor is None else _run_remotely
    for chunk, outcomes in run(task, images, workers):
        for index, outcome in zip(chunk, outcomes, strict=True):
            results[index] = outcome
    if workers.on_error:
        for index, outcome in enumerate(results):
            if isinstance(outcome, InputError):
                results[index] = None
                workers.on_error(index, outcome)
    return results


def _on_batch(
    function: Callable[[Batch, int], Rows], domain: Domain, pictures: list[Picture], threads: int
) -> Rows:
    stored = gather(pictures)
    domain.check(stored)
    return function(convert(stored, domain.bands), threads)


def _run_here(task: Task, images: Collection, workers: Workers) -> Iterator[Any]:
    threads = workers.threads
    chunks = list(_shrinking_chunks(images, threads))
    stream = _Stream(task, images, bool(workers.on_error), workers.progress, threads)
    leftover = len(chunks) % threads  # too few for a thread each, so they share all of them
    shares = [1] * (len(chunks) - leftover) + [threads // max(1, leftover)] * leftover
    turns = list(zip(chunks, shares, strict=True))
    return zip(chunks, spread(lambda turn: stream.run(*turn), turns, threads), strict=True)


def _shrinking_chunks(images: Collection, threads: int) -> Iterator[Sequence[int]]:
    """Rounds of equal turns, each half of what is left, so that the threads finish together.

    The last round takes all that is left, as soon as half would not fill a batch.
    """
    order, start = images.reading_order(), 0
    while left := len(order) - start:
        first = images.sources[order[start]]
        least = BATCH_PIXELS // max(1, first.size) if isinstance(first, np.ndarray) else 4
        share = -(-left // threads) if left > 4 * threads else max(1, left // threads)
        size = min(CHUNK, share if threads == 1 or share // 2 <= least else share // 2)
        stop = min(start + threads * size, len(order))
        yield from (order[at : min(at + size, stop)] for at in range(start, stop, size))
        start = stop


def _run_remotely(task: Task, images: Collection, workers: Workers) -> Iterator[Any]:
    assert workers.executor is not None
    order = images.reading_order()
    size = min(REMOTE_CHUNK, max(1, len(order) // REMOTE_JOBS))
    chunks = [order[start : start + size] for start in range(0, len(order), size)]
    job = partial(_remote_job, task, bool(workers.on_error))
    parts = workers.executor.map(job, (images.subset(chunk).absolute() for chunk in chunks))
    for chunk, outcomes in zip(chunks, parts, strict=True):
        if workers.progress:
            workers.progress(len(chunk))
        yield chunk, outcomes


def _remote_job(task: Task, tolerant: bool, images: Collection) -> list[Any]:
    return _Stream(task, images, tolerant, None, 1).run(range(len(images)), 1)


class _Stream:
    """One pass over a collection. If it is tolerant, a bad image's outcome is its error."""

    def __init__(
        self,
        task: Task,
        images: Collection,
        tolerant: bool,
        progress: Callable[[int], None] | None,
        all_threads: int,
    ) -> None:
        self.task, self.images, self.tolerant = task, images, tolerant
        self.progress, self.all_threads = progress, all_threads
        self.read_tiled, self.one_large = _LastFile(), threading.Lock()

    def run(self, chunk: Sequence[int], threads: int) -> list[Any]:
        outcomes: dict[int, Any] = {}
        for alike in self._groups(chunk, outcomes):
            outcomes.update(zip(alike, self._apply(list(alike.values()), threads), strict=True))
            self._advance(len(alike))
            alike.clear()  # before the next picture is read
        return [outcomes[index] for index in chunk]

    def _groups(self, chunk: Sequence[int], failed: dict[int, Any]) -> Iterator[dict[int, Picture]]:
        """Pictures of one shape and type, by index, whenever enough pixels are waiting."""
        waiting: dict[Any, dict[int, Picture]] = {}
        held = 0
        for done, index in enumerate(chunk, 1):
            try:
                held += _add(waiting, index, self.images.picture(index, self.read_tiled))
            except InputError as error:
                failed[index] = self._tolerate(error)
                self._advance(1)
            few_left = 2 * (len(chunk) - done) <= sum(map(len, waiting.values()))
            if held >= BATCH_PIXELS * (1 + few_left):  # a short last batch would cost a whole call
                yield from waiting.values()
                waiting, held = {}, 0
        yield from waiting.values()

    def _apply(self, pictures: list[Picture], threads: int) -> Rows:
        height, width, _ = pictures[0].pixels.shape
        large = height * width >= LARGE_PIXELS
        try:
            with self.one_large if large else nullcontext():
                return self.task(pictures, self.all_threads if large else threads)
        except InputError as error:
            refusal = self._tolerate(error)
        if len(pictures) == 1:
            return [refusal]
        return [self._apply([picture], threads)[0] for picture in pictures]

    def _tolerate(self, error: InputError) -> InputError:
        if not self.tolerant:
            raise error
        return InputError(*error.args)  # without the traceback, whose frames hold the pixels

    def _advance(self, count: int) -> None:
        if self.progress:
            self.progress(count)


def _add(waiting: dict[Any, dict[int, Picture]], index: int, picture: Picture) -> int:
    shape = picture.pixels.shape
    waiting.setdefault((shape, picture.pixels.dtype), {})[index] = picture
    return shape[0] * shape[1]


class _LastFile(threading.local):
    """Reads files, and keeps each thread's last one for the next tile."""

    path: Any = None
    content: Any = None

    def __call__(self, path: Any) -> tuple[np.ndarray, np.ndarray | None]:
        if path != self.path:
            self.path = self.content = None
            try:
                self.content = read_masked(path)
            except InputError as error:
                self.content = str(error)
            self.path = path
        if isinstance(self.content, str):
            raise InputError(self.content)
        return self.content
