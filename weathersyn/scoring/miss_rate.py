"""The log-average miss rate, by the rules of each pedestrian benchmark's own script."""

from dataclasses import replace
from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.scoring.bootstrap import Weights, count
from weathersyn.scoring.matching import Rules, match, ranked
from weathersyn.scoring.precision import running_counts
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

CURVE_FPPI = np.logspace(-2, 1, 49)
_FPPI = np.logspace(-2, 0, 9, dtype=np.float64)
_HEIGHT_MARGIN = 1.25
_TINY = 1e-9


class Subset(NamedTuple):
    """The pedestrians that count. Bounds are inclusive."""

    heights: tuple[float, float]
    visible: tuple[float, float]
    max_truncation: float = inf


class Protocol(NamedTuple):
    """What a benchmark's script does."""

    subsets: dict[str, Subset]
    margin: float = -inf
    """A pedestrian must lie this far inside the image to count."""
    aspect_ratio: float | None = None
    """Which detections and counted boxes get, at their own height."""
    clips: bool = False
    matches_people: bool = False
    """Whether an ignored person is matched by IoU. Otherwise it is a region, as anything else that is ignored."""
    drops_least_height: bool = False
    """Whether a detection of exactly the least height is too short."""
    max_detections: float = inf
    fppi: Floats = _FPPI


_BY_VISIBILITY = {
    "reasonable": Subset((50, inf), (0.65, inf)),
    "small": Subset((50, 75), (0.65, inf)),
    "heavy": Subset((50, inf), (0.2, 0.65)),
    "all": Subset((20, inf), (0.2, inf)),
}
# ECP's tags are lower bounds, so "at most >10%" ends just under 0.4.
_BY_TAGS = {
    "reasonable": Subset((40, inf), (0.601, inf), 0.399),
    "small": Subset((30, 60), (0.601, inf), 0.399),
    "occluded": Subset((40, inf), (0.201, 0.6), 0.799),
    "all": Subset((20, inf), (0.201, inf), 0.799),
}
PROTOCOLS = {
    "caltech": Protocol(_BY_VISIBILITY | {"small": Subset((50, 75 - 1e-6), (0.65, inf))}, 5, aspect_ratio=0.41),
    "citypersons": Protocol(_BY_VISIBILITY, max_detections=1000, fppi=_FPPI.round(4)),
    "ecp": Protocol(_BY_TAGS, clips=True, matches_people=True, drops_least_height=True),
}


class Rate(NamedTuple):
    """NaN where the subset is empty."""

    average: Floats
    """For every resample."""
    curve: Floats
    """At each of `CURVE_FPPI`."""


def miss_rates(
    detections: Detections, truth: GroundTruth, sizes: Floats, protocol: Protocol, weights: Weights
) -> dict[str, Rate]:
    """For each subset. Detections and truth are of one class, and `sizes` has each image's width and height."""
    truth = truth[np.argsort(truth.image, kind="stable")]
    detections, rank = ranked(detections)
    detections = detections[rank < protocol.max_detections]
    if protocol.clips:
        truth = replace(truth, box=_clipped(truth.box, sizes[truth.image]))
        detections = replace(detections, box=_clipped(detections.box, sizes[detections.image]))
    if protocol.aspect_ratio:
        detections = replace(detections, box=_with_aspect_ratio(detections.box, protocol.aspect_ratio))
    gaps = np.hstack([truth.box[:, :2], sizes[truth.image] - truth.box[:, :2] - truth.box[:, 2:]])
    may_count = ~truth.ignore & (gaps.min(axis=1) >= protocol.margin)
    by_score = np.argsort(-detections.score, kind="stable")
    return {
        name: _rate(detections, by_score, truth, may_count, protocol, subset, weights)
        for name, subset in protocol.subsets.items()
    }


def _clipped(boxes: Floats, sizes: Floats) -> Floats:
    start = np.maximum(boxes[:, :2], 0)
    return np.hstack([start, np.minimum(boxes[:, :2] + boxes[:, 2:], sizes) - start])


def _with_aspect_ratio(boxes: Floats, ratio: float) -> Floats:
    x, y, width, height = boxes.T
    return np.column_stack([x + (width - ratio * height) / 2, y, ratio * height, height])


def _rate(
    detections: Detections,
    by_score: Ints,
    truth: GroundTruth,
    may_count: Flags,
    protocol: Protocol,
    subset: Subset,
    weights: Weights,
) -> Rate:
    (low, high), (least, most) = subset.heights, subset.visible
    heights, visible = truth.box[:, 3], 1 - truth.occlusion
    counted = may_count & (heights >= low) & (heights <= high) & (truth.truncation <= subset.max_truncation)
    counted &= (visible >= least - _TINY) & (visible <= most + _TINY)
    if not counted.any():
        return Rate(np.full(weights.shape[1], np.nan), np.full(len(CURVE_FPPI), np.nan))
    if protocol.aspect_ratio:
        reshaped = _with_aspect_ratio(truth.box, protocol.aspect_ratio)
        truth = replace(truth, box=np.where(counted[:, None], reshaped, truth.box))
    heights = detections.box[:, 3]
    tall_enough = heights > low / _HEIGHT_MARGIN if protocol.drops_least_height else heights >= low / _HEIGHT_MARGIN
    kept = tall_enough & (heights < high * _HEIGHT_MARGIN)
    detections, order = detections[kept], (np.cumsum(kept) - 1)[by_score[kept[by_score]]]
    by_area = truth.ignore & ~truth.is_individual if protocol.matches_people else ~counted
    matches = match(detections, truth, Rules(~counted, by_area, ~counted), np.array([0.5]), np.zeros(len(order), bool))
    order = order[matches.ignored[order] == 0]

    objects, frames = count(truth.image[counted], weights), count(np.arange(len(weights)), weights)
    allowed = np.floor(protocol.fppi[:, None] * frames + _TINY).astype(np.int32)
    found = _hits_within(detections.image[order], matches.hit[order] > 0, allowed, weights)
    missed = 1 - found / np.where(objects > 0, objects, np.nan)
    hits, false_positives = running_counts(matches, order)
    curve = 1 - np.append(0, hits)[np.searchsorted(false_positives, CURVE_FPPI * frames[0] + _TINY)] / objects[0]
    return Rate(np.exp(np.log(np.maximum(missed, 1e-10)).mean(axis=0)), curve)


@compiled
def _hits_within(images: Ints, is_hit: Flags, allowed: NDArray[np.int32], weights: Weights) -> NDArray[np.int32]:
    """For each number of `allowed` false positives and each resample, the hits that come before the next one."""
    found, false_positives = np.zeros_like(allowed), np.zeros(allowed.shape[1], np.int32)
    for row in range(len(images)):
        weight = weights[images[row]]
        if is_hit[row]:
            for point in range(len(allowed)):
                for lane in range(len(weight)):
                    found[point, lane] += weight[lane] * (false_positives[lane] <= allowed[point, lane])
        else:
            still_counting = 0
            for lane in range(len(weight)):
                false_positives[lane] += weight[lane]
                still_counting += false_positives[lane] <= allowed[-1, lane]
            if not still_counting:
                break
    return found
