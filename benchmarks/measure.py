"""Timing a whole command, start-up included."""

import os
import subprocess
import sys
import tempfile
import time
from typing import NamedTuple

WEATHERSYN = [sys.executable, "-m", "weathersyn"]


class Cost(NamedTuple):
    seconds: float
    peak_mb: float
    """Of the largest single process."""


def run(command: list, **options) -> Cost:
    start = time.perf_counter()
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(list(map(str, command)), stdout=log, stderr=log, **options)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(f"{log.read()[-3000:]}\nfailed: {' '.join(map(str, command))}")
    return Cost(time.perf_counter() - start, usage.ru_maxrss / 1024)
