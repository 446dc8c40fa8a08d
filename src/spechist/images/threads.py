"""Spreads calls that release the GIL over a few long-lived threads."""

import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any

from ..errors import InputError

_holds: list[bool] = []
_originals: dict[str, tuple[Any, int]] = {}  # by file: each held library, and its threads before


def fork_safe_lock() -> threading.Lock:
    """A lock that a fork waits for, so that no child inherits it held, or its work half done."""
    lock = threading.Lock()
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(
            before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release
        )
    return lock


_holding = fork_safe_lock()


def thread_count(n_jobs: int | None) -> int:
    """``None`` and -1 are all the cores that the process may use, -2 all but one, and so on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if n_jobs is None:
        return cores or 1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs)


def chunks(items: Any, size: int) -> list[Any]:
    """Slices of this size, and one of the rest."""
    return [items[start : start + size] for start in range(0, len(items), size)]


def spread[Item, Result](
    function: Callable[[Item], Result], items: Sequence[Item], threads: int
) -> list[Result]:
    """``[function(item) for item in items]``, on this thread and up to ``threads - 1`` others.

    The first error, or Ctrl-C, drops the items that have not started.
    """
    if threads < 2 or len(items) < 2:
        return [function(item) for item in items]
    results: list[Any] = [None] * len(items)
    waiting = deque(range(len(items)))

    def work() -> None:
        try:
            while (index := _take(waiting)) is not None:
                results[index] = function(items[index])
        finally:
            waiting.clear()

    others = [_pool().submit(work) for _ in range(min(threads, len(items)) - 1)]
    work()
    for other in others:
        if not other.cancel():  # a thread that never started is not waited for
            other.result()
    return results


@contextmanager
def serial_blas(*, scipy: bool = False) -> Iterator[None]:
    """Hold BLAS to one thread, which makes its rounding repeatable and leaves the cores to us.

    The limit is the whole process's, so overlapping holds share it until the last one ends.
    SciPy has a BLAS of its own, which is slow to import and so held only on request.
    """
    with _holding:
        for library in _libraries(scipy):
            if library.filepath not in _originals:
                _originals[library.filepath] = library, library.num_threads
                _set_threads(library, 1)
        _holds.append(scipy)
    try:
        yield
    finally:
        with _holding:
            _holds.pop()
            while _originals and not _holds:
                _set_threads(*_originals.popitem()[1])


def _set_threads(library: Any, count: int) -> None:
    """OpenBLAS would obey only this thread from now on, and another may end the last hold."""
    library.set_num_threads(count)
    import_module("threadpoolctl").OpenBLASController.clear_controlling_thread()


@cache
def _libraries(scipy: bool) -> list[Any]:
    """The controller finds only libraries that are loaded."""
    import_module("scipy.linalg" if scipy else "numpy")
    loaded = import_module("threadpoolctl").ThreadpoolController()
    return loaded.select(user_api="blas").lib_controllers


def _take(waiting: deque[int]) -> int | None:
    try:
        return waiting.popleft()
    except IndexError:
        return None


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(256, "spechist")  # threads start only as they are needed


if hasattr(os, "register_at_fork"):  # threads do not survive a fork
    os.register_at_fork(after_in_child=_pool.cache_clear)
