"""Greedy matching of detections to labels, which every metric starts from."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

Bits = NDArray[np.uint16]


class Rules(NamedTuple):
    """For each labelled box."""

    ignored: Flags
    """A detection that matches it counts neither way."""
    by_area: Flags
    """Overlap is the share of the detection that it covers, not IoU."""
    reusable: Flags
    """It can match any number of detections."""


class Matches(NamedTuple):
    """For each detection, with a bit for each IoU threshold."""

    hit: Bits
    ignored: Bits
    partner: Ints
    """The box that it hit at the first threshold, or -1."""


def ranked(detections: Detections) -> tuple[Detections, Ints]:
    """Sorted by class, image and falling score, with each one's rank in its class and image. Ties keep their order."""
    ordered = detections[np.lexsort((-detections.score, detections.image, detections.label))]
    starts = np.flatnonzero(np.diff(ordered.label, prepend=-1) | np.diff(ordered.image, prepend=-1))
    return ordered, np.arange(len(ordered)) - np.repeat(starts, np.diff(starts, append=len(ordered)))


def match(detections: Detections, truth: GroundTruth, rules: Rules, thresholds: Floats, out_of_range: Flags) -> Matches:
    """Both are of one class and sorted by image, the detections then by score. An unmatched one that is
    `out_of_range` is ignored."""
    hit = np.zeros(len(detections), np.uint16)
    result = Matches(hit, hit.copy(), np.full(len(detections), -1))
    first, last = (np.searchsorted(truth.image, detections.image, side) for side in ("left", "right"))
    _match(detections.box, first, last, truth.box, *rules, np.minimum(thresholds, 1 - 1e-10), out_of_range, *result)
    return result


@compiled
def _match(
    boxes: Floats,
    first: Ints,
    last: Ints,
    truth: Floats,
    ignored: Flags,
    by_area: Flags,
    reusable: Flags,
    thresholds: Floats,
    out_of_range: Flags,
    hit_bits: Bits,
    ignored_bits: Bits,
    partner: Ints,
) -> None:
    taken = np.zeros(len(truth), np.uint16)
    near, overlaps = np.empty(len(truth), np.int64), np.empty(len(truth))
    for row in range(len(boxes)):
        x, y, width, height = boxes[row, 0], boxes[row, 1], boxes[row, 2], boxes[row, 3]
        count = 0
        for box in range(first[row], last[row]):
            across = min(x + width, truth[box, 0] + truth[box, 2]) - max(x, truth[box, 0])
            down = min(y + height, truth[box, 1] + truth[box, 3]) - max(y, truth[box, 1])
            if across > 0 and down > 0:
                shared = across * down
                whole = width * height if by_area[box] else width * height + truth[box, 2] * truth[box, 3] - shared
                if shared / whole >= thresholds[0]:
                    near[count], overlaps[count] = box, shared / whole
                    count += 1
        for level in range(len(thresholds)):
            bit, best, best_overlap = 1 << level, -1, 0.0
            for index in range(count):
                box, overlap = near[index], overlaps[index]
                if overlap < thresholds[level] or (taken[box] & bit and not reusable[box]):
                    continue
                # A real box beats any ignored one. Among equals the later wins, as in pycocotools.
                if (
                    best < 0
                    or ignored[box] < ignored[best]
                    or (ignored[box] == ignored[best] and overlap >= best_overlap)
                ):
                    best, best_overlap = box, overlap
            if best >= 0:
                taken[best] |= bit
            if best >= 0 and not ignored[best]:
                hit_bits[row] |= bit
                if level == 0:
                    partner[row] = best
            elif best >= 0 or out_of_range[row]:
                ignored_bits[row] |= bit
