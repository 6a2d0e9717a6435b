"""Resampling scenes, and turning a score's resamples into an interval.

A score is a vector: its value on the data as it is, then on each resample. Scores on the same scenes share their
resamples, so sums and differences of the vectors are paired.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from weathersyn._utils.jit import compiled
from weathersyn.scoring.tables import Floats, Ints

RESAMPLES = 1000
Weights = NDArray[np.uint8]
"""How often each image (row) is in each resample (column). Column 0 is all ones."""


def resample(units: int, resamples: int, seed: int) -> Weights:
    rng, weights = np.random.default_rng(seed), np.ones((1 + resamples, units), np.uint8)
    for row in weights[1:]:
        row[:] = np.bincount(rng.integers(units, size=units), minlength=units)
    return np.ascontiguousarray(weights.T)


@compiled
def count(images: Ints, weights: Weights) -> NDArray[np.int32]:
    """How many boxes each resample has, given the image of each."""
    total = np.zeros(weights.shape[1], np.int32)
    for image in images:
        for lane in range(len(total)):
            total[lane] += weights[image, lane]
    return total


def mean_of_known(scores: Any) -> Floats:
    """The mean over the first axis. A class without boxes in a resample is NaN there, and is left out."""
    known = np.isfinite(scores).sum(axis=0)
    return np.asarray(np.nansum(scores, axis=0) / np.where(known > 0, known, np.nan))


def summarise(scores: dict[str, Floats]) -> dict[str, Any]:
    """Each score's value, and under `<name>_ci` its 95% percentile interval. None where there is no value."""
    summary: dict[str, Any] = {}
    for name, score in scores.items():
        resamples = score[1:][np.isfinite(score[1:])]
        known = bool(np.isfinite(score[0]))
        summary[name] = float(score[0]) if known else None
        summary[f"{name}_ci"] = np.percentile(resamples, [2.5, 97.5]).tolist() if known and len(resamples) else None
    return summary


def summarise_differences(scores: dict[str, Floats]) -> dict[str, Any]:
    """Adds `<name>_within_noise`: whether the interval holds zero."""
    summary = summarise(scores)
    intervals = {name: summary[f"{name}_ci"] or (0, 0) for name in scores}
    return summary | {f"{name}_within_noise": low <= 0 <= high for name, (low, high) in intervals.items()}
