"""A Dask cluster as a pool of workers, over a file system that all of them share."""

import os
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from importlib.util import find_spec
from time import perf_counter, sleep
from typing import Any

from weathersyn._utils.extras import require
from weathersyn._utils.logs import note
from weathersyn._utils.parallel import Item, Result
from weathersyn.errors import WeathersynError

_BATCH_SECONDS = 0.4
"""Long beside the scheduler's cost for a task, and short enough that a dead worker loses little."""
_BATCHES_AHEAD = 4
_CONNECT_SECONDS = 15
_NOT_INSTALLED = "weathersyn must be installed for the Dask scheduler and for every worker"


@dataclass
class Cluster:
    client: Any
    shared: list[str]
    """Paths that every worker must see. On a node without them, images would pass for unreadable."""
    progress: bool = False

    @property
    def size(self) -> int:
        return max(self._threads(), 1)

    def _threads(self) -> int:
        return int(sum(self.client.nthreads().values()))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]:
        """Only a few batches for each thread are out at a time, so the scheduler's memory stays flat."""
        from distributed import KilledWorker

        pending: deque[Any] = deque()
        start, batch, threads, counted = 0, 1, self._wait_for_a_worker(), perf_counter()
        try:
            while start < len(items) or pending:
                while start < len(items) and len(pending) < _BATCHES_AHEAD * threads:
                    # Smaller towards the end, or one worker would finish alone.
                    end = start + max(min(batch, (len(items) - start) // (2 * threads)), 1)
                    work = _Batch(function, items[start:end], self.shared)
                    pending.append(self.client.submit(_run, work, pure=False, priority=-start))
                    start = end
                results, seconds = pending.popleft().result()
                batch = min(2 * batch, int(_BATCH_SECONDS * len(results) / max(seconds, 1e-6)) + 1)
                if perf_counter() - counted > 2:  # workers come and go
                    threads, counted = self.size, perf_counter()
                yield from results
        except KilledWorker:
            raise WeathersynError(
                "the same images killed several workers in turn, perhaps for lack of memory"
            ) from None
        except CancelledError:
            raise WeathersynError("the connection to the Dask scheduler was lost") from None

    def _wait_for_a_worker(self) -> int:
        if self.progress and not self._threads():
            note("Waiting for the cluster's first worker.", show=True)
        while not (threads := self._threads()):
            sleep(0.2)
        return threads


class _Batch:
    """An object of its own, since Dask searches lists and tuples for tasks."""

    def __init__(self, function: Callable[[Any], Any], items: Sequence[Any], shared: list[str]) -> None:
        self.function, self.items, self.shared = function, items, shared


def _run(batch: _Batch) -> tuple[list[Any], float]:
    start = perf_counter()
    for path in batch.shared:
        if not os.path.exists(path):
            raise WeathersynError(
                f"the worker on {socket.gethostname()} cannot see {path}; it must be on a shared disk"
            )
    return list(map(batch.function, batch.items)), perf_counter() - start


@contextmanager
def connected(address: str, shared: list[str], progress: bool) -> Iterator[Cluster]:
    require("distributed", extra="cluster")
    from distributed import Client

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise WeathersynError(f"`scheduler` {address}: no Dask scheduler answers there ({error})") from None
    try:
        # A lambda travels as its code, where a function of ours would have to be imported there.
        has_us = lambda: find_spec("weathersyn") is not None  # noqa: E731
        if not (client.run_on_scheduler(has_us) and all(client.run(has_us).values())):
            raise WeathersynError(f"`scheduler` {address}: {_NOT_INSTALLED}")
        yield Cluster(client, shared, progress)
    finally:
        with suppress(OSError):
            client.close(timeout=1)
