"""Taking a dataset that a program made or changed, with the checks that one on disk gets."""

import os
from contextlib import suppress
from copy import deepcopy
from pathlib import Path

from msgspec.structs import replace

from weathersyn.datasets.boxes import cleaned
from weathersyn.datasets.images import ImageError, read_header
from weathersyn.datasets.model import ANY_CLASS, SPLITS, Dataset, Problem, Sample
from weathersyn.errors import WeathersynError, unknown


def checked_copy(given: Dataset) -> Dataset:
    """Copy it, so that the caller's stays as it is, with each image's size checked and its boxes clipped."""
    problems = deepcopy(given.problems)
    samples = [_checked(sample, given.classes, problems) for sample in given.samples]
    if not samples:
        raise WeathersynError("the dataset has no samples")
    classes, metadata = list(given.classes), deepcopy(given.metadata)
    return replace(given, classes=classes, samples=samples, problems=problems, metadata=metadata)


def _checked(given: Sample, classes: list[str], problems: list[Problem]) -> Sample:
    name = given.name if isinstance(given.name, str) else Path(given.name).as_posix()
    boxes = [
        replace(box, x0=float(box.x0), y0=float(box.y0), x1=float(box.x1), y1=float(box.y1)) for box in given.boxes
    ]
    sample = replace(given, name=name, width=int(given.width), height=int(given.height), boxes=boxes)
    if sample.split not in (None, *SPLITS):
        raise WeathersynError(f"{name}: {unknown('split', sample.split, SPLITS)}")
    if strange := {box.label for box in boxes} - {*classes, ANY_CLASS}:
        raise WeathersynError(f"{name} has a box of the {unknown('class', min(strange), classes)}")
    if sample.path:
        sample.path = os.path.abspath(sample.path)
        with suppress(ImageError):  # which is reported by whatever needs the pixels
            header = read_header(sample.path)
            if (sample.width, sample.height) not in ((0, 0), header[:2]):
                raise WeathersynError(
                    f"{name} is {header.width}x{header.height} when upright, but its sample says "
                    f"{sample.width}x{sample.height}"
                )
            sample.width, sample.height, sample.orientation, sample.plain = header[:4]
    if sample.width:
        sample.boxes = cleaned(sample, sample.width, sample.height, problems)
    return sample
