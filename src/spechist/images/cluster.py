"""Other machines' processes as an executor, through Dask."""

from __future__ import annotations

import hashlib
import operator
import pickle
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future
from contextlib import contextmanager
from typing import Any

from ..errors import InputError

#: How long the scheduler may take to answer, and then its first worker to join.
TIMEOUT_SECONDS = 30.0


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    """The Dask cluster at this address, for `Workers.executor`.

    Its workers need spechist, and the images under the same paths. Work on a lost worker is
    repeated on another.
    """
    try:
        from distributed import Client, KilledWorker
    except ImportError as error:
        raise InputError("a cluster needs Dask: install spechist[cluster]") from error
    try:
        client = Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
    try:
        _await_worker(client, address)
        yield _Cluster(client)
    except (KilledWorker, CancelledError) as error:
        raise InputError(
            f"{address}: the cluster lost its scheduler or too many workers"
        ) from error
    finally:
        client.close()


def _await_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise InputError(f"{address}: the cluster has no workers") from error


class _Cluster(Executor):
    """Sends a function, with the model that it holds, once for all the calls of it."""

    def __init__(self, client: Any) -> None:
        self.client, self.calls = client, client.get_executor(pure=False)
        self.function: Any = None
        self.digest = b""
        self.remote: Any = None

    def submit(self, fn: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if fn is not self.function:
                self._send(fn)
            return self.calls.submit(operator.call, self.remote, *args, **kwargs)

    def _send(self, function: Callable[..., Any]) -> None:
        """As a task, which the scheduler can repeat: scattered data dies with its worker."""
        import cloudpickle

        payload = cloudpickle.dumps(function)
        digest = hashlib.sha256(payload).digest()
        if digest != self.digest:
            self.remote = self.client.submit(pickle.loads, payload, pure=False)
        self.function, self.digest = function, digest
