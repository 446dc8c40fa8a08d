"""Other machines' processes as an executor, through Dask."""

import hashlib
import operator
import pickle
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor
from contextlib import contextmanager, suppress
from typing import Any

from ..errors import InputError

#: How long the scheduler may take to answer, and then its first worker to join.
TIMEOUT_SECONDS = 30.0
POLL_SECONDS = 0.5


@contextmanager
def connect(address: str) -> Iterator[Executor]:
    """The Dask cluster at this address, for `Workers.executor`. It offers ``map`` alone.

    Its workers need spechist, and the images under the same paths. Work on a lost worker is
    repeated on another.
    """
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError("a cluster needs Dask: install spechist[cluster]") from error
    try:
        client = Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"{address}: no Dask scheduler answers there ({error})") from error
    try:
        _await_worker(client, address)
        yield _Cluster(client, address)
    finally:
        # Closing a client that has lost its scheduler can race inside Dask, and hide our error.
        with suppress(TimeoutError, RuntimeError):
            client.close()


def _await_worker(client: Any, address: str) -> None:
    try:
        client.wait_for_workers(1, TIMEOUT_SECONDS)
    except TimeoutError as error:
        raise InputError(f"{address}: the cluster has no workers") from error


class _Cluster(Executor):
    """Unlike Dask's own executor, it sends a model once, and ends when the scheduler is lost."""

    def __init__(self, client: Any, address: str) -> None:
        self.client, self.address = client, address
        self.digest = b""
        self.function: Any = None

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any) -> Iterator[Any]:
        from distributed import KilledWorker
        from distributed.comm import CommClosedError

        try:
            calls = self._start(fn, zip(*iterables, strict=True))
            while calls:  # the cluster forgets a call that is no longer held here
                yield self._result(calls.popleft())
        except Exception as error:
            lost = isinstance(error, KilledWorker | CancelledError | CommClosedError)
            if lost or self.client.status != "running":
                raise InputError(
                    f"{self.address}: the cluster lost its scheduler, or too many workers"
                ) from error
            raise

    def _start(self, function: Callable[..., Any], jobs: Iterable[tuple[Any, ...]]) -> deque[Any]:
        import cloudpickle

        payload = cloudpickle.dumps(function)
        digest = hashlib.sha256(payload).digest()
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            if digest != self.digest:
                # As a task, which the scheduler can repeat: scattered data dies with its worker.
                self.function = self.client.submit(pickle.loads, payload, pure=False)
                self.digest = digest
            return deque(
                self.client.submit(operator.call, self.function, *job, pure=False) for job in jobs
            )

    def _result(self, call: Any) -> Any:
        """A call made while the connection drops would be pending for ever."""
        while not call.done():
            if self.client.status != "running":
                raise CancelledError
            with suppress(TimeoutError):
                call.exception(POLL_SECONDS)
        return call.result()
