"""How much memory this process may still take. psutil tells only the host's, and not a container's or a job's."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

_CONTROL_GROUPS = Path("/sys/fs/cgroup")
_OWN_GROUPS = Path("/proc/self/cgroup")
# For versions 2 and 1: the folder, the file of the limit, and the key of what cannot be dropped as a file cache can.
_VERSIONS = {"": ("memory.max", "anon"), "memory": ("memory.limit_in_bytes", "total_rss")}


def available_memory() -> int:
    """In bytes."""
    left = [psutil.virtual_memory().available, *_left_in_control_groups()]
    if megabytes := _slurm("MEM_PER_NODE") or _slurm("MEM_PER_CPU") * _slurm("CPUS_ON_NODE"):
        left.append((megabytes << 20) - psutil.Process().memory_info().rss)  # some clusters only poll, and kill
    return int(min(left))


def _slurm(setting: str) -> int:
    text = os.environ.get(f"SLURM_{setting}", "")
    return int(text) if text.isdecimal() else 0


def _left_in_control_groups() -> Iterator[int]:
    """A limit may be set on any group above our own. In a container, ours is the top one."""
    for line in _OWN_GROUPS.read_text().splitlines() if _OWN_GROUPS.exists() else ():
        _, controller, group = line.split(":", 2)
        if controller not in _VERSIONS:
            continue
        (limit_file, used_key), own = _VERSIONS[controller], Path(group.lstrip("/"))
        for folder in (_CONTROL_GROUPS / controller / path for path in (own, *own.parents)):
            with suppress(OSError, ValueError):  # there is no such group here, or its limit is "max"
                limit = int((folder / limit_file).read_text())
                used = dict(row.split() for row in (folder / "memory.stat").read_text().splitlines())
                yield limit - int(used.get(used_key, 0))
