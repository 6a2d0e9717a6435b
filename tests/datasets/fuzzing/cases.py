"""One case: damage a file of a dataset, run the commands on it, and check what they give or say."""

import json
import random
import shutil
import signal
import warnings
import zipfile
from contextlib import contextmanager
from functools import cache
from math import inf
from pathlib import Path
from typing import NamedTuple
from xml.etree import ElementTree

import msgspec

from tests.datasets.fuzzing.mutations import mutated, undated
from tests.datasets.layouts import LAYOUTS
from weathersyn import WeathersynError, convert, inspect, read_dataset
from weathersyn.datasets.formats.yolo_config import CONFIG_SUFFIXES
from weathersyn.datasets.model import ANY_CLASS
from weathersyn.datasets.paths import is_image, list_files

_PATIENCE_S = 3
"""Of this process's CPU time, so that a busy machine is not taken for a hang."""


class Target(NamedTuple):
    """A dataset that may be written to."""

    name: str
    source: Path
    format: str
    files: list[Path]
    """Those to damage."""


def label_files(root):
    return [root / name for name in list_files(root) if not is_image(name)]


def layout_targets(layout, folder):
    """A layout with its images, without them, zipped, and named by its YOLO configuration."""
    name, format = layout.__name__, LAYOUTS[layout]
    whole, bare, archive = (folder / name / part for part in ("whole/data", "bare/data", "data.zip"))
    image = whole / next(iter(layout(whole)))
    shutil.copytree(whole, bare, ignore=lambda _, names: list(filter(is_image, names)))
    for path in (*whole.rglob("*.vbb"), *bare.rglob("*.vbb")):
        path.write_bytes(undated(path.read_bytes()))
    with zipfile.ZipFile(archive, "w") as zipped:
        for file in list_files(whole):
            zipped.writestr(zipfile.ZipInfo(file), (whole / file).read_bytes(), zipfile.ZIP_DEFLATED)
    configs = [file for file in label_files(whole) if file.suffix in CONFIG_SUFFIXES]
    return [
        Target(name, whole, format, [*label_files(whole) * 8, image]),
        Target(f"{name}-bare", bare, format, label_files(bare)),
        Target(f"{name}-zip", archive, format, [archive]),
        *(Target(f"{name}-config", file, format, [file]) for file in configs),
    ]


class Hang(BaseException):
    """Not an Exception, which the code under test might catch."""


@contextmanager
def _strictly():
    def give_up(*_):
        raise Hang

    handler = signal.signal(signal.SIGPROF, give_up)
    signal.setitimer(signal.ITIMER_PROF, _PATIENCE_S)
    try:
        # Recorded, since a warning that is raised can be caught.
        with warnings.catch_warnings(record=True, action="always") as caught:
            # An unpacked zip is meant to be removed when its dataset is dropped.
            warnings.filterwarnings("ignore", "Implicitly cleaning up", ResourceWarning)
            yield
        assert not caught, f"warning: {caught[0].message}"
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        signal.signal(signal.SIGPROF, handler)


def run_case(target, seed, out):
    """Return "refused" or "read". Any exception is a fault, and has the case in its notes."""
    rng = random.Random(f"{target.name}/{seed}")
    path = rng.choice(target.files)
    original = path.read_bytes()
    damaged = mutated(original, path.suffix, rng)
    format, to = rng.choice([None, target.format]), rng.choice(["coco", "yolo", "voc"])
    broken = _files_read(target.source).get(path) if _is_broken(damaged, path.suffix) else None
    path.write_bytes(damaged)
    try:
        with _strictly():
            return _exercise(target, format, to, out, broken, decode=is_image(path.name) or rng.random() < 0.1)
    except (Exception, Hang) as fault:
        same = next((i for i, (a, b) in enumerate(zip(original, damaged, strict=False)) if a != b), 0)
        fault.add_note(f"case {target.name}/{seed}: format={format}, to={to}, {path.name} from byte {same}:")
        fault.add_note(repr(damaged[max(same - 40, 0) :][:400]))
        raise
    finally:
        path.write_bytes(original)
        shutil.rmtree(out, ignore_errors=True)


@cache
def _files_read(source):
    """A sample from each label file that counts while it is whole."""
    try:
        samples = read_dataset(source).samples
    except WeathersynError:
        return {}
    return {root / sample.label_file: sample for sample in samples for root in (source, source.parent)}


def _is_broken(data, suffix):
    """A whole file may rightly have nothing to say."""
    try:
        {".json": json.loads, ".xml": ElementTree.fromstring, ".txt": bytes.decode}.get(suffix, bytes)(data)
    except (ValueError, LookupError, RecursionError, ElementTree.ParseError):
        return True
    return False


def _exercise(target, format, to, out, broken, decode):
    try:
        dataset = read_dataset(target.source, format=format)
        _check_dataset(dataset)
        mentioned = {sample.label_file for sample in dataset.samples} | {problem.file for problem in dataset.problems}
        left_out = {problem.file for problem in dataset.problems if problem.kind == "unlabelled image"}
        assert not broken or broken.label_file in mentioned or broken.name in left_out, "passed over in silence"
        _check_json(inspect(target.source, format=format, quick=not decode, workers=1))
        if not all(sample.width for sample in dataset.samples):  # `convert` asks for the images
            return "read"
        converted = convert(dataset, out, to=to, labels_only=not decode, workers=1)
    except WeathersynError as error:
        message = str(error)
        names = {target.source.name, *(path.name for path in target.files)}
        assert str(target.source.parent) in message or any(name in message for name in names - {"data"}), (
            f"names no file: {message[:200]}"
        )
        message.encode()
        return "refused"
    written = read_dataset(out, format=to)
    assert len(written.samples) == converted.images, "images are lost on reading the conversion"
    return "read"


def _check_dataset(dataset):
    for sample in dataset.samples:
        for box in sample.boxes:
            assert 0 <= box.x0 < box.x1 <= (sample.width or inf), f"outside the image: {box}"
            assert 0 <= box.y0 < box.y1 <= (sample.height or inf), f"outside the image: {box}"
            assert box.label in dataset.classes or (box.ignore and box.label == ANY_CLASS), f"of no class: {box}"
    assert all(problem.file and problem.message for problem in dataset.problems)
    _check_json([dataset.classes, dataset.samples, dataset.problems])


def _check_json(value):
    """Fails on a number that is not finite, and on text that is not Unicode."""
    json.dumps(msgspec.to_builtins(value, enc_hook=list), allow_nan=False, ensure_ascii=False).encode()
