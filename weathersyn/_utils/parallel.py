"""Running one function over many items on every core, with a progress bar and an allocator that suits frames."""

import ctypes
import os
import platform
import signal
import sys
import warnings
from collections.abc import Callable, Generator, Sequence
from concurrent.futures import BrokenExecutor
from functools import cache, partial
from threading import Thread
from time import sleep
from typing import Never, Protocol, TypeVar

import joblib
from tqdm import tqdm

from weathersyn.errors import WeathersynError

Item = TypeVar("Item")
Result = TypeVar("Result")
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3


class Pool(Protocol):
    """Workers that are not this machine's cores."""

    @property
    def size(self) -> int: ...

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result, None, None]: ...


Workers = int | Pool | None


def worker_count(workers: Workers) -> int:
    if workers is None or isinstance(workers, int):
        return workers or int(joblib.cpu_count())
    return workers.size


def map_in_order(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: Workers = None,
    processes: bool = False,
    progress: str | None = None,
) -> Generator[Result, None, None]:
    """Yield `function(item)` for each item. `progress` labels a bar on standard error.

    Threads are the default, since codecs and compiled kernels release the GIL and threads start at no cost.
    """
    if isinstance(workers, int) and workers < 1:
        raise WeathersynError(f"workers: expected 1 or more, got {workers}")
    if workers is None or isinstance(workers, int):
        pool = joblib.Parallel(workers or -1, "loky" if processes else "threading", return_as="generator")
        function = partial(_in_worker, os.getpid(), function) if processes else function
        results = pool(joblib.delayed(function)(item) for item in items)
    else:
        results = workers.map(function, items)
    with progress_bar(progress, len(items)) as bar:
        try:
            for result in results:
                yield result
                bar.update()
        except BrokenExecutor:
            raise WeathersynError("a worker process died, perhaps for lack of memory") from None
        finally:
            with warnings.catch_warnings(action="ignore", category=UserWarning):  # that work was cut short
                results.close()


def _in_worker(parent: int, function: Callable[[Item], Result], item: Item) -> Result:
    if os.getpid() != parent:  # a pool of one works in the parent itself
        _follow(parent)
    return function(item)


@cache
def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and end with it: after a kill -9, a worker would linger for minutes."""

    def watch() -> None:
        while os.getppid() == parent:
            sleep(0.2)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.getppid() == parent:  # on Windows, a launcher may stand between them
        Thread(target=watch, daemon=True).start()


@cache
def keep_freed_frames() -> None:
    """glibc hands each freed frame back to the system, and then faults it in again.

    That is a sixth of a build's time, and half of it in Dask's workers, which are started to return memory at once.
    """
    if platform.libc_ver()[0] == "glibc":
        for option, size in (_M_TRIM_THRESHOLD, 64 << 20), (_M_MMAP_THRESHOLD, 32 << 20):
            ctypes.CDLL(None).mallopt(option, size)


def progress_bar(label: str | None, total: int, unit: str = "images") -> "tqdm[Never]":
    """On standard error, if there is a label. Into a log file it is drawn only once a minute."""
    seconds = 0.2 if sys.stderr.isatty() else 60
    return tqdm(
        desc=label, total=total, unit=f" {unit}", leave=False, disable=not label, mininterval=seconds, maxinterval=60
    )
