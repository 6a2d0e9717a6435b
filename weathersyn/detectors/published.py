"""Ultralytics' published checkpoints, which are downloaded once into the cache when they are named."""

import os
import re
import shutil
import zipfile
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

from weathersyn._utils.caching import cache_folder
from weathersyn._utils.logs import note
from weathersyn.detectors.environment import prepare
from weathersyn.errors import WeathersynError

_RELEASE = "https://github.com/ultralytics/assets/releases/download/v8.4.0"
_TIMEOUT_S = 30


def found_or_published(path: Path) -> Path:
    """`path`, unless there is no such file and it is the bare name of a published checkpoint, such as `yolov8n.pt`."""
    if path.exists() or not re.fullmatch(r"(yolo|rtdetr)[\w-]+\.pt", str(path)):
        return path
    prepare()
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES

    # The anchor-free YOLOv3 and YOLOv5 are published under names that end in "u".
    name = next((name for name in (path.name, f"{path.stem}u.pt") if name in GITHUB_ASSETS_NAMES), None)
    if name is None or Path(name).exists():
        return Path(name or path)
    cached = cache_folder("published") / name
    if not cached.exists():
        _download(f"{os.environ.get('WEATHERSYN_WEIGHTS_URL', _RELEASE).rstrip('/')}/{name}", cached)
    return cached


def _download(address: str, target: Path) -> None:
    """Only a whole checkpoint gets the name, so that neither a kill nor a proxy's error page is kept."""
    note(f"Downloading {address} to {target}.", show=True)
    with TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, target.name)
        try:
            with urlopen(address, timeout=_TIMEOUT_S) as response, open(draft, "wb") as file:
                shutil.copyfileobj(response, file)
            if not zipfile.is_zipfile(draft):
                raise ValueError("what came is not a whole checkpoint")
        except (OSError, HTTPException, ValueError) as error:
            raise WeathersynError(
                f"{target.name} cannot be downloaded ({getattr(error, 'reason', error)}). Get it from {address}, "
                f"and put it into the working directory or into {target.parent}"
            ) from None
        draft.replace(target)
