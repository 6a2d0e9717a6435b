"""Average precision as the PASCAL VOC development kit computes it."""

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.scoring.bootstrap import Weights, count, mean_of_known
from weathersyn.scoring.condition import Scores, by_class, by_score
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

_HIT, _FALSE_POSITIVE, _FORGIVEN = 1, 0, -1


def voc_precision(detections: Detections, truth: GroundTruth, weights: Weights) -> Scores:
    """The mean over the classes at IoU 0.5: the area under the curve, as from 2010 on, and 2007's eleven points."""
    scores = []
    for _, _, own, found, _ in by_class(detections, truth):
        first, last = (np.searchsorted(own.image, found.image, side) for side in ("left", "right"))
        forgives = own.ignore | own.difficult
        verdicts, order = _judge(found.box, first, last, own.box, forgives), by_score(found)
        order = order[verdicts[order] != _FORGIVEN]
        objects = count(own.image[~forgives], weights)
        areas = _areas(found.image[order], verdicts[order] == _HIT, objects, weights)
        scores.append(np.where(objects > 0, areas, np.nan))
    return dict(zip(("map", "map07"), mean_of_known(scores), strict=True))


@compiled
def _judge(boxes: Floats, first: Ints, last: Ints, truth: Floats, forgives: Flags) -> NDArray[np.int8]:
    """Each detection goes to the box that it overlaps most, even a taken one. Corners are pixels, so sides gain one."""
    verdicts, taken = np.full(len(boxes), _FALSE_POSITIVE, np.int8), np.zeros(len(truth), np.bool_)
    for row in range(len(boxes)):
        x, y, width, height = boxes[row, 0], boxes[row, 1], boxes[row, 2] + 1, boxes[row, 3] + 1
        best, best_overlap = -1, 0.0
        for box in range(first[row], last[row]):
            across = min(x + width, truth[box, 0] + truth[box, 2] + 1) - max(x, truth[box, 0])
            down = min(y + height, truth[box, 1] + truth[box, 3] + 1) - max(y, truth[box, 1])
            shared = max(across, 0) * max(down, 0)
            overlap = shared / (width * height + (truth[box, 2] + 1) * (truth[box, 3] + 1) - shared)
            if overlap > best_overlap:
                best, best_overlap = box, overlap
        if best_overlap >= 0.5 and forgives[best]:
            verdicts[row] = _FORGIVEN
        elif best_overlap >= 0.5 and not taken[best]:
            verdicts[row], taken[best] = _HIT, True
    return verdicts


@compiled
def _areas(images: Ints, is_hit: Flags, objects: NDArray[np.int32], weights: Weights) -> Floats:
    """From the least confident detection up, so that the best precision so far is the envelope."""
    lanes = weights.shape[1]
    seen, hits = count(images, weights), count(images[is_hit], weights)
    envelope, areas = np.zeros(lanes), np.zeros((2, lanes))
    for row in range(len(images) - 1, -1, -1):
        weight = weights[images[row]]
        for lane in range(lanes if is_hit[row] else 0):
            total = max(objects[lane], 1)
            envelope[lane] = max(envelope[lane], hits[lane] / max(seen[lane], 1))
            left = hits[lane] - weight[lane]
            areas[0, lane] += envelope[lane] * weight[lane] / total
            areas[1, lane] += envelope[lane] * (10 * hits[lane] // total - 10 * left // total) / 11
            hits[lane] = left
        for lane in range(lanes):
            seen[lane] -= weight[lane]
    areas[1] += envelope / 11  # at recall 0
    return areas
