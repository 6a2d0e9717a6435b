"""Unpacking zipped datasets."""

import lzma
import os
import shutil
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from weathersyn.datasets.paths import is_image
from weathersyn.errors import WeathersynError

MAX_EXPANSION = 200
_ALWAYS_FINE_BYTES = 1 << 28
_NAMES_ARE_UTF8 = 0x800
# RuntimeError is for a password or an unknown compression.
_DAMAGE = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, RuntimeError, OSError, ValueError)


def count_images(archive: Path) -> int:
    with _opened(archive) as zipped:
        return sum(is_image(name) and "__MACOSX" not in name for name in zipped.namelist())


@contextmanager
def _opened(archive: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(archive) as zipped:
            yield zipped
    except WeathersynError:
        raise
    except _DAMAGE as error:
        raise WeathersynError(f"{archive}: cannot be unpacked: {error}") from None


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack into `folder`, and return the folder that holds the content: the one that was zipped, if any."""
    with _opened(archive) as zipped:
        size = sum(member.file_size for member in zipped.infolist())
        if size > max(_ALWAYS_FINE_BYTES, MAX_EXPANSION * archive.stat().st_size):
            raise WeathersynError(f"{archive}: unpacks to more than the limit of {MAX_EXPANSION} times its size")
        folder.mkdir(parents=True, exist_ok=True)
        if size > shutil.disk_usage(folder).free:
            raise WeathersynError(f"{archive}: needs {size / 1e9:.1f} GB in {folder.parent}; set TMPDIR elsewhere")
        for member in zipped.infolist():
            if not member.flag_bits & _NAMES_ARE_UTF8:  # macOS stores a name's own bytes, and does not say so
                member.filename = os.fsdecode(member.filename.encode("cp437"))
            member.filename = member.filename.replace("\\", "/")  # as PowerShell writes them
            if not member.filename:
                raise WeathersynError(f"{archive}: cannot be unpacked: a file in it has no name")
            if ".." in member.filename.split("/") or member.filename.startswith("/"):
                raise WeathersynError(f"{archive}: '{member.filename}' points outside the archive")
            zipped.extract(member, folder)
    content = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return content[0] if len(content) == 1 and content[0].is_dir() else folder
