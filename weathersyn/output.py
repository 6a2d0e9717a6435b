"""Writing a folder of results without harming anything that we did not write."""

import json
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from weathersyn.errors import WeathersynError

STATE_FOLDER = ".weathersyn"
# What file managers and Ultralytics leave behind: neither ours nor anyone's work.
_LITTER = (".DS_Store", "Thumbs.db", ".cache")


def check_output(out: Path, sources: Iterable[Path] = (), *, kind: str) -> None:
    """Refuse `out` unless it is new, empty or an earlier result of this `kind`, and apart from every source."""
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()) or source.resolve().is_relative_to(out.resolve()):
            raise WeathersynError(f"{out} overlaps the source {source}, which is never written to; choose another")
    if out.exists() and not out.is_dir():
        raise WeathersynError(f"{out} is a file; the output must be a new or empty folder")
    if not out.exists():
        return
    if (out / STATE_FOLDER).is_dir():
        earlier = _record(out).get("kind", kind)
        if earlier != kind:
            raise WeathersynError(f"{out} holds weathersyn's {earlier}, which would be lost; choose another folder")
        ours = _inventory(out)
        folders = {name.partition("/")[0] for name in ours if "/" in name}
        foreign = (name for folder in folders for name in _files(out, out / folder) if name not in ours)
    else:
        foreign = (entry.name for entry in out.iterdir() if not entry.name.endswith(_LITTER))
    if name := next(foreign, None):
        raise WeathersynError(f"{out} holds '{name}', which weathersyn did not write; choose a new or empty folder")


def check_resumable(record: Path, kind: str) -> None:
    """Refuse the folder of `record`, the file by which work is taken up again, unless it has one or holds nothing."""
    out = record.parent
    if not record.is_file() and out.exists() and (out.is_file() or any(out.glob("[!.]*"))):
        raise WeathersynError(f"{out} holds something other than a weathersyn {kind}; choose a new or empty folder")


def locked(out: Path, lock: Path) -> AbstractContextManager[object]:
    """The system releases the lock if its holder is killed."""
    try:
        return FileLock(lock).acquire(blocking=False)
    except Timeout:
        raise WeathersynError(f"another weathersyn is writing to {out}") from None


@contextmanager
def replacing(out: Path, sources: Iterable[Path] = (), *, kind: str) -> Iterator[Path]:
    """Yield an empty folder whose content replaces the earlier result in `out` once all of it is written."""
    check_output(out, sources, kind=kind)
    state, is_new = out / STATE_FOLDER, not out.exists()
    staging = state / "staging"
    state.mkdir(parents=True, exist_ok=True)
    with locked(out, state / "lock"):
        shutil.rmtree(staging, ignore_errors=True)
        staging.mkdir()
        try:
            yield staging
            _swap_in(staging, out, kind)
            is_new = False
        finally:
            shutil.rmtree(state if is_new else staging, ignore_errors=True)
            if is_new and not any(out.iterdir()):
                out.rmdir()


@contextmanager
def drafting(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is whole, so that a kill leaves the old one or the new one."""
    draft = path.with_name(f".{path.name}.draft")
    with open(draft, "wb") as file:
        yield file
    draft.replace(path)


def write_file(path: str, data: bytes | memoryview) -> None:
    """By a text path, since making a `Path` for each of a million files takes as long as writing them."""
    with open(path, "wb") as file:
        file.write(data)


def _swap_in(staging: Path, out: Path, kind: str) -> None:
    old, new = _inventory(out), set(_files(staging, staging))
    old_entries = {name.partition("/")[0] for name in old}
    new_entries = {entry.name for entry in staging.iterdir()}
    for entry in new_entries - old_entries:
        if (out / entry).is_file() or any(_files(out, out / entry)):
            raise WeathersynError(f"{out} holds '{entry}', which weathersyn did not write; move it away")
    check_output(out, kind=kind)
    _write_inventory(out, kind, old | new)  # if we are killed half-way, the next run knows both sets as ours
    for entry in old_entries | new_entries:
        if (out / entry).is_dir():
            shutil.rmtree(out / entry)
        else:
            (out / entry).unlink(missing_ok=True)
    for entry in new_entries:
        (staging / entry).rename(out / entry)
    _write_inventory(out, kind, new)


def _files(root: Path, folder: Path) -> Iterator[str]:
    for directory, _, names in os.walk(folder):
        prefix = Path(directory).relative_to(root).as_posix()
        yield from (f"{prefix}/{name}".removeprefix("./") for name in names if not name.endswith(_LITTER))


def _record(out: Path) -> Any:
    path = out / STATE_FOLDER / "files.json"
    return json.loads(path.read_bytes()) if path.exists() else {}


def _inventory(out: Path) -> set[str]:
    names = _record(out).get("files", [])
    # The list decides what is deleted, and a folder may come from anywhere.
    present = set(os.listdir(out)) - {STATE_FOLDER}
    return {name for name in names if name.partition("/")[0] in present}


def _write_inventory(out: Path, kind: str, names: set[str]) -> None:
    with drafting(out / STATE_FOLDER / "files.json") as file:
        file.write(json.dumps({"kind": kind, "files": sorted(names)}).encode())
