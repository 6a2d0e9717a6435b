"""Seeing at a glance that a build has nothing to do: the same request, and not a file touched on either side."""

import os
from array import array
from collections.abc import Iterable
from hashlib import blake2b
from pathlib import Path

from msgspec import Struct

from weathersyn._utils.caching import file_mark, recall, remember
from weathersyn._utils.output import INVENTORY, is_unfinished
from weathersyn.builder.card import Count
from weathersyn.builder.summary import Built
from weathersyn.datasets.model import Problem


class Stamp(Struct):
    """Kept in the user's cache, since times and paths must stay out of a dataset's bytes."""

    request: str
    watched: list[str]
    watched_state: str
    written: list[str]
    written_state: str | None
    counts: list[Count]
    notes: list[str]
    problems: list[Problem]
    locations: list[str]


def save_stamp(built: Built, request: str, watched: list[str], watched_state: str, entries: list[str]) -> None:
    written = outermost(built.out / name for name in (*entries, INVENTORY))
    states = watched, watched_state, written, state_of(written, built.out)
    told = built.counts, built.notes, built.problems, list(map(str, built.locations))
    remember("builds", str(built.out.resolve()), Stamp(request, *states, *told))


def up_to_date(out: Path, request: str) -> Built | None:
    stamp = recall("builds", str(out.resolve()), Stamp)
    if stamp is None or stamp.request != request or is_unfinished(out):
        return None
    if state_of(stamp.watched, out) != stamp.watched_state or state_of(stamp.written, out) != stamp.written_state:
        return None
    return Built(out, stamp.counts, stamp.notes, stamp.problems, list(map(Path, stamp.locations)))


def outermost(places: Iterable[Path]) -> list[str]:
    resolved = {place.resolve() for place in places}
    return sorted(str(place) for place in resolved if resolved.isdisjoint(place.parents))


def state_of(places: list[str], out: Path, since: int | None = None) -> str | None:
    """Changes with the name, size or time of any file. A source may lie around `out`, which is passed over.

    None if a file has changed `since` that time, in nanoseconds: what was read of it may be older.
    """
    digest, pending, seen = blake2b(), list(places), {str(out.resolve())}
    while pending:
        place = pending.pop()
        names, marks = [real := os.path.realpath(place)], array("q")
        if not os.path.isdir(real):
            marks.extend(file_mark(real))
        elif real not in seen:
            seen.add(real)
            for line in os.scandir(real):
                if line.is_dir():
                    pending += [] if line.name.startswith(".") else [line.path]
                else:
                    names.append(line.name)
                    marks.extend(file_mark(line.path))
        if since and max(marks[2::3], default=0) >= since:
            return None
        digest.update(os.fsencode("/".join(names)) + marks.tobytes() if marks else b"")
    return digest.hexdigest()
