"""Keeping each image's layout for as long as one command needs it again."""

import os
import pickle
import shutil
import threading
import weakref
import zlib
from contextlib import suppress
from hashlib import blake2b
from pathlib import Path
from tempfile import mkdtemp
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from weathersyn.depth.layout import Layout


class LayoutCache:
    """A private temporary folder, which worker processes share. It goes when the object that made it does."""

    def __init__(self) -> None:
        self._folder = Path(mkdtemp(prefix="weathersyn-scenes-"))
        weakref.finalize(self, shutil.rmtree, self._folder, ignore_errors=True)

    def get(self, name: str) -> "Layout | None":
        try:
            layout: Layout = pickle.loads(zlib.decompress(self._path(name).read_bytes()))
        except OSError:
            return None
        return layout

    def put(self, name: str, layout: "Layout") -> None:
        draft = self._folder / f"{os.getpid()}-{threading.get_ident()}"
        with suppress(OSError):  # a full disk only costs time
            draft.write_bytes(zlib.compress(pickle.dumps(layout), 1))
            draft.replace(self._path(name))

    def _path(self, name: str) -> Path:
        return self._folder / blake2b(os.fsencode(name), digest_size=16).hexdigest()
