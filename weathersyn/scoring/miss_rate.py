"""The log-average miss rate, on the subsets of the pedestrian benchmarks."""

from math import inf
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn.scoring.bootstrap import Weights, count
from weathersyn.scoring.jit import compiled
from weathersyn.scoring.matching import Rules, match
from weathersyn.scoring.precision import running_counts
from weathersyn.scoring.tables import Detections, Flags, Floats, Ints, Truth

AVERAGED_FPPI = np.logspace(-2, 0, 9)
CURVE_FPPI = np.logspace(-2, 1, 49)
_HEIGHT_MARGIN = 1.25
_TINY = 1e-9


class Subset(NamedTuple):
    """The pedestrians that count. Bounds are inclusive."""

    heights: tuple[float, float]
    occlusions: tuple[float, float]
    max_truncation: float = inf
    ecp_rules: bool = False


# ECP's tags are lower bounds, so "at most >10%" ends just under 0.4.
SUBSETS = {
    "ecp_reasonable": Subset((40, inf), (0, 0.399), 0.399, True),
    "ecp_small": Subset((30, 60), (0, 0.399), 0.399, True),
    "ecp_occluded": Subset((40, inf), (0.4, 0.799), 0.799, True),
    "ecp_all": Subset((20, inf), (0, 0.799), 0.799, True),
    "citypersons_reasonable": Subset((50, inf), (0, 0.35)),
    "citypersons_small": Subset((50, 75), (0, 0.35)),
    "citypersons_heavy": Subset((50, inf), (0.35, 0.8)),
    "citypersons_all": Subset((20, inf), (0, 0.8)),
}
SUBSETS |= {f"caltech_{name}": SUBSETS[f"citypersons_{name}"] for name in ("reasonable", "small", "heavy", "all")}


def miss_rate(
    detections: Detections, by_score: Ints, truth: Truth, subset: Subset, weights: Weights
) -> tuple[Floats, Floats]:
    """The score for every resample, and the miss rate at each of `CURVE_FPPI`. NaN if the subset is empty."""
    (low, high), (least, most) = subset.heights, subset.occlusions
    heights, occlusion = truth.box[:, 3], truth.occlusion
    counted = ~truth.ignore & (heights >= low) & (heights <= high) & (truth.truncation <= subset.max_truncation)
    counted &= (occlusion >= least - _TINY) & (occlusion <= most + _TINY)
    if not counted.any():
        return np.full(weights.shape[1], np.nan), np.full(len(CURVE_FPPI), np.nan)
    heights = detections.box[:, 3]
    tall_enough = heights > low / _HEIGHT_MARGIN if subset.ecp_rules else heights >= low / _HEIGHT_MARGIN
    kept = tall_enough & (heights < high * _HEIGHT_MARGIN)
    detections, order = detections[kept], (np.cumsum(kept) - 1)[by_score[kept[by_score]]]
    # ECP matches an ignored person by IoU, and only regions by area. The others treat whatever is ignored as a region.
    by_area = truth.ignore & ~truth.is_individual if subset.ecp_rules else ~counted
    matches = match(detections, truth, Rules(~counted, by_area, ~counted), np.array([0.5]), np.zeros(len(order), bool))
    order = order[matches.ignored[order] == 0]

    objects, frames = count(truth.image[counted], weights), count(np.arange(len(weights)), weights)
    allowed = np.floor(AVERAGED_FPPI[:, None] * frames + _TINY).astype(np.int32)
    found = _hits_within(detections.image[order], matches.hit[order] > 0, allowed, weights)
    missed = 1 - found / np.where(objects > 0, objects, np.nan)
    hits, false_alarms = running_counts(matches, order)
    curve = 1 - np.append(0, hits)[np.searchsorted(false_alarms, CURVE_FPPI * frames[0] + _TINY)] / objects[0]
    return np.exp(np.log(np.maximum(missed, 1e-10)).mean(axis=0)), curve


@compiled
def _hits_within(images: Ints, is_hit: Flags, allowed: NDArray[np.int32], weights: Weights) -> NDArray[np.int32]:
    """For each number of `allowed` false alarms and each resample, the hits that come before the next one."""
    found, false_alarms = np.zeros_like(allowed), np.zeros(allowed.shape[1], np.int32)
    for row in range(len(images)):
        weight = weights[images[row]]
        if is_hit[row]:
            for point in range(len(allowed)):
                for lane in range(len(weight)):
                    found[point, lane] += weight[lane] * (false_alarms[lane] <= allowed[point, lane])
        else:
            still_counting = 0
            for lane in range(len(weight)):
                false_alarms[lane] += weight[lane]
                still_counting += false_alarms[lane] <= allowed[-1, lane]
            if not still_counting:
                break
    return found
