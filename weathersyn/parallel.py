"""Running one function over many items on every core."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import joblib
from tqdm import tqdm

from weathersyn.errors import WeathersynError

Item = TypeVar("Item")
Result = TypeVar("Result")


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
    pool = joblib.Parallel(workers or -1, "loky" if processes else "threading", return_as="generator")
    results = pool(joblib.delayed(function)(item) for item in items)
    yield from tqdm(results, progress, len(items), unit=" images", leave=False, disable=not progress, mininterval=0.5)
