"""YOLO labels: a text file per image and a row per object, in fractions of the image's size."""

from array import array
from collections.abc import Iterator
from functools import partial

from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.formats.parsing import rows_of
from weathersyn.datasets.formats.yolo_columns import Columns, LongRow, infer_columns
from weathersyn.datasets.formats.yolo_config import Config, apply_config, read_names_file
from weathersyn.datasets.layout import stem_of
from weathersyn.datasets.model import Box, Problem, Skeleton
from weathersyn.errors import WeathersynError

MAX_CLASS_ID = 100_000
_NAMES_FILES = (".names", "/classes.txt", "/labels.txt", "/names.txt", "darknet.labels")
_NOT_PIXELS = "expected fractions of the image's size, not pixels"


def read(labels: Labels) -> Iterator[Entry]:
    config = apply_config(labels)
    names = (config and config.names) or _names_from_text_file(labels)
    lists = {place for _, _, place in config.places if place and place.is_file()} if config else set()
    files = [file for file in labels.files if labels.root / file not in lists] if lists else labels.files
    long_rows: list[LongRow] = []
    entries = list(labels.each_image(partial(_parse, {str(id): n for id, n in names.items()}, long_rows), files))
    columns = _read_long_rows(long_rows, config, labels) if long_rows else Columns()
    if not names:
        last = max((int(box.label) for entry in entries for box in entry.boxes), default=-1)
        names = {id: str(id) for id in range(last + 1)}
        labels.problems.append(Problem("no class names", "no data.yaml or classes.txt, so ids serve as names", "."))
    labels.classes += names.values()
    for id, name in names.items() if columns.keypoints else ():
        given = config.keypoint_names.get(id, ()) if config else ()
        point_names = given if len(given) == columns.keypoints else tuple(map(str, range(columns.keypoints)))
        mirrored = config.flip_idx if config and sorted(config.flip_idx) == list(range(columns.keypoints)) else ()
        labels.metadata.skeletons[name] = Skeleton(point_names, (), mirrored, columns.dimensions == 3)
    return iter(entries)


def _read_long_rows(rows: list[LongRow], config: Config | None, labels: Labels) -> Columns:
    first = rows[0]
    if config and config.kpt_shape:
        columns = Columns(keypoints=config.kpt_shape[0], dimensions=config.kpt_shape[1])
    else:
        try:
            columns = infer_columns(rows, config.task if config else None)
        except LabelError as fault:
            raise WeathersynError(f"{labels.root / first.entry.file}:{first.box.line}: {fault}") from None
        if columns.keypoints:
            message = (
                f"no data.yaml gives 'kpt_shape', and the rows fit a box and {columns.keypoints} keypoints, so they "
                "were read as that. If they are polygons, add 'task: segment' to data.yaml"
            )
            labels.problems.append(Problem("further columns", message, first.entry.file, first.box.line))
    for entry, box, values in rows:
        try:
            columns.fill(box, values)
            if box.x1 > 2 or box.y1 > 2:
                raise LabelError(_NOT_PIXELS, box.line)
        except LabelError as fault:
            entry.fault = entry.fault or fault.with_traceback(None)
    if extended := [row for row in rows if row.box.attributes]:
        entry, box, _ = extended[0]
        message = f"{len(extended):,} rows have further columns, kept as {' and '.join(box.attributes or ())}"
        labels.problems.append(Problem("further columns", message, entry.file, box.line))
    return columns if any(not row.entry.fault for row in rows) else Columns()


def _names_from_text_file(labels: Labels) -> dict[int, str]:
    files = [file for file in labels.all_files if f"/{file}".lower().endswith(_NAMES_FILES)]
    found = [read_names_file(labels.root / file) for file in files]
    for file, names in zip(files, found, strict=True):
        if names != found[0]:
            raise WeathersynError(f"{labels.root}: {files[0]} and {file} name the classes differently")
    return found[0] if found else {}


def _parse(names: dict[str, str], long_rows: list[LongRow], data: bytes, file: str) -> Entry:
    """Rows of more than five columns get their corners later, once all of them have been seen."""
    entry, waiting = Entry(stem_of(file), file, [], fractions=True), []
    for line, fields in rows_of(data):
        try:
            if len(fields) > 5:
                box = Box(names.get(fields[0]) or _label(fields[0], names, line), 0, 0, 0, 0, False, None, line)
                waiting.append(LongRow(entry, box, array("d", map(float, fields[1:]))))
            else:
                id, x_text, y_text, width, height = fields
                x, y, half_width, half_height = float(x_text), float(y_text), float(width) / 2, float(height) / 2
                label = names.get(id) or _label(id, names, line)
                box = Box(label, x - half_width, y - half_height, x + half_width, y + half_height, False, None, line)
        except ValueError:
            raise LabelError(f"expected 'class cx cy w h' or a polygon, got {' '.join(fields)[:80]!r}", line) from None
        if box.x1 > 2 or box.y1 > 2:
            raise LabelError(f"{_NOT_PIXELS}, in {' '.join(fields)[:80]!r}", line)
        entry.boxes.append(box)
    long_rows += waiting
    return entry


def _label(text: str, names: dict[str, str], line: int) -> str:
    value = float(text)
    if not 0 <= value <= MAX_CLASS_ID or value % 1:
        raise LabelError(f"expected a class id from 0 to {MAX_CLASS_ID}, got {text}", line)
    id = str(int(value))
    if names and id not in names:
        raise LabelError(f"class id {id} has no name: there are {len(names)} classes, counted from 0", line)
    return names.get(id, id)


FORMAT = Format(
    "yolo",
    {".txt": rb"(?m)^[ \t]*\d[\d.e+]*([ \t]+[-+\d.][-+\d.,eE]*){4}"},
    read,
    file_per_image=True,
    skips_empty_files=True,
)
