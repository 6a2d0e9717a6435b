"""Which images are done: those of the dataset in the folder, and those that an interrupted build has staged."""

import os
from collections.abc import Iterator
from hashlib import sha256
from pathlib import Path

import msgspec

from weathersyn.datasets.manifest import ManifestLine, decode_line


class Journal:
    """A file of manifest lines, and the folder with their images. It holds only each line's place in memory."""

    def __init__(self, file: Path, folder: Path, with_voc: bool) -> None:
        self.file, self.folder, self._with_voc = file, folder, with_voc
        self.offsets: dict[str, int] = {}
        """Of the line of each whole image, by its key."""
        self.end = 0
        """Of the last whole line."""
        self.others: list[ManifestLine] = []
        """The lines whose files are not known to be whole."""
        self._written = 0

    def load(self) -> None:
        if not self.file.is_file():
            return
        self._written = self.file.stat().st_mtime_ns
        with open(self.file, "rb") as lines:
            for text in lines:
                try:
                    line = decode_line(text)
                except (msgspec.DecodeError, UnicodeDecodeError):
                    break  # a kill or a full disk cut it short
                if not text.endswith(b"\n"):
                    break
                if line.key and self.is_whole(line):
                    self.offsets[line.key] = self.end
                else:
                    self.others.append(line)
                self.end += len(text)

    def is_whole(self, line: ManifestLine, *, by_size: bool = False) -> bool:
        """A line is written after its files, so an image is read again only if it has been touched since."""
        image, *labels = (f"{self.folder}/{name}" for name in line.files(self._with_voc))
        try:
            state = os.stat(image)
            if state.st_size + sum(map(os.path.getsize, labels)) != line.bytes:
                return False
            is_untouched = state.st_mtime_ns < self._written
            return by_size or (
                joined_sha256(labels) == line.labels_sha256 and (is_untouched or joined_sha256([image]) == line.sha256)
            )
        except OSError:
            return False

    def files(self) -> Iterator[str]:
        """Of the whole images."""
        if self.offsets:
            with open(self.file, "rb") as lines:
                for offset in self.offsets.values():
                    lines.seek(offset)
                    yield from decode_line(lines.readline()).files(self._with_voc)


def joined_sha256(paths: list[str]) -> str:
    digest = sha256()
    for path in paths:
        with open(path, "rb", buffering=0) as file:
            digest.update(file.readall())
    return digest.hexdigest()
