"""Choosing the report's pictures: a frame of each condition, and objects that a model lost or missed."""

from collections.abc import Sequence

import numpy as np

from weathersyn.datasets.formats.coco import ImageRecord
from weathersyn.reports.tables import Json
from weathersyn.scoring.condition import by_class
from weathersyn.scoring.precision import coco_matches
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

_LOST_SHOWN = 3
_MISSED_SHOWN = 6
_MOST_OBJECTS = 8
"""In a frame that is still easy to read."""


def choose_frame(truth: GroundTruth, pictures: Sequence[ImageRecord]) -> int:
    """Pick an image with a good number of objects, which are large enough to see without being the extreme.

    The labels alone decide, so the choice favours no model, and all synthetic conditions show the same scene.
    """
    objects = truth[~truth.ignore]
    images, counts = np.unique(objects.image, return_counts=True)
    off_by = np.abs(counts - min(int(np.quantile(counts, 0.75, method="higher")), _MOST_OBJECTS))

    def typical_size(image: int) -> float:
        return float(np.median(objects.area[objects.image == image])) / (pictures[image].width * pictures[image].height)

    candidates: list[int] = sorted(images[off_by == off_by.min()].tolist(), key=typical_size)
    return candidates[3 * len(candidates) // 4]


def describe_frame(
    picture: ImageRecord, image: int, detections: Detections, truth: GroundTruth, threshold: float, classes: list[str]
) -> Json:
    """Sort one image's boxes into found, missed and false, by the matching that its condition is scored with.

    `detections` and `truth` are of the whole condition, in which `picture` has the number `image`.
    """
    confident = detections[(detections.image == image) & (detections.score >= threshold)]
    frame: Json = {"image": picture.file_name, "found": [], "missed": [], "false": []}
    for label, _, labels, _, own in by_class(confident, truth):
        matches, rules = coco_matches(own, labels)
        is_hit = matches.partner >= 0
        is_false = ~is_hit & (matches.ignored & 1 == 0)
        for outcome, chosen in (("found", own[is_hit]), ("false", own[is_false])):
            for box, score in zip(chosen.box, chosen.score.tolist(), strict=True):
                frame[outcome].append(_box(box, classes[label]) | {"score": round(score, 3)})
        is_missed = (labels.image == image) & ~rules.ignored
        is_missed[matches.partner[is_hit]] = False
        frame["missed"] += [_box(box, classes[label]) for box in labels.box[is_missed]]
    return frame


def _box(box: Floats, name: str) -> Json:
    return {"bbox": box.round(1).tolist(), "class": name}


def lost_objects(
    truth: GroundTruth, lost: Flags, clear: Sequence[ImageRecord], pictures: Sequence[ImageRecord], classes: list[str]
) -> Json:
    """Count and sample the objects that are found in clear weather and not here.

    Copies of a scene list their boxes in the same order.
    """
    examples = [
        {"clear": clear[truth.image[row]].file_name, **_example(truth, row, pictures, classes)}
        for row in _sample(truth, lost, _LOST_SHOWN)
    ]
    return {"objects": int(lost.sum()), "examples": examples}


def missed_objects(truth: GroundTruth, found: Flags, pictures: Sequence[ImageRecord], classes: list[str]) -> Json:
    """Count and sample the objects that are not found, where there is no clear copy to compare with."""
    missed = ~found & ~truth.ignore
    examples = [_example(truth, row, pictures, classes) for row in _sample(truth, missed, _MISSED_SHOWN)]
    return {"objects": int(missed.sum()), "examples": examples}


def _example(truth: GroundTruth, row: int, pictures: Sequence[ImageRecord], classes: list[str]) -> Json:
    name = classes[truth.label[row]]
    return {"image": pictures[truth.image[row]].file_name, "bbox": truth.box[row].tolist(), "class": name}


def _sample(truth: GroundTruth, chosen: Flags, count: int) -> Ints:
    """Take each image's largest object, and spread `count` of those over the larger half, where a crop shows most."""
    rows = np.flatnonzero(chosen)
    rows = rows[np.argsort(-truth.area[rows], kind="stable")]
    rows = rows[np.sort(np.unique(truth.image[rows], return_index=True)[1])]
    if len(rows) // 2 < count:
        return rows[:count]
    return rows[np.linspace(0, len(rows) // 2, count, dtype=np.int64)]
