"""A run's folder: what it was asked to do, and whether that is new, interrupted or done."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from weathersyn._utils.output import check_resumable, drafting, locked
from weathersyn.errors import WeathersynError

RUN_FILE = "run.json"
RESUME_FILE = "resume.pt"
# These change how fast a run goes or where its files are, so a resumed run may differ in them.
_FREE_SETTINGS = ("device", "workers", "cache", "data", "model", "plots", "save_period", "compile", "channels_last")


@contextmanager
def opened(out: Path, request: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Yield the run's record: a new one, or the one that the same request left here earlier."""
    path, request = out / RUN_FILE, json.loads(json.dumps(request))
    check_resumable(path, "run")
    out.mkdir(parents=True, exist_ok=True)
    with locked(out, out / ".lock"):
        try:
            record = json.loads(path.read_bytes()) if path.is_file() else request
            changes = list(_changes(record, request))
        except (ValueError, LookupError, TypeError):
            raise WeathersynError(f"{path} is not a weathersyn run's record; choose another folder") from None
        if changes and (out / "weights" / "last.pt").exists():
            raise WeathersynError(
                f"{out} holds a run that differs in {', '.join(changes)}. Delete it, or choose another folder"
            )
        if changes:
            (out / RESUME_FILE).unlink(missing_ok=True)
        yield request if changes else record


def _changes(old: dict[str, Any], new: dict[str, Any]) -> Iterator[str]:
    yield from (key for key in ("network", "weights_sha256", "weather", "data_sha256") if old[key] != new[key])
    for key, value in new["settings"].items():
        if key not in _FREE_SETTINGS and old["settings"].get(key, value) != value:
            yield f"{key} ({old['settings'][key]}, not {value})"


def is_unfinished(out: Path) -> bool:
    """The record decides. The state to resume from outlives it if the run is killed between the two."""
    try:
        return (out / RESUME_FILE).exists() and "best" not in json.loads((out / RUN_FILE).read_bytes())
    except (OSError, ValueError):
        return True


def write_record(out: Path, record: dict[str, Any]) -> None:
    with drafting(out / RUN_FILE) as file:
        file.write(json.dumps(record, indent=1, ensure_ascii=False).encode())
