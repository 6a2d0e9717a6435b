"""Where results are kept that are slow to make again."""

import json
import os
from contextlib import suppress
from hashlib import file_digest, sha256
from pathlib import Path
from typing import TypeVar

import msgspec

Value = TypeVar("Value")


def cache_folder(kind: str) -> Path:
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weathersyn"
    folder = Path(os.environ.get("WEATHERSYN_CACHE") or home) / kind
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def cache_path(kind: str, identity: object) -> Path:
    """A name of its own for each `identity`, which is any JSON value, in a folder that exists."""
    return cache_folder(kind) / sha256(json.dumps(identity).encode()).hexdigest()[:32]


def path_sha256(path: Path) -> str:
    with open(path, "rb") as file:
        return file_digest(file, "sha256").hexdigest()


def recall(kind: str, identity: object, shape: type[Value]) -> Value | None:
    """For what only saves time: a cache that is missing, damaged or out of reach holds nothing."""
    try:
        return msgspec.msgpack.decode(cache_path(kind, identity).read_bytes(), type=shape)
    except (OSError, msgspec.DecodeError):
        return None


def remember(kind: str, identity: object, value: object) -> None:
    with suppress(OSError):
        cache_path(kind, identity).write_bytes(msgspec.msgpack.encode(value))


def file_mark(path: str) -> tuple[int, int, int]:
    """Changes whenever the file does. A copy can bring its time of modification along, but not its time of change."""
    try:
        status = os.stat(path)
    except OSError:
        return 0, 0, 0
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
