"""Spreads calls that release the GIL over a few long-lived threads."""

from __future__ import annotations

import numbers
import os
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from importlib import import_module
from typing import Any, TypeVar

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
_holds: list[bool] = []
_limits: dict[bool, Any] = {}
_holding = threading.Lock()


def thread_count(n_jobs: int | None) -> int:
    """``None`` and -1 are all the cores that the process may use, -2 all but one, and so on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    if n_jobs is None:
        return cores or 1
    if not isinstance(n_jobs, numbers.Integral) or n_jobs == 0:
        raise InputError(f"n_jobs is None or a whole number other than 0, not {n_jobs!r}")
    return int(n_jobs) if n_jobs > 0 else max(1, (cores or 1) + 1 + n_jobs)


def spread(function: Callable[[Item], Result], items: Sequence[Item], threads: int) -> list[Result]:
    """``[function(item) for item in items]``, on this thread and up to ``threads - 1`` others.

    The first error, or Ctrl-C, drops the items that have not started.
    """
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
        if scipy not in _limits:
            _limits[scipy] = _libraries(scipy).limit(limits=1, user_api="blas")
        _holds.append(scipy)
    try:
        yield
    finally:
        with _holding:
            _holds.pop()
            while _limits and not _holds:
                _limits.popitem()[1].restore_original_limits()


@cache
def _libraries(scipy: bool) -> Any:
    """The controller finds only libraries that are loaded."""
    import_module("scipy.linalg" if scipy else "numpy")
    return import_module("threadpoolctl").ThreadpoolController()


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
