"""Writing a model's detections as COCO results, or as the labels of a dataset."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from weathersyn._utils.output import check_apart, drafting
from weathersyn.datasets.built import BuiltDataset, find_built
from weathersyn.datasets.conversion import check_conversion, write_dataset
from weathersyn.datasets.discovery.reading import Location, check_outside_images, read_dataset
from weathersyn.datasets.model import MODEL_LABELLED, Box, Dataset, Metadata, Sample
from weathersyn.datasets.paths import LABEL_FOLDER, fold
from weathersyn.detectors.inference.base import Inference
from weathersyn.detectors.inference.models import named
from weathersyn.detectors.inference.predict import ImageFiles
from weathersyn.errors import WeathersynError, listing, unknown
from weathersyn.evaluation.evaluator import open_models, relabelled
from weathersyn.evaluation.unbuilt import (
    EVERY_SPLIT,
    Names,
    category_ids,
    choose_splits,
    image_ids,
    notes_on_losses,
    notes_on_splits,
    require_images,
    root_of,
    usable_images,
)
from weathersyn.scoring.classes import ClassMap, ScoredClasses, rules_of
from weathersyn.scoring.condition import DEFAULT_THRESHOLD
from weathersyn.scoring.coordinates import check_boxes
from weathersyn.scoring.tables import Detections

_KIND = "model-labelled dataset"
_PLACEHOLDERS = "n/a", "__background__"
"""What models call the ids that they never predict."""


@dataclass(frozen=True, repr=False)
class Predicted:
    """A model's detections, and where they were written."""

    out: Path | None
    dataset: Dataset
    """The images with the detections as their boxes. Each box has its `score` among its attributes."""
    results: list[dict[str, Any]]
    """The rows of a COCO results file."""
    notes: list[str]

    def __repr__(self) -> str:
        return f"<{len(self.results):,} detections in {len(self.dataset.samples):,} images>"


@dataclass
class _Source:
    """The images to run a model on, with the ids that `evaluate` knows them and their classes by."""

    dataset: Dataset
    image_ids: list[int | str]
    category_ids: list[int]
    notes: list[str]


def predict(
    dataset: Location | Dataset,
    model: Any,
    *,
    out: Location | None = None,
    to: str | None = None,
    confidence: float | None = None,
    split: Names | None = None,
    class_map: ClassMap = (),
    classes: Sequence[str] = (),
    format: str | None = None,
    images: Location | None = None,
    frame_step: int = 1,
    imgsz: int | None = None,
    device: str | None = None,
    full_precision: bool = False,
    cache: bool = True,
    overwrite: bool = False,
    progress: bool = False,
) -> Predicted:
    """Run any model that `evaluate` takes on a dataset, a folder of photos or one photo.

    `out` is a .json file for COCO results, which by default hold every detection on the images that `evaluate` scores.
    With `to` ("coco", "yolo" or "voc") it is a folder for a model-labelled dataset, by default of every image and from
    a `confidence` of 0.25. Where the source has labels, the detections are in its classes, and otherwise in the
    model's, which `class_map` renames. `overwrite` replaces a results file, or labels that were edited since.
    """
    if confidence is None:
        confidence = DEFAULT_THRESHOLD if to else 0
    if not 0 <= confidence <= 1:
        raise WeathersynError(f"`confidence`: expected a number from 0 to 1, got {confidence}")
    if isinstance(model, list | tuple | dict) and len(model) != 1:
        raise WeathersynError("`model`: expected one model")
    models, _ = named(model)
    out = None if out is None else Path(out).expanduser()
    _check_kind_of_output(out, to, overwrite)
    built = None if isinstance(dataset, Dataset) or format or images else find_built(dataset)
    if built and not to:
        source = _built_source(built, split)
    else:
        data = read_dataset(built or dataset, format=format, images=images, frame_step=frame_step)
        is_whole = bool(to) or not data.classes
        source = _unbuilt_source(root_of(dataset, data), data, split or (EVERY_SPLIT if is_whole else None), progress)
    if out:
        _check_outside(out, source.dataset)

    files, own_classes = ImageFiles(source.dataset.samples), source.dataset.classes
    with open_models(models, Inference(imgsz, device, full_precision), own_classes, cache, progress) as [predictor]:
        name, about = predictor.model.name, predictor.about(files)
        if about["knows_classes"]:  # so that a mistake does not wait for the images
            _written_classes(name, about["classes"], True, own_classes, class_map, classes)
        detections, names = predictor.detect(files)
    check_boxes(detections, f"{name}: expected x0, y0, x1, y1 in pixels")
    written = _written_classes(name, names, about["knows_classes"], own_classes, class_map, classes)
    detections = relabelled(detections, names, written)
    detections = detections[detections.score >= confidence]

    mark = (
        f"These boxes are model-labelled: they are the detections of {name} from a confidence of {confidence:g}, and "
        "nobody has checked them."
    )
    labelled = _labelled(source.dataset, detections, written.names, mark)
    results = list(_coco_results(source, detections, written))
    notes = source.notes
    if own_classes:
        notes += _notes_on_classes(name, names, written, as_results=not to)
    if out and to:
        notes += write_dataset(
            read_dataset(labelled), out, to, kind=_KIND, overwrite=overwrite, progress=progress
        ).notes
    elif out:
        out.parent.mkdir(parents=True, exist_ok=True)
        with drafting(out) as file:
            file.write(b"[\n%b\n]\n" % b",\n".join(map(msgspec.json.encode, results)))
    return Predicted(out, labelled, results, notes)


def _check_kind_of_output(out: Path | None, to: str | None, overwrite: bool) -> None:
    is_json = out is not None and out.suffix.lower() == ".json"
    if to:
        if out is None or is_json:
            raise WeathersynError("`to` writes a dataset, so `out` must name a folder")
        check_conversion(out, to, kind=_KIND, overwrite=overwrite)
    elif out and (out.is_dir() or not is_json):
        raise WeathersynError(f"{out}: expected a .json file for COCO results. For a dataset's folder, add `to='yolo'`")
    elif out and (out.exists() or out.is_symlink()) and not overwrite:
        raise WeathersynError(f"{out} exists already. Choose another file; `overwrite=True` replaces it")


def _check_outside(out: Path, source: Dataset) -> None:
    label_folders = {Path(path).parent for path in source.label_paths}
    check_apart(out, [*source.locations, *(one for one in label_folders if LABEL_FOLDER.fullmatch(one.name))])
    check_outside_images(out, source.image_folders)


def _built_source(built: BuiltDataset, split: Names | None) -> _Source:
    files = [built.annotations(str(one)) for one in choose_splits(built.root, built.splits, split)]
    pictures, categories = [picture for file in files for picture in file.images], files[0].categories
    samples = [picture.sample(built.root) for picture in pictures]
    dataset = Dataset("coco", [category.name for category in categories], samples, locations=[built.root])
    return _Source(dataset, [picture.id for picture in pictures], [category.id for category in categories], [])


def _unbuilt_source(root: Path, data: Dataset, split: Names | None, progress: bool) -> _Source:
    require_images(root, data)
    splits = choose_splits(root, list({sample.split for sample in data.samples}), split)
    usable, _ = usable_images(root, data, splits, progress)
    if not usable.samples:
        raise WeathersynError(f"{root}: no image can be read. The last: {usable.problems[-1]}")
    ids, notes = image_ids(data), notes_on_splits(data, splits, "predicted") + notes_on_losses(usable.problems)
    return _Source(usable, [ids[sample.name] for sample in usable.samples], category_ids(data, usable.samples), notes)


def _written_classes(
    model: str, names: list[str], is_complete: bool, dataset: list[str], class_map: ClassMap, only: Sequence[str]
) -> ScoredClasses:
    """The dataset's classes or, without labels, the model's own. `is_complete` says that it has no other `names`."""
    if dataset:
        classes = ScoredClasses(dataset, class_map, only)
        if names and (classes.of_model(names) < 0).all():
            classes.require(model, names, range(len(classes.names)))
        return classes
    new_names = {}
    for rule, theirs, ours in rules_of(class_map):
        if len(ours) > 1:
            raise WeathersynError(f"`class_map` {rule}: photos have no classes to merge; give one new name")
        for name in theirs:
            if is_complete and fold(name) not in map(fold, names):
                raise WeathersynError(f"`class_map` {rule}: {unknown('model class', name, names)}")
            new_names[fold(name)] = ours[0]
    own = [new_names.get(fold(name), name) for name in names if fold(name) not in _PLACEHOLDERS]
    own += new_names.values()
    if not is_complete:  # a function may not have met the classes that are asked for
        own += [only] if isinstance(only, str) else only
    return ScoredClasses(list({fold(name): name for name in own}.values()), class_map, only)


def _notes_on_classes(model: str, names: list[str], written: ScoredClasses, as_results: bool) -> list[str]:
    named_labels, notes = set(written.of_model(names).tolist()), []
    if missing := [name for label, name in enumerate(written.names) if label not in named_labels]:
        notes.append(f"{model} names no {listing(missing)}. If it has other names for them, give a class map.")
    labels = [label for label in written.of_dataset(written.dataset_classes).tolist() if label >= 0]
    if as_results and len(set(labels)) < len(labels):
        notes.append("Merged classes have the id of the first among them, so score this file with the same class map.")
    return notes


def _coco_results(source: _Source, detections: Detections, written: ScoredClasses) -> Iterator[dict[str, Any]]:
    """No number is rounded, so that the file scores exactly as the model does."""
    names = written.dataset_classes
    categories: dict[int, tuple[int, str]] = {}
    for index, label in enumerate(written.of_dataset(names).tolist()):
        categories.setdefault(label, (source.category_ids[index] if source.category_ids else index + 1, names[index]))
    for image, label, bbox, score in _rows(detections):
        yield {
            "image_id": source.image_ids[image],
            "category_id": categories[label][0],
            "bbox": bbox,
            "score": score,
            "file_name": source.dataset.samples[image].name,
            "category_name": categories[label][1],
        }


def _rows(detections: Detections) -> Iterator[tuple[int, int, list[float], float]]:
    columns = detections.image, detections.label, detections.box, detections.score
    return zip(*(column.tolist() for column in columns), strict=True)


def _labelled(source: Dataset, detections: Detections, classes: list[str], mark: str) -> Dataset:
    """The source's images, splits, attributes and credits, with none of its labels."""
    boxes = defaultdict(list)
    for image, label, (x, y, width, height), score in _rows(detections):
        boxes[image].append(Box(classes[label], x, y, x + width, y + height, attributes={"score": round(score, 4)}))
    samples: list[Sample] = [
        replace(sample, boxes=boxes[image], masks=None, benchmark=None, label_file=sample.name)
        for image, sample in enumerate(source.samples)
    ]
    metadata = Metadata(info={"description": mark, MODEL_LABELLED: mark})
    metadata.add_credits(source.metadata.info, source.metadata.licenses)
    problems = [problem for problem in source.problems if problem.images]
    return replace(source, classes=classes, samples=samples, problems=problems, metadata=metadata)
