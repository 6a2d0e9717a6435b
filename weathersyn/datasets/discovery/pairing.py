"""Joining what the labels say with the images on disk, the same way for every format."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from math import isfinite

from msgspec.structs import replace

from weathersyn.datasets.boxes import cleaned, onto_real_size, resized, turned_upright, were_drawn_unturned
from weathersyn.datasets.formats import FORMATS
from weathersyn.datasets.formats.base import Entry, Format, LabelError, Labels
from weathersyn.datasets.image_index import Fit, ImageIndex, Mention
from weathersyn.datasets.images import ImageError, read_header
from weathersyn.datasets.masks import attached
from weathersyn.datasets.model import ANY_CLASS, SPLITS, BenchmarkLabels, Box, Dataset, Problem, Sample, Split
from weathersyn.datasets.paths import fold, folder_of, is_image, printable, roboflow_family, split_named_in, stem_of
from weathersyn.errors import WeathersynError

_MAX_SIDE_PX = 1 << 24
"""Far past any image, and small enough for sums and products of sides to stay exact."""
_FILE_NAME = re.compile(r"""[^\s,;"'<>/\\]+""")


def assemble(files: dict[str, list[str]], labels: Labels) -> Dataset:
    """Read the `files` of each format. The first format's rules hold for pairing them with images."""
    format, entries = FORMATS[next(iter(files))], list[Entry]()
    for name, labels.files in files.items():
        entries += FORMATS[name].read(labels)
    for entry in entries:
        entry.image = entry.image.replace("\\", "/")
        if not (0 < entry.width <= _MAX_SIDE_PX and 0 < entry.height <= _MAX_SIDE_PX):
            entry.width = entry.height = 0
    _mark_fractions(entries, labels)
    problems = labels.problems
    paired, unpaired = _pair(entries, labels.images, format, problems)
    if paired or not entries:
        for entry in unpaired:
            _leave_out(entry, problems, "missing image", f"no image was found for '{entry.image}'")
        _add_unlabelled(paired, format, labels)
        found = (_with_image(name, paired[name], labels) for name in sorted(paired))
    else:
        advice = "no image was found, so this is what the labels list; give their folder with --images"
        if labels.images.names:
            advice = (
                f"no image was found for any label: they name '{entries[0].image}', "
                f"while the images have names like '{labels.images.names[0]}'"
            )
        problems.append(Problem("no images", advice, "."))
        found = (_without_image(entry, format, problems) for entry in unpaired)
    samples = [sample for sample in found if sample]
    classes = _unify_classes(labels.classes, samples, problems)
    spellings = {fold(name): name for name in classes}
    described = *labels.metadata.skeletons, *labels.metadata.supercategories
    labels.metadata.rename_classes(
        {name: spellings[key] for name in described if (key := fold(_tidied(name))) in spellings}
    )
    for problem in problems:
        problem.file, problem.message = printable(problem.file), printable(problem.message)
    return Dataset("+".join(files), classes, samples, problems, metadata=labels.metadata)


def _mark_fractions(entries: list[Entry], labels: Labels) -> None:
    """Some converters leave boxes in fractions of the image's size, in formats that are meant to hold pixels."""
    tiny = [
        entry
        for entry in entries
        if entry.boxes
        and not entry.fractions
        and all(
            -0.5 < b.x0 <= 1 and -0.5 < b.y0 <= 1 and 0 < b.x1 - b.x0 <= 1.05 and 0 < b.y1 - b.y0 <= 1.05
            for b in entry.boxes
        )
    ]
    if not any(value % 1 for entry in tiny for box in entry.boxes for value in box.corners):
        return
    for entry in tiny:
        if past := next((box for box in entry.boxes if max(box.x1, box.y1) > 1.05), None):
            raise WeathersynError(
                f"{labels.root / entry.file}: expected boxes in pixels. Those of {entry.image} are fractions, and one "
                f"ends at ({past.x1:g}, {past.y1:g}), so they may be centres or corners too"
            )
        entry.fractions = True
        for box in entry.boxes:
            box.area = None
    message = f"the boxes of {len(tiny):,} images are in fractions of the image's size, and were scaled to pixels"
    labels.problems.append(Problem("fractions", message, tiny[0].file))


def _mention(entry: Entry, format: Format, index: ImageIndex) -> Mention:
    if not format.signatures:  # the entry is the image itself
        return Mention(entry.image, "")
    folder, hints = folder_of(entry.file), format.usual_folder
    if format.file_per_image:
        return Mention(entry.image, folder, hints, split_named_in(folder), entry.split, is_stem=True)
    if not index.has_stem(stem := stem_of(entry.file)):  # `day.json` may label the folder `day`
        hints = f"{hints}/{stem}"
    return Mention(entry.image, folder, hints, split_named_in(entry.file), entry.split)


def _leave_out(entry: Entry, problems: list[Problem], kind: str, reason: str, line: int | None = None) -> None:
    problems.append(Problem(kind, f"{reason}; left out", entry.file, line, images=1, boxes=len(entry.boxes)))


def _pair(
    entries: list[Entry], index: ImageIndex, format: Format, problems: list[Problem]
) -> tuple[dict[str, Entry], list[Entry]]:
    mentions = [_mention(entry, format, index) for entry in entries]
    paired: dict[str, Entry] = {}
    fits: dict[str, Fit] = {}
    unpaired = []
    for entry, mention, (names, fit, _) in zip(entries, mentions, index.match(mentions), strict=True):
        entry.split = entry.split or mention.split
        if len(names) > 1:
            raise WeathersynError(
                f"{entry.file}: '{entry.image}' could be {names[0]} or {names[1]}; "
                "rename one, or give the right folder with `images`"
            )
        if not names:
            unpaired.append(entry)
            continue
        name = names[0]
        rival = paired.setdefault(name, entry)
        if rival is entry:
            fits[name] = fit
        elif _same_boxes(rival, entry):
            _keep_on_test_side(name, rival, entry, problems)
        elif (rival.file, rival.image) == (entry.file, entry.image):
            rival.boxes += entry.boxes
            rival.fault = LabelError(f"lists '{entry.image}' twice, with different boxes")
        elif fit == fits[name] or _same_name(rival, entry, format):
            raise WeathersynError(
                f"{rival.file} and {entry.file} give different boxes for {name}; "
                "name the one label file or folder to read"
            )
        elif fit > fits[name]:
            unpaired.append(rival)
            paired[name], fits[name] = entry, fit
        else:
            unpaired.append(entry)
    return paired, unpaired


def _same_name(first: Entry, second: Entry, format: Format) -> bool:
    """Whether two label sets, such as `v1.json` and `fixed/v2.json`, speak of one image."""
    return not format.file_per_image and (first.image, first.split) == (second.image, second.split)


def _same_boxes(first: Entry, second: Entry) -> bool:
    return {box.key for box in first.boxes} == {box.key for box in second.boxes}


def _keep_on_test_side(name: str, kept: Entry, other: Entry, problems: list[Problem]) -> None:
    splits = [split for split in SPLITS if split in (kept.split, other.split)]
    if len(splits) > 1:
        problems.append(Problem("leak", f"is listed in {' and '.join(splits)}; kept in {splits[-1]} alone", name))
    kept.split = splits[-1] if splits else None


def _add_unlabelled(paired: dict[str, Entry], format: Format, labels: Labels) -> None:
    """An image without labels is background only where its tool writes no file for those, and labelled its folder."""

    def place_of(name: str) -> tuple[str, Split | None]:
        return folder_of(name), (labels.listed or {}).get(name) or labels.splits_by_stem.get(fold(stem_of(name)))

    unlabelled = [name for name in labels.images.names if name not in paired]
    may_be_background = unlabelled and format.skips_empty_files and not labels.is_one_file
    labelled_places = set(map(place_of, paired)) if may_be_background else set()
    labelled_places |= {(folder, None) for folder, _ in labelled_places}
    elsewhere = _labelled_elsewhere(labels, paired) if may_be_background else {}
    for name in unlabelled:
        if name in elsewhere:
            message = f"may hold the labels of {name}, and is not one of the {format.name} files; the image is left out"
            labels.problems.append(Problem("other labels", message, elsewhere[name], images=1))
        elif place_of(name) in labelled_places:
            paired[name] = Entry(name, name, [], split=place_of(name)[1])
            labels.problems.append(
                Problem("no label file", "has no label file; kept as an image without objects", name)
            )
        else:
            labels.problems.append(Problem("unlabelled image", "the labels do not cover it; left out", name, images=1))


def _labelled_elsewhere(labels: Labels, paired: dict[str, Entry]) -> dict[str, str]:
    """For an image, a file that was not read and is named after it, or that names it and no labelled image."""
    index, found = labels.images, {}
    own = [file for file in labels.unread if index.has_stem(stem_of(file))]
    mentions = [Mention(stem_of(f), folder_of(f), split=split_named_in(folder_of(f)), is_stem=True) for f in own]
    for file, match in zip(own, index.match(mentions), strict=True):
        if os.path.isfile(path := f"{labels.root}/{file}") and os.path.getsize(path):
            found.update(dict.fromkeys(match.names, file))
    by_stem = {fold(stem_of(name)): name for name in index.names if name not in paired}
    for file in sorted(set(labels.unread) - set(own)):
        with suppress(LabelError, WeathersynError):
            words = set(_FILE_NAME.findall(labels.read(file).decode(errors="replace")))
            named = {stem for word in words if is_image(word) and index.has_stem(stem := fold(stem_of(word)))}
            if named <= by_stem.keys():
                found.update((by_stem[stem], file) for stem in named)
    return found


def _with_image(name: str, entry: Entry, labels: Labels) -> Sample | None:
    problems, path = labels.problems, f"{labels.image_root}/{name}"
    if entry.fault:
        _leave_out(entry, problems, "bad labels", f"{entry.fault}; {name} is", entry.fault.line)
        return None
    if entry.skipped or (labels.listed is not None and name not in labels.listed):
        _leave_out(entry, problems, "not selected", f"{name} {entry.skipped or 'is in none of the listed splits'}")
        return None
    try:
        header = read_header(path)
    except ImageError as error:
        problems.append(Problem("unreadable image", f"{error}; left out", name, images=1, boxes=len(entry.boxes)))
        return None
    boxes, stated, size = entry.boxes, (entry.width, entry.height), (header.width, header.height)
    is_unturned = not entry.fractions and were_drawn_unturned(boxes, stated, header, entry.drawn_upright)
    if entry.fractions:
        boxes = resized(boxes, (1, 1), size)
    elif is_unturned:
        boxes = [turned_upright(box, header, labels.metadata.skeletons) for box in boxes]
    elif entry.width and stated != size and not (header.turn >= 5 and stated == size[::-1]):
        mismatch = f"{name} is {header.width}x{header.height}, but its labels say {entry.width}x{entry.height}"
        try:
            boxes, remedy = onto_real_size(boxes, stated, size)
        except ImageError as error:
            _leave_out(entry, problems, "wrong size", f"{mismatch}: {error}")
            return None
        problems.append(Problem("wrong size", f"{mismatch}: {remedy}", entry.file))
    if header.turn != 1:
        what = "were drawn before that, and are turned with it" if is_unturned else "are taken to be on the result"
        message = f"is turned or mirrored by its EXIF orientation {header.turn}; its labels {what}"
        problems.append(Problem("turned image", message, name))
    split = labels.listed[name] if labels.listed else entry.split or split_named_in(folder_of(name))
    group = entry.group or roboflow_family(name)
    file = printable(entry.file)
    sample = Sample(printable(name), path, *size, boxes, split, group, entry.attributes, header.plain, file)
    sample.orientation, sample.credits, sample.coco_id = header.orientation, entry.credits, entry.coco_id
    sample.boxes, sample.benchmark = cleaned(sample, *size, problems), _benchmark_labels(entry, size)
    if name in labels.masks:
        sample.masks = attached(labels.masks[name], labels.image_root, sample, is_unturned, problems) or None
    return sample


def _without_image(entry: Entry, format: Format, problems: list[Problem]) -> Sample | None:
    if entry.fault or entry.skipped:
        kind, line = ("bad labels", entry.fault.line) if entry.fault else ("not selected", None)
        _leave_out(entry, problems, kind, f"{entry.image}: {entry.fault or entry.skipped}", line)
        return None
    width, height = (entry.width, entry.height) if entry.width else format.usual_size
    boxes = resized(entry.boxes, (1, 1), (width, height)) if entry.fractions and width else entry.boxes
    unknown_side = 1.0 if entry.fractions else _MAX_SIDE_PX
    name = printable(entry.image if "/" in entry.image else f"{folder_of(entry.file)}/{entry.image}".lstrip("/"))
    group, file = entry.group or roboflow_family(name), printable(entry.file)
    sample = Sample(name, None, width, height, boxes, entry.split, group, entry.attributes, True, file)
    sample.boxes, sample.credits = (
        cleaned(sample, width or unknown_side, height or unknown_side, problems),
        entry.credits,
    )
    sample.benchmark, sample.coco_id = _benchmark_labels(entry, (width, height)), entry.coco_id
    return sample


def _benchmark_labels(entry: Entry, size: tuple[int, int]) -> BenchmarkLabels | None:
    given = entry.benchmark
    if given is None or min(given.size) > 0:
        return given
    size = (entry.width, entry.height) if entry.width else size
    if given.name == "caltech" and size != FORMATS["caltech"].usual_size:  # KAIST has the same format and names
        return None
    boxes = tuple(box for box in given.boxes if isfinite(sum(box[:4]) + box.visible))
    return replace(given, boxes=boxes, size=size)


def _tidied(class_name: str) -> str:
    """One line with plain spaces, as a recipe's author would type it and `classes.txt` can hold it."""
    name = " ".join(class_name.replace("\0", " ").split()) or "unnamed"
    return name.strip("<>") if name == ANY_CLASS else name


def _of_a_class(samples: list[Sample]) -> Iterator[Box]:
    return (box for sample in samples for box in sample.boxes if not (box.ignore and box.label == ANY_CLASS))


def _unify_classes(declared: Iterable[str], samples: list[Sample], problems: list[Problem]) -> list[str]:
    """The declared classes in their order, then the others sorted. `Person` and `person` are one class."""
    counts = Counter(box.label for box in _of_a_class(samples))
    spelling: dict[str, str] = {}
    used = sorted(counts, key=lambda name: (fold(_tidied(name)), -counts[name], name.swapcase()))
    for name in map(_tidied, (*declared, *used)):
        spelling.setdefault(fold(name), name)
    respelt = {name: new for name in used if (new := spelling[fold(_tidied(name))]) != name}
    if respelt:
        problems += (Problem("class spelling", f"{old!r} was read as {new!r}", ".") for old, new in respelt.items())
        for box in _of_a_class(samples):
            box.label = respelt.get(box.label, box.label)
    return list(spelling.values())
