"""Loading Ultralytics so that it calls nobody, installs nothing and leaves the user's settings alone."""

import atexit
import logging
import os
import shutil
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path

import joblib

from weathersyn._utils.extras import environment, require

# Ultralytics sets it to 1 on import.
_USERS_THREADS = "" if "ultralytics" in sys.modules else os.environ.get("OMP_NUM_THREADS", "")


def cpu_threads() -> int:
    """Every core, unless the user has set OMP_NUM_THREADS. Ultralytics would leave one idle: on two cores, half."""
    cores = joblib.cpu_count(only_physical_cores=joblib.cpu_count() > 2)
    return max(1, int(_USERS_THREADS if _USERS_THREADS.isdecimal() else cores))


def prepare() -> None:
    """Ultralytics reads these switches once, on import. A program that imported it first keeps its own."""
    require("torch", "ultralytics", extra="train")
    if "ultralytics" in sys.modules:
        return
    import torch  # noqa: F401 (first, since Ultralytics would otherwise have OpenMP start with one thread)

    logging.disable(logging.INFO)  # it announces the new settings file
    try:
        with _offline():
            import ultralytics  # noqa: F401
    finally:
        logging.disable(logging.NOTSET)


@cache
def _own_home() -> Path:
    home = Path(tempfile.mkdtemp(prefix="weathersyn-"))
    atexit.register(shutil.rmtree, home, ignore_errors=True)
    (home / "Ultralytics").mkdir()
    if matplotlib := find_spec("matplotlib"):  # plots download their font even when offline, unless it is here
        font = Path(str(matplotlib.origin)).with_name("mpl-data") / "fonts/ttf/DejaVuSans.ttf"
        for name in ("Arial.ttf", "Arial.Unicode.ttf"):
            shutil.copy(font, home / "Ultralytics" / name)
    return home


@contextmanager
def _offline() -> Iterator[None]:
    """Set the switches for this process and those that it starts, and put the whole environment back afterwards."""
    switches = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ULTRALYTICS_SAFE_LOAD": "true"}
    with environment(**switches, YOLO_CONFIG_DIR=str(_own_home()), NO_ALBUMENTATIONS_UPDATE="1"):
        os.environ.pop("ULTRALYTICS_API_KEY", None)
        yield


@contextmanager
def quiet_ultralytics() -> Iterator[None]:
    """Silence its tables and bars, and afterwards undo what it sets for the whole process."""
    import torch
    from ultralytics.utils import LOGGER
    from ultralytics.utils.torch_utils import unset_deterministic

    level, threads = LOGGER.level, torch.get_num_threads()
    LOGGER.setLevel(logging.WARNING)
    with _offline():
        try:
            yield
        finally:
            LOGGER.setLevel(level)
            torch.set_num_threads(threads)
            unset_deterministic()
