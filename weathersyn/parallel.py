"""Running one function over many items on every core."""

import sys
from collections.abc import Callable, Iterator, Sequence
from typing import Never, TypeVar

import joblib
from tqdm import tqdm

from weathersyn.errors import WeathersynError

Item = TypeVar("Item")
Result = TypeVar("Result")
_LARGEST_KEPT_BLOCK = 31 << 20


def map_in_order(
    function: Callable[[Item], Result],
    items: Sequence[Item],
    *,
    workers: int | None = None,
    processes: bool = False,
    progress: str | None = None,
) -> Iterator[Result]:
    """Yield `function(item)` for each item. `progress` labels a bar on standard error.

    Threads are the default, since codecs and compiled kernels release the GIL and threads start at no cost.
    """
    if workers is not None and workers < 1:
        raise WeathersynError(f"workers: expected 1 or more, got {workers}")
    # glibc hands each freed frame back to the system, and then faults it in again: a sixth of a build's time. Once a
    # block of this size has been freed, it keeps smaller ones (the dynamic threshold of `man mallopt`).
    bytes(_LARGEST_KEPT_BLOCK)
    pool = joblib.Parallel(workers or -1, "loky" if processes else "threading", return_as="generator")
    results = pool(joblib.delayed(function)(item) for item in items)
    with progress_bar(progress, len(items)) as bar:
        for result in results:
            yield result
            bar.update()


def progress_bar(label: str | None, total: int, unit: str = "images") -> "tqdm[Never]":
    """On standard error, if there is a label. Into a log file it is drawn only once a minute."""
    seconds = 0.2 if sys.stderr.isatty() else 60
    return tqdm(
        desc=label, total=total, unit=f" {unit}", leave=False, disable=not label, mininterval=seconds, maxinterval=60
    )
