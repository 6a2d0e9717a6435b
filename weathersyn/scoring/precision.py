"""COCO's average precision, and precision and recall at a threshold, for every resample at once."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.scoring.bootstrap import Weights, count
from weathersyn.scoring.matching import Bits, Matches, Rules, match
from weathersyn.scoring.tables import Detections, Floats, GroundTruth, Ints

IOU_THRESHOLDS = np.linspace(0.5, 0.95, 10, dtype=np.float64)
RECALLS = np.linspace(0, 1, 101)
MAX_DETECTIONS = 100
"""For each image and class."""
SIZES = {"all": (0, 1e10), "small": (0, 32**2), "medium": (32**2, 96**2), "large": (96**2, 1e10)}
_EVERY_THRESHOLD = (1 << len(IOU_THRESHOLDS)) - 1


class Tally(NamedTuple):
    """One class in one size band, with a column for each resample."""

    average_precision: Floats
    """A row for each IoU threshold."""
    objects: NDArray[np.int32]
    hits: NDArray[np.int32]
    false_positives: NDArray[np.int32]
    """At IoU 0.5 and the confidence threshold."""
    matches: Matches


def coco_matches(detections: Detections, truth: GroundTruth, size: str = "all") -> tuple[Matches, Rules]:
    low, high = SIZES[size]
    ignored = truth.ignore | (truth.stated_area < low) | (truth.stated_area > high)
    # A difficult object is no crowd: it forgives a detection that matches it, and not whatever lies inside it.
    rules = Rules(ignored, truth.ignore & ~truth.difficult, truth.ignore)
    return match(detections, truth, rules, IOU_THRESHOLDS, (detections.area < low) | (detections.area > high)), rules


def tally(
    detections: Detections, by_score: Ints, truth: GroundTruth, size: str, weights: Weights, threshold: float
) -> Tally:
    matches, rules = coco_matches(detections, truth, size)
    order = by_score[matches.ignored[by_score] != _EVERY_THRESHOLD]
    images, hit, ignored = detections.image[order], matches.hit[order], matches.ignored[order]
    objects = count(truth.image[~rules.ignored], weights)
    precision = _average_precision(images, hit, ignored, objects, weights, len(IOU_THRESHOLDS))
    precision[:, objects == 0] = np.nan
    confident = detections.score[order] >= threshold
    hits, false_positives = confident & (hit & 1 > 0), confident & ((hit | ignored) & 1 == 0)
    return Tally(precision, objects, count(images[hits], weights), count(images[false_positives], weights), matches)


class Pool:
    """The sums of several classes' tallies, so that a thousand classes take no more memory than one."""

    def __init__(self, lanes: int) -> None:
        self._precision = np.zeros((len(IOU_THRESHOLDS), lanes))
        self._classes, self._counts = np.zeros(lanes), np.zeros((3, lanes), np.int64)

    def add(self, one: Tally) -> Self:
        """A class without objects is left out, also from a single resample's AP."""
        if one.objects[0]:
            self._precision += np.nan_to_num(one.average_precision)
            self._classes += one.objects > 0
            self._counts += one.objects, one.hits, one.false_positives
        return self

    def scores(self) -> dict[str, Floats]:
        """AP is the mean over the classes. Precision and recall pool them."""
        objects, hits, false_positives = self._counts
        known = np.where(objects > 0, 1.0, np.nan)
        precision = known * self._precision / np.maximum(self._classes, 1)
        return {
            "map": precision.mean(axis=0),
            "map50": precision[0],
            "ap60": precision[2],
            "ap75": precision[5],
            "precision": known * hits / np.maximum(hits + false_positives, 1),
            "recall": known * hits / np.maximum(objects, 1),
            "f1": known * 2 * hits / np.maximum(hits + false_positives + objects, 1),
        }


def running_counts(matches: Matches, by_score: Ints) -> tuple[Ints, Ints]:
    """Hits and false positives so far, at each detection from the most confident, at the first IoU threshold."""
    hit, ignored = matches.hit[by_score] & 1 > 0, matches.ignored[by_score] & 1 > 0
    return np.cumsum(hit), np.cumsum(~hit & ~ignored)


def precision_curve(hits: Ints, false_positives: Ints, objects: int) -> Floats:
    """The best precision from each of `RECALLS` on."""
    envelope = np.maximum.accumulate((hits / np.maximum(hits + false_positives, 1))[::-1])[::-1]
    return np.append(envelope, 0.0)[np.searchsorted(hits / objects, RECALLS)]


@compiled
def _average_precision(
    images: Ints, hit_bits: Bits, ignored_bits: Bits, objects: NDArray[np.int32], weights: Weights, levels: int
) -> Floats:
    """Walks from the least confident detection up, so that the best precision so far is COCO's envelope.

    The inner loops run over resamples, which vectorises. Most detections are false positives at every threshold, and
    cost one such loop in all.
    """
    lanes = weights.shape[1]
    seen = np.zeros(lanes, np.int32)
    hits, ignored = np.zeros((levels, lanes), np.int32), np.zeros((levels, lanes), np.int32)
    for row in range(len(images)):
        _add(seen, weights[images[row]], 1)
        for level in range(levels if hit_bits[row] | ignored_bits[row] else 0):
            if hit_bits[row] >> level & 1:
                _add(hits[level], weights[images[row]], 1)
            elif ignored_bits[row] >> level & 1:
                _add(ignored[level], weights[images[row]], 1)

    envelope, area, points = np.zeros((levels, lanes)), np.zeros((levels, lanes)), np.zeros((levels, lanes))
    for level in range(levels):
        for lane in range(lanes):
            points[level, lane] = _points_reached(hits[level, lane], objects[lane])
    for row in range(len(images) - 1, -1, -1):
        weight = weights[images[row]]
        for level in range(levels if hit_bits[row] | ignored_bits[row] else 0):
            if hit_bits[row] >> level & 1:
                _pass_hit(
                    weight, seen, objects, hits[level], ignored[level], envelope[level], points[level], area[level]
                )
            elif ignored_bits[row] >> level & 1:
                _add(ignored[level], weight, -1)
        _add(seen, weight, -1)
    return (area + envelope) / 101  # recall 0 has the best precision of all


@compiled
def _add(total: NDArray[np.int32], weight: Weights, sign: int) -> None:
    for lane in range(len(total)):
        total[lane] += sign * np.int32(weight[lane])


@compiled
def _points_reached(hits: int, objects: int) -> float:
    """How many of the 101 recalls are at most hits / objects, with the rounding errors that pycocotools has."""
    recall = hits / max(objects, 1)
    nearest = np.floor(recall * 100 + 0.5)
    return nearest + (1.0 if nearest * 0.01 <= recall else 0.0)  # type: ignore[no-any-return]


@compiled
def _pass_hit(
    weight: Weights,
    seen: NDArray[np.int32],
    objects: NDArray[np.int32],
    hits: NDArray[np.int32],
    ignored: NDArray[np.int32],
    envelope: Floats,
    points: Floats,
    area: Floats,
) -> None:
    for lane in range(len(seen)):
        precision = hits[lane] / max(seen[lane] - ignored[lane], 1)
        best = precision if precision > envelope[lane] else envelope[lane]
        left = hits[lane] - np.int32(weight[lane])
        below = _points_reached(left, objects[lane])
        area[lane] += best * (points[lane] - below)
        envelope[lane], hits[lane], points[lane] = best, left, below
