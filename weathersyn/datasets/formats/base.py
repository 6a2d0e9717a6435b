"""What a format's reader is given, and what it hands back."""

import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from weathersyn.datasets.image_index import ImageIndex
from weathersyn.datasets.model import Attributes, BenchmarkLabels, Box, Metadata, Problem, Split
from weathersyn.datasets.paths import stem_of
from weathersyn.errors import WeathersynError

MAX_JSON_BYTES = 4 << 30
MAX_OTHER_BYTES = 256 << 20


class LabelError(Exception):
    """A fault in a label file. Whoever catches it knows which file."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line


class Entry(msgspec.Struct, gc=False):
    """What a label file says about one image, before the image is looked for."""

    image: str
    """As the labels name it: with or without folders and suffix."""
    file: str
    boxes: list[Box]
    width: int = 0
    height: int = 0
    """As stated; zero if not."""
    fractions: bool = False
    """Whether the boxes are in fractions of the image's size."""
    split: Split | None = None
    group: str | None = None
    attributes: Attributes = msgspec.field(default_factory=dict)
    fault: LabelError | None = None
    """Set if the labels are incomplete. The image is then left out: its objects must not pass for background."""
    skipped: str | None = None
    """Why the user's settings leave it out."""
    drawn_upright: bool = False
    """Whether the labelling tool is known to apply an image's EXIF orientation, whatever size it states."""
    credits: Attributes | None = None
    benchmark: BenchmarkLabels | None = None
    coco_id: int | str | None = None


def read_label_file(path: str) -> bytes:
    limit = MAX_JSON_BYTES if path.lower().endswith(".json") else MAX_OTHER_BYTES
    try:
        with open(path, "rb", buffering=0) as stream:
            if stream.seek(0, 2) > limit:
                raise WeathersynError(f"{path}: larger than the limit of {limit >> 20:,} MB")
            stream.seek(0)
            return stream.readall()
    except OSError as error:
        raise LabelError(f"cannot be read: {error.strerror}") from None


@dataclass
class Labels:
    """The label files of one dataset. A reader adds to the fields from `classes` on."""

    root: Path
    files: list[str]
    all_files: list[str]
    images: ImageIndex
    image_root: Path
    frame_step: int = 1
    config: Path | None = None
    """The YOLO configuration that the user named."""
    is_one_file: bool = False
    """Whether the user named a single label file, which says nothing about its neighbours' images."""
    masks: dict[str, dict[str, str]] = field(default_factory=dict)
    """For an image, the name of its mask in each layer."""
    unread: list[str] = field(default_factory=list)
    """Files that could hold labels, and are not among `files`."""
    classes: list[str] = field(default_factory=list)
    problems: list[Problem] = field(default_factory=list)
    listed: dict[str, Split] | None = None
    """The split of each image, where the dataset is a list of images and not all that its folders hold."""
    splits_by_stem: dict[str, Split] = field(default_factory=dict)
    """For images without a label file, where lists name them by their folded stem."""
    metadata: Metadata = field(default_factory=Metadata)
    consulted: list[Path] = field(default_factory=list)
    """The files that were read or looked for besides `files`, which may lie outside `root`."""

    def read(self, file: str) -> bytes:
        return read_label_file(f"{self.root}/{file}")

    def each_image(self, parse: Callable[[bytes, str], Entry], files: list[str] | None = None) -> Iterator[Entry]:
        """Parse files that each describe one image. A faulty one costs only that image."""
        for file in self.files if files is None else files:
            try:
                yield parse(self.read(file), file)
            except LabelError as fault:
                yield Entry(stem_of(file), file, [], fault=fault.with_traceback(None))

    def each_set(
        self, parse: Callable[[bytes, str], Iterator[Entry]], files: list[str] | None = None
    ) -> Iterator[Entry]:
        """Parse files that each describe many images. A faulty one stops the reading."""
        for file in self.files if files is None else files:
            try:
                yield from parse(self.read(file), file)
            except LabelError as fault:
                raise WeathersynError(f"{self.root / file}{f':{fault.line}' if fault.line else ''}: {fault}") from None

    def between_steps(self, frame: int) -> str | None:
        """The reason to skip a video's frame, counted from 1, if the frame step does."""
        return f"lies between frame steps of {self.frame_step}" if frame % self.frame_step else None


@dataclass(frozen=True)
class Format:
    name: str
    signatures: Mapping[str, bytes]
    """For each file suffix, a pattern that the start of such a file matches."""
    read: Callable[[Labels], Iterator[Entry]]
    file_per_image: bool = False
    skips_empty_files: bool = False
    """Whether its tools write no label file for an image without objects."""
    usual_size: tuple[int, int] = (0, 0)
    """The size of a benchmark's frames, for labels that state none and come without images."""
    usual_folder: str = ""
    """The folder of the labelled images, in a download that has others under the same names."""
    file_name: str = ""
    """A pattern for the names of its files, where their content alone could be another format's."""
    originals: tuple[str, ...] = ()
    """The suffixes of files that are usually kept beside a conversion into another format, which is then read."""

    def allows(self, name: str) -> bool:
        """Whether a file of this name can be one of its own."""
        return not self.file_name or bool(re.fullmatch(self.file_name, name.rpartition("/")[2], re.I))
