"""Choosing what of a dataset to keep: classes, boxes and images."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from weathersyn.datasets.model import ANY_CLASS, Attributes, Dataset, Problem, Sample, left_out
from weathersyn.datasets.paths import fold
from weathersyn.errors import WeathersynError, unknown

Where = Mapping[str, Sequence[Any]]
"""For each attribute, the values that are accepted."""


def map_classes(dataset: Dataset, classes: Mapping[str, Sequence[str]], ignore: Mapping[str, Sequence[str]]) -> bool:
    """Rename and merge classes, turn some into ignore regions, and drop the rest. Returns whether any object is left.

    Both maps go from a new class to the source's names for it. A class always takes in its own name.
    """
    targets = {fold(name): (new, False) for new, names in classes.items() for name in (new, *names)}
    targets |= {fold(name): (new, True) for new, names in ignore.items() for name in names}
    fate = {label: targets.get(fold(label)) for label in dataset.classes} | {ANY_CLASS: (ANY_CLASS, True)}
    matched = False
    for sample in dataset.samples:
        kept = []
        dropped: Counter[str] = Counter()
        for box in sample.boxes:
            target = fate[box.label]
            if target is None:
                dropped[box.label] += 1
                continue
            label, is_ignored = target
            if is_ignored and label != ANY_CLASS:
                box = replace(box, ignore=True, attributes={"original_class": box.label, **(box.attributes or {})})
            kept.append(box if box.label == label else replace(box, label=label))
            matched = matched or not box.ignore
        sample.boxes = kept
        if sample.benchmark and sample.benchmark.pedestrians:
            label, is_ignored = targets.get(fold(sample.benchmark.pedestrians), ("", True))
            sample.benchmark = None if is_ignored else replace(sample.benchmark, pedestrians=label)
        if dropped:
            listing = ", ".join(f"{count} '{label}'" for label, count in dropped.items())
            message = f"not among the recipe's classes, so left out: {listing}"
            dataset.problems.append(Problem("unmapped class", message, sample.name, boxes=dropped.total()))
    dataset.classes = list(classes)
    dataset.metadata.rename_classes({label: target[0] for label, target in fate.items() if target})
    return matched


def ignore_boxes(dataset: Dataset, where: Where) -> int:
    """Turn boxes with any of these attribute values into ignore regions, and count them."""
    tests = [accepting({key: values}) for key, values in where.items()]
    count = 0
    for sample in dataset.samples:
        for box in sample.boxes:
            if box.attributes and not box.ignore and any(test(box.attributes) for test in tests):
                box.ignore = True
                count += 1
    return count


def keep_images_where(dataset: Dataset, where: Where) -> None:
    """Keep the images that have one of the given values for every given attribute. `split` counts as one."""
    if not where:
        return

    for key, wanted in where.items():
        present = {text for sample in dataset.samples for text in _texts(_described(sample).get(key))}
        if not present:
            raise WeathersynError(unknown("attribute", key, {k: None for s in dataset.samples for k in _described(s)}))
        if not present & set(_texts(wanted)):
            raise WeathersynError(unknown(f"value of '{key}'", wanted[0], sorted(present)[:30]))
    accepts = accepting(where)
    keep_images(dataset, lambda sample: accepts(_described(sample)), f"does not match the filter on {', '.join(where)}")
    if not dataset.samples:
        raise WeathersynError(f"no image has the wanted {' and '.join(where)} together")


def _described(sample: Sample) -> Attributes:
    return {"split": sample.split, **sample.attributes}


def keep_images(dataset: Dataset, wanted: Callable[[Sample], bool], reason: str) -> None:
    kept = []
    for sample in dataset.samples:
        if wanted(sample):
            kept.append(sample)
        else:
            dataset.problems.append(left_out(sample, "not selected", reason))
    dataset.samples = kept


def _texts(value: Any) -> list[str]:
    """Values are compared as text, since one format writes 1 where another writes "1" or true."""
    values = value if isinstance(value, list | tuple) else [] if value is None else [value]
    texts = (fold(str(value)).removesuffix(".0") for value in values)
    return [{"1": "true", "0": "false"}.get(text, text) for text in texts]


def accepting(where: Where) -> Callable[[Attributes], bool]:
    wanted = {key: set(_texts(values)) for key, values in where.items()}
    return lambda attributes: all(not values.isdisjoint(_texts(attributes.get(key))) for key, values in wanted.items())
