"""Predictions that were made before, by model, inference settings and image content."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any

import numpy as np

from weathersyn._utils.caching import cache_path
from weathersyn.detectors.inference.base import Rows
from weathersyn.errors import WeathersynError

_ABOUT = "about"


class Cache:
    def __init__(self, database: sqlite3.Connection) -> None:
        self._database = database
        database.execute("PRAGMA synchronous = OFF")
        database.execute("CREATE TABLE IF NOT EXISTS entries (key TEXT PRIMARY KEY, value BLOB)")

    def _get(self, key: str) -> bytes | None:
        row = self._database.execute("SELECT value FROM entries WHERE key = ?", [key]).fetchone()
        return None if row is None else bytes(row[0])

    def _put(self, entries: dict[str, bytes]) -> None:
        with self._database:
            self._database.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?)", entries.items())

    def rows(self, image_sha256: str) -> Rows | None:
        value = self._get(image_sha256)
        return None if value is None else np.frombuffer(value, np.float32).reshape(-1, 6)

    def store_rows(self, by_image: dict[str, Rows]) -> None:
        self._put({image: rows.astype(np.float32).tobytes() for image, rows in by_image.items()})

    def about(self) -> Any:
        return json.loads(self._get(_ABOUT) or "null")

    def store_about(self, about: Any) -> None:
        self._put({_ABOUT: json.dumps(about).encode()})


@contextmanager
def open_cache(identity: object | None) -> Iterator[Cache]:
    """A file for each model and settings. Without an identity, nothing outlasts the call."""
    path = ":memory:" if identity is None else f"{cache_path('predictions', identity)}.sqlite"
    try:
        with closing(sqlite3.connect(path, timeout=60)) as database:
            yield Cache(database)
    except sqlite3.Error as error:
        raise WeathersynError(f"{path}: {error}. Delete it, or use `cache=False`") from None
