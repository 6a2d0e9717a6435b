"""Unpacking zipped datasets."""

import shutil
import zipfile
import zlib
from pathlib import Path

from weathersyn.errors import WeathersynError

MAX_EXPANSION = 200
_ALWAYS_FINE_BYTES = 1 << 28


def unpack(archive: Path, folder: Path) -> Path:
    """Unpack into `folder`, and return the folder that holds the content: the one that was zipped, if any."""
    try:
        with zipfile.ZipFile(archive) as zipped:
            size = sum(member.file_size for member in zipped.infolist())
            if size > max(_ALWAYS_FINE_BYTES, MAX_EXPANSION * archive.stat().st_size):
                raise WeathersynError(f"{archive}: unpacks to more than the limit of {MAX_EXPANSION} times its size")
            folder.mkdir(parents=True, exist_ok=True)
            if size > shutil.disk_usage(folder).free:
                raise WeathersynError(f"{archive}: needs {size / 1e9:.1f} GB in {folder.parent}; set TMPDIR elsewhere")
            for member in zipped.infolist():
                member.filename = member.filename.replace("\\", "/")  # as PowerShell writes them
                if ".." in member.filename.split("/") or member.filename.startswith("/"):
                    raise WeathersynError(f"{archive}: '{member.filename}' points outside the archive")
                zipped.extract(member, folder)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:  # RuntimeError: a password
        raise WeathersynError(f"{archive}: cannot be unpacked: {error}") from None
    content = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX"))]
    return content[0] if len(content) == 1 and content[0].is_dir() else folder
