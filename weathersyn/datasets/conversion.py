"""Writing a dataset in another format, without weather."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple
from zlib import crc32

from msgspec.structs import replace

from weathersyn._utils.output import (
    check_no_links_into,
    check_output,
    edited_files,
    own_files,
    refuse_edited,
    replacing,
    write_file,
)
from weathersyn._utils.parallel import map_in_order
from weathersyn.datasets.boxes import drop_repeats
from weathersyn.datasets.discovery.reading import Location, read_dataset
from weathersyn.datasets.duplicates.scene_records import SceneRecord, write_scenes
from weathersyn.datasets.formats import voc
from weathersyn.datasets.formats.coco import CocoWriter
from weathersyn.datasets.formats.yolo import YoloWriter, split_folders
from weathersyn.datasets.images import ImageError, encode, is_whole, load, read_bytes
from weathersyn.datasets.masks import mask_bytes, mask_folders, mask_suffix
from weathersyn.datasets.model import MODEL_LABELLED, MODEL_LABELLED_FILE, Dataset, Problem, Sample, left_out
from weathersyn.datasets.paths import IMAGE_SUFFIXES, stem_of, unique_stems
from weathersyn.datasets.problems import write_problems
from weathersyn.datasets.selection import ignore_boxes
from weathersyn.errors import WeathersynError, unknown

_KIND = "converted dataset"


@dataclass(frozen=True, repr=False)
class Converted:
    out: Path
    images: int
    boxes: int
    """As written, ignore regions included."""
    problems: list[Problem]
    notes: list[str]


@dataclass
class _Target:
    """The folder that is being written."""

    root: Path
    checksums: dict[str, int]
    yolo_task: str | None
    notes: list[str] = field(default_factory=list)

    def write(self, name: str, content: bytes | memoryview) -> None:
        write_file(f"{self.root}/{name}", content)
        self.checksums[name] = crc32(content)

    def make_folders_for(self, names: list[str]) -> None:
        for folder in {name.rpartition("/")[0] for name in names}:
            (self.root / folder).mkdir(parents=True, exist_ok=True)


def convert(
    dataset: Location | Dataset,
    out: Location,
    *,
    to: str,
    format: str | None = None,
    images: Location | None = None,
    frame_step: int = 1,
    labels_only: bool = False,
    keep_difficult: bool = False,
    yolo_task: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Converted:
    """Write `dataset` into `out` as "coco", "yolo" or "voc", with its splits and a copy of its images and masks.

    YOLO cannot mark ignore regions or `difficult` boxes, so they are left out, the latter unless `keep_difficult`. Its
    rows are those of `yolo_task`, by default the one that keeps the most shapes. `overwrite` replaces an earlier
    conversion even if files of it were edited, or its images would be lost.
    """
    _check_format(to)
    if yolo_task and to != "yolo":
        raise WeathersynError("`yolo_task` applies only to `to='yolo'`")
    out = Path(out).expanduser()
    if not isinstance(dataset, Dataset):
        check_output(out, [Path(dataset).expanduser()], kind=_KIND)
    data = read_dataset(dataset, format=format, images=images, frame_step=frame_step)
    return write_dataset(
        data,
        out,
        to,
        labels_only=labels_only,
        keep_difficult=keep_difficult,
        yolo_task=yolo_task,
        overwrite=overwrite,
        workers=workers,
        progress=progress,
    )


def _check_format(to: str) -> None:
    if to not in _LAYOUTS:
        raise WeathersynError(unknown("output format", to, _LAYOUTS))


def check_conversion(out: Path, to: str, *, kind: str, overwrite: bool) -> None:
    """Refuse now what `write_dataset` would refuse, where making the dataset takes long."""
    _check_format(to)
    check_output(out, kind=kind)
    if not overwrite:
        _refuse_losses(out, labels_only=False)


def write_dataset(
    data: Dataset,
    out: Path,
    to: str,
    *,
    kind: str = _KIND,
    labels_only: bool = False,
    keep_difficult: bool = False,
    yolo_task: str | None = None,
    overwrite: bool = False,
    workers: int | None = None,
    progress: bool = False,
) -> Converted:
    """Write a dataset that has been read, and use it up. It replaces only an earlier result of the same `kind`."""
    layout = _LAYOUTS[to]
    for sample in data.samples:
        if not sample.width:
            raise WeathersynError(f"the labels do not tell the size of {sample.name}; give the images with `images`")
    labels_only = labels_only or not all(sample.path for sample in data.samples)
    check_no_links_into(out, data.files())
    drop_repeats(data)
    if to == "yolo":
        _drop_ignore_regions(data, keep_difficult)
    checksums: dict[str, int] = {}
    with replacing(out, data.locations, kind=kind, checksums=checksums) as root:
        if not overwrite:
            _refuse_losses(out, labels_only)
        target, stems = _Target(root, checksums, yolo_task), unique_stems(data.samples)
        _record_scenes(root, data.samples, stems)
        places = [f"{layout.image_folder(sample)}/{stem}" for sample, stem in zip(data.samples, stems, strict=True)]
        target.make_folders_for(places)
        if labels_only:
            for sample, place in zip(data.samples, places, strict=True):
                sample.name = place + _suffix(sample)
        else:
            _copy_images(target, data, places, workers, progress)
        _copy_masks(target, data.samples, workers)
        layout.write_labels(target, data)
        if mark := _model_mark(data):
            target.write(MODEL_LABELLED_FILE, f"{mark}\n".encode())
        write_problems(root, data.problems)
    boxes = sum(len(sample.boxes) for sample in data.samples)
    return Converted(out, len(data.samples), boxes, data.problems, target.notes)


def _model_mark(data: Dataset) -> str:
    """The sentence that says which model made the labels, on one line. Empty if none did."""
    return " ".join(str(data.metadata.info.get(MODEL_LABELLED, "")).split())


def _refuse_losses(out: Path, labels_only: bool) -> None:
    refuse_edited(out, edited_files(out))
    earlier = own_files(out) if labels_only else ()
    if images := [name for name in earlier if name.startswith(("images/", "JPEGImages/")) and (out / name).exists()]:
        raise WeathersynError(
            f"{out} holds {len(images):,} images of an earlier conversion, such as {min(images)}, and this one writes "
            "only labels. Choose another folder; `overwrite=True` deletes them"
        )


def _record_scenes(root: Path, samples: list[Sample], stems: list[str]) -> None:
    """What relates images and their new names would not tell: their groups, and the names that had to change."""
    records = [
        SceneRecord(sample.first_name or sample.name, stem, group=sample.group)
        for sample, stem in zip(samples, stems, strict=True)
        if sample.group or stem != stem_of(sample.first_name or sample.name)
    ]
    if records:
        write_scenes(root, records)


def _drop_ignore_regions(data: Dataset, keep_difficult: bool) -> None:
    ignore_boxes(data, {} if keep_difficult else {"difficult": [True]})
    for sample in data.samples:
        kept = [box for box in sample.boxes if not box.ignore]
        if lost := len(sample.boxes) - len(kept):
            message = f"YOLO cannot mark ignore regions or difficult boxes; {lost} left out"
            data.problems.append(Problem("ignore region", message, sample.name, boxes=lost))
            sample.boxes = kept


def _suffix(sample: Sample) -> str:
    return sample.name[sample.name.rfind(".") :] if sample.name.lower().endswith(IMAGE_SUFFIXES) else ".jpg"


def _copy_images(target: _Target, data: Dataset, places: list[str], workers: int | None, progress: bool) -> None:
    jobs = list(zip(data.samples, places, strict=True))
    results = map_in_order(
        partial(_copy_image, target), jobs, workers=workers, progress="copying" if progress else None
    )
    data.samples = []
    for result in results:
        (data.samples if isinstance(result, Sample) else data.problems).append(result)  # type: ignore[arg-type]
    if not data.samples:
        raise WeathersynError(f"no image can be read. The last: {data.problems[-1]}")


def _copy_image(target: _Target, job: tuple[Sample, str]) -> Sample | Problem:
    """A copy rather than a link, since Ultralytics rewrites some images in place."""
    sample, place = job
    try:
        data, suffix = read_bytes(str(sample.path)), _suffix(sample).lower()
        if not (sample.plain and is_whole(data)):  # so that the boxes sit on the objects in any viewer
            suffix = ".jpg" if suffix in (".jpg", ".jpeg", ".jfif") else ".png"
            data = encode(load(sample), suffix)
    except ImageError as error:
        return left_out(sample, "unreadable image", str(error))
    target.write(place + suffix, data.data)
    return replace(sample, name=place + suffix)


def _copy_masks(target: _Target, samples: list[Sample], workers: int | None) -> None:
    """Each lies in its own folder as its image does in the images' folder."""
    folders = mask_folders(samples)
    jobs = {
        f"{folders[layer]}/{sample.name.partition('/')[2].rpartition('.')[0]}{mask_suffix(mask)}": (mask, sample)
        for sample in samples
        for layer, mask in (sample.masks or {}).items()
    }

    def copy(name: str) -> None:
        mask, sample = jobs[name]
        target.write(name, mask_bytes(mask, (sample.width, sample.height)))

    if jobs:
        target.make_folders_for(list(jobs))
        list(map_in_order(copy, list(jobs), workers=workers))
        target.notes.append(f"The {len(jobs):,} mask images are in {' and '.join(folders.values())}.")


def _by_split(data: Dataset, otherwise: str) -> dict[str, list[Sample]]:
    splits: dict[str, list[Sample]] = defaultdict(list)
    for sample in data.samples:
        splits[sample.split or otherwise].append(sample)
    return splits


def _write_coco(target: _Target, data: Dataset) -> None:
    (target.root / "annotations").mkdir()
    writer = CocoWriter(data.classes, metadata=data.metadata)
    for split, samples in _by_split(data, "all").items():
        writer.write(target.root / "annotations" / f"{split}.json", samples)


def _write_yolo(target: _Target, data: Dataset) -> None:
    writer, splits = YoloWriter.for_dataset(data, target.yolo_task), _by_split(data, "train")
    for split, samples in splits.items():
        (target.root / "labels" / split).mkdir(parents=True)
        for sample in samples:
            target.write(f"labels/{split}/{stem_of(sample.name)}.txt", writer.label_text(sample))
            data.problems += writer.losses(sample)
    heading = f"# {mark}\n" if (mark := _model_mark(data)) and mark.isprintable() else ""
    writer.write_config(target.root / "data.yaml", split_folders(target.root, list(splits)), heading)
    target.notes += writer.notes("--yolo-task")


def _write_voc(target: _Target, data: Dataset) -> None:
    (target.root / "Annotations").mkdir()
    for sample in data.samples:
        target.write(f"Annotations/{stem_of(sample.name)}.xml", voc.label_text(sample, data.classes))
        data.problems += voc.losses(sample)
    stems = {split: [stem_of(s.name) for s in samples] for split, samples in _by_split(data, "all").items()}
    voc.write_lists(target.root, data.classes, stems)


class _Layout(NamedTuple):
    image_folder: Callable[[Sample], str]
    write_labels: Callable[[_Target, Dataset], None]


_LAYOUTS = {
    "coco": _Layout(lambda sample: f"images/{sample.split or 'all'}", _write_coco),
    "yolo": _Layout(lambda sample: f"images/{sample.split or 'train'}", _write_yolo),
    "voc": _Layout(lambda sample: "JPEGImages", _write_voc),
}
