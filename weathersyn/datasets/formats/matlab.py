"""MATLAB's MAT-files, read by SciPy in a worker process, since some damaged files crash its reader."""

import re
import sys
from concurrent.futures import BrokenExecutor
from functools import cache
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from weathersyn.datasets.formats.base import LabelError

MAX_MEMORY_BYTES = 512 << 20
_IDLE_SECONDS = 10
_DAMAGED = "not a readable MAT-file: it is damaged or cut short"


def read_variable(data: bytes, name: str) -> Any:
    """Read the first variable whose name matches the pattern `name`.

    Text is a `str`, and an array of numbers, cells or structs a flat list. Any other kind of value is None.
    """
    if data[124:128] not in (b"\0\1IM", b"\1\0MI"):
        raise LabelError("not a MAT-file of version 5 to 7; MATLAB writes one with save -v7")
    try:
        found = _worker().submit(_load, data, name, MAX_MEMORY_BYTES).result()
    except BrokenExecutor:
        _worker.cache_clear()
        raise LabelError(_DAMAGED) from None
    except MemoryError:
        raise LabelError(f"unpacks to more than the limit of {MAX_MEMORY_BYTES >> 20} MB") from None
    except Exception:  # SciPy raises every kind
        raise LabelError(_DAMAGED) from None
    if not found:
        raise LabelError(f"holds no variable named {name}")
    return found[0]


@cache
def _worker() -> Any:
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)


def _load(data: bytes, name: str, max_bytes: int) -> list[Any]:
    from scipy.io import loadmat

    if sys.platform == "linux":  # SciPy allocates whatever size a file claims
        import resource

        in_use = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (in_use + max_bytes, resource.getrlimit(resource.RLIMIT_AS)[1]))
    variables = loadmat(BytesIO(data), chars_as_strings=False)
    return [_plain(array) for key, array in variables.items() if re.fullmatch(name, key)]


def _plain(array: Any) -> Any:
    if type(array) is not np.ndarray or array.dtype.kind == "c":
        return None
    flat = array.ravel("F")
    if array.dtype.names:
        return [{field: _plain(row[field]) for field in array.dtype.names} for row in flat]
    if array.dtype.kind == "O":
        return list(map(_plain, flat))
    return "".join(flat) if array.dtype.kind == "U" else flat.tolist()
