"""Writing a folder of results without harming anything that we did not write."""

import json
import os
import shutil
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import msgspec
from filelock import FileLock, Timeout

from weathersyn.errors import WeathersynError

STATE_FOLDER = ".weathersyn"
STAGING = f"{STATE_FOLDER}/staging"
"""Holds a result until all of it is written. While it exists, the work is unfinished."""
INVENTORY = f"{STATE_FOLDER}/files.json"
_NEXT_INVENTORY = f"{STATE_FOLDER}/next.json"
"""Exists from the moment that a staged result is whole until it is all in place."""
# What file managers and Ultralytics leave behind: neither ours nor anyone's work.
_LITTER = (".DS_Store", "Thumbs.db", ".cache")
_NAMED_FILES = 20


def check_output(out: Path, sources: Iterable[Path] = (), *, kind: str) -> None:
    """Refuse `out` unless it is new, empty or an earlier result of this `kind`, and apart from every source."""
    check_apart(out, sources)
    if out.exists() and not out.is_dir():
        raise WeathersynError(f"{out} is a file; the output must be a new or empty folder")
    if not out.exists():
        return
    if (out / STATE_FOLDER).is_dir():
        records = _records(out)
        if earlier := next((record["kind"] for record in records if record.get("kind", kind) != kind), None):
            raise WeathersynError(f"{out} holds weathersyn's {earlier}, which would be lost; choose another folder")
        ours = _inventory(records)
        folders = {name.partition("/")[0] for name in ours if "/" in name} & set(os.listdir(out))
        foreign = (name for folder in folders for name in files_below(out, folder) if name not in ours)
    else:
        foreign = (entry.name for entry in out.iterdir() if not entry.name.endswith(_LITTER))
    if name := next(foreign, None):
        raise WeathersynError(f"{out} holds '{name}', which weathersyn did not write; choose a new or empty folder")


def check_apart(out: Path, sources: Iterable[Path]) -> None:
    for source in sources:
        if out.resolve().is_relative_to(source.resolve()) or source.resolve().is_relative_to(out.resolve()):
            raise WeathersynError(f"{out} overlaps the source {source}, which is never written to; choose another")


def check_no_links_into(out: Path, files: Iterable[str]) -> None:
    """Refuse a source of which a file is a link into `out`, or lies in a folder that is."""
    if not out.is_dir():
        return
    inside, real_folder = f"{out.resolve()}{os.sep}", cache(os.path.realpath)
    for path in files:
        real = os.path.realpath(path) if os.path.islink(path) else real_folder(os.path.dirname(path)) + os.sep
        if real.startswith(inside):
            raise WeathersynError(f"the source's {path} is a link into {out}, and would be lost; choose another folder")


def edited_files(out: Path) -> list[str]:
    """The files of the result in `out` that have changed since, by their checksums or else by their times."""
    if not (out / INVENTORY).exists() or (out / _NEXT_INVENTORY).exists():
        return []
    [record], written = _records(out, INVENTORY), (out / INVENTORY).stat().st_mtime_ns
    checksums, edited = record.get("crc32", {}), []
    for name in record.get("files", []):
        with suppress(FileNotFoundError):
            path = f"{out}/{name}"
            if _crc32(path) != checksums[name] if name in checksums else os.stat(path).st_mtime_ns > written:
                edited.append(name)
    return edited


def _crc32(path: str) -> int:
    with open(path, "rb", buffering=0) as file:
        return zlib.crc32(file.readall())


def refuse_edited(out: Path, names: list[str]) -> None:
    if names:
        more = f", and {len(names) - _NAMED_FILES:,} more" if len(names) > _NAMED_FILES else ""
        raise WeathersynError(
            f"{out} has files that were edited since they were written: {', '.join(names[:_NAMED_FILES])}{more}. "
            "Make the same corrections in the source, or choose another folder; `overwrite=True` discards them"
        )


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
def claimed(out: Path, kind: str) -> Iterator[None]:
    """Lock `out`, and finish putting in place what a killed writer had staged whole. A new folder that gets no result
    and keeps no work is removed again."""
    state, is_new = out / STATE_FOLDER, not out.exists()
    state.mkdir(parents=True, exist_ok=True)
    with locked(out, state / "lock"):
        try:
            _finish_commit(out)
            if not (out / INVENTORY).exists():  # so that work of another kind does not take the staged files for litter
                _write_inventory(out / INVENTORY, kind, [])
            yield
        finally:
            if not (is_unfinished(out) or ((out / INVENTORY).exists() and any(out.glob("[!.]*")))):
                shutil.rmtree(state, ignore_errors=True)
                with suppress(OSError):
                    if is_new:
                        out.rmdir()


@contextmanager
def replacing(
    out: Path, sources: Iterable[Path] = (), *, kind: str, checksums: Mapping[str, int] | None = None
) -> Iterator[Path]:
    """Yield an empty folder whose content replaces the earlier result in `out` once all of it is written.

    With `checksums`, every file's CRC-32 is recorded for `edited_files`. The caller enters there those that it knows.
    """
    check_output(out, sources, kind=kind)
    with claimed(out, kind):
        discard_staged(out)
        folder = out / STAGING / "result"
        folder.mkdir(parents=True)
        try:
            yield folder
            commit(folder, out, kind=kind, checksums=checksums)
        finally:
            discard_staged(out)


def discard_staged(out: Path) -> None:
    """Renamed first, so that a worker which is still running cannot add to it."""
    if (out / STAGING).exists() and not (out / _NEXT_INVENTORY).exists():
        discarded = out / STATE_FOLDER / "discarded"
        shutil.rmtree(discarded, ignore_errors=True)
        shutil.rmtree((out / STAGING).rename(discarded), ignore_errors=True)


def adopt(out: Path, kind: str, names: Iterable[str]) -> None:
    """Take these files for ours, in a result that was copied without its hidden folder."""
    (out / STATE_FOLDER).mkdir()
    _write_inventory(out / INVENTORY, kind, sorted(names))


def own_files(out: Path) -> set[str]:
    return _inventory(_records(out))


def is_unfinished(out: Path) -> bool:
    return (out / STAGING).exists() or (out / _NEXT_INVENTORY).exists()


@contextmanager
def drafting(path: Path) -> Iterator[BinaryIO]:
    """Open a file that replaces `path` once it is whole, so that a kill leaves the old one or the new one."""
    draft = path.with_name(f".{path.name}.draft")
    try:
        with open(draft, "wb") as file:
            yield file
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def write_file(path: str, data: bytes | memoryview) -> None:
    """By a text path, since making a `Path` for each of a million files takes as long as writing them."""
    with open(path, "wb") as file:
        file.write(data)


def commit(
    staged: Path, out: Path, *, kind: str, kept: Iterable[str] = (), checksums: Mapping[str, int] | None = None
) -> None:
    """Make `out` hold the files of `staged` and those `kept` of the earlier result, and no others of ours."""
    check_output(out, kind=kind)
    check_entries(out, os.listdir(staged))
    names = sorted({*files_below(staged), *kept})
    if checksums is not None:
        checksums = {name: checksums[name] if name in checksums else _crc32(f"{staged}/{name}") for name in names}
    _write_inventory(out / _NEXT_INVENTORY, kind, names, checksums)
    _finish_commit(out, set(names))


def check_entries(out: Path, entries: Iterable[str]) -> None:
    """Refuse to write a file or folder of these names where the user has one."""
    if taken := [name for name in entries if (out / name).is_file() or any(files_below(out, name))]:
        ours = {name.partition("/")[0] for name in own_files(out)}
        if name := next((name for name in taken if name not in ours), None):
            raise WeathersynError(f"{out} holds '{name}', which weathersyn did not write; move it away")


def _finish_commit(out: Path, new: set[str] | None = None) -> None:
    """Each step may be done twice, so that whoever comes after a kill can go through all of them again."""
    if not (out / _NEXT_INVENTORY).exists():
        return
    new = new or _inventory(_records(out, _NEXT_INVENTORY))
    old = _inventory(_records(out, INVENTORY))
    # The lists may come from anywhere, so only what is found by walking the folder is ever deleted.
    for entry in {name.partition("/")[0] for name in old} & set(os.listdir(out)) - {STATE_FOLDER}:
        for name in list(files_below(out, entry, litter=True)) if (out / entry).is_dir() else [entry]:
            if name not in new and (name in old or name.endswith(_LITTER)):
                os.unlink(f"{out}/{name}")
        remove_empty_folders(out / entry)
    for staged in (out / STAGING).glob("*/"):
        _move_into(staged, out)
    shutil.rmtree(out / STAGING, ignore_errors=True)
    (out / _NEXT_INVENTORY).replace(out / INVENTORY)


def remove_empty_folders(top: Path) -> None:
    for folder, _, _ in os.walk(top, topdown=False):
        with suppress(OSError):
            os.rmdir(folder)


def _move_into(folder: Path, target: Path) -> None:
    """A folder that is new moves as a whole."""
    for entry in list(os.scandir(folder)):
        if entry.is_dir() and (target / entry.name).is_dir():
            _move_into(Path(entry.path), target / entry.name)
        else:
            os.replace(entry.path, f"{target}/{entry.name}")


def files_below(root: Path, folder: str = "", *, litter: bool = False) -> Iterator[str]:
    """By their paths from `root`."""
    for directory, folders, names in os.walk(root / folder):
        # A link to a folder counts as a file, and so as a stranger: stale files behind it would never be seen.
        names += [name for name in folders if os.path.islink(f"{directory}/{name}")]
        prefix = f"{Path(directory).relative_to(root).as_posix()}/".removeprefix("./")
        yield from (prefix + name for name in names if litter or not name.endswith(_LITTER))


def _write_inventory(path: Path, kind: str, names: list[str], checksums: Mapping[str, int] | None = None) -> None:
    with drafting(path) as file:
        file.write(json.dumps({"kind": kind, "files": names, "crc32": checksums or {}}).encode())
        file.flush()
        os.fsync(file.fileno())  # without it, nothing in the folder is known to be ours


def _records(out: Path, *names: str) -> list[Any]:
    paths = (out / name for name in names or (INVENTORY, _NEXT_INVENTORY))
    try:
        return [msgspec.json.decode(path.read_bytes(), type=dict) for path in paths if path.exists()]
    except (msgspec.DecodeError, UnicodeDecodeError):
        raise WeathersynError(
            f"{out / STATE_FOLDER} is damaged, so our files are not known; choose a new folder"
        ) from None


def _inventory(records: list[Any]) -> set[str]:
    return {name for record in records for name in record.get("files", [])}
