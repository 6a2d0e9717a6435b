"""Every score of one model on one set of images."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from weathersyn.scoring.bootstrap import Weights, mean_of_known
from weathersyn.scoring.matching import ranked
from weathersyn.scoring.miss_rate import SUBSETS, miss_rate
from weathersyn.scoring.precision import (
    MAX_DETECTIONS,
    SIZES,
    coco_matches,
    precision_curve,
    running_counts,
    scores_of,
    tally,
)
from weathersyn.scoring.tables import Detections, Flags, Floats, Ints, Truth

DEFAULT_THRESHOLD = 0.25
CURVE_SUBSET = "ecp_all"
_PEOPLE = re.compile(
    r"person|pedestr|people|human|child|adult|elderly|senior|vulnerable|disab|walker"
    r"|(?<![a-z])(peds?|kids?|(wo)?m[ae]n)(?![a-z])",
    re.I,
)
Scores = dict[str, Floats]


@dataclass
class Scored:
    overall: Scores
    classes: dict[str, Scores]
    """Only those that have objects here."""
    sizes: dict[str, Scores]
    miss_rates: Scores
    precision_curve: Floats
    miss_rate_curve: Floats | None
    found: Flags
    """For each labelled box, whether a detection above the threshold hit it."""


class _OfClass(NamedTuple):
    label: int
    rows: Ints
    truth: Truth
    every: Detections
    best: Detections
    """Within COCO's limit for an image."""


def _by_class(detections: Detections, truth: Truth) -> Iterator[_OfClass]:
    ordered, rank = ranked(detections)
    for label in np.unique(truth.label[~truth.ignore]).tolist():
        rows = np.flatnonzero(truth.label == label)
        rows = rows[np.argsort(truth.image[rows], kind="stable")]
        own = slice(*np.searchsorted(ordered.label, [label, label + 1]))
        yield _OfClass(label, rows, truth[rows], ordered[own], ordered[own][rank[own] < MAX_DETECTIONS])


def is_people(name: str) -> bool:
    return bool(_PEOPLE.search(name))


def _by_score(detections: Detections) -> Ints:
    return np.argsort(-detections.score, kind="stable")


def score_condition(
    detections: Detections, truth: Truth, classes: list[str], weights: Weights, threshold: float = DEFAULT_THRESHOLD
) -> Scored:
    """`truth` must hold an object. Miss rates are for the classes of people."""
    tallies, curves, rates, found = {}, [], [], np.zeros(len(truth), bool)
    for label, rows, own, every, best in _by_class(detections, truth):
        order = _by_score(best)
        tallies[classes[label]] = {size: tally(best, order, own, size, weights, threshold) for size in SIZES}
        matches = tallies[classes[label]]["all"].matches
        curves.append(precision_curve(*running_counts(matches, order), int((~own.ignore).sum())))
        found[rows[matches.partner[(matches.partner >= 0) & (best.score >= threshold)]]] = True
        if is_people(classes[label]):
            order = order if len(every) == len(best) else _by_score(every)
            rates.append({subset: miss_rate(every, order, own, subset, weights) for subset in set(SUBSETS.values())})
    sizes = {size: scores_of([one[size] for one in tallies.values()]) for size in SIZES}
    return Scored(
        overall=sizes.pop("all"),
        classes={name: scores_of([one["all"]]) for name, one in tallies.items()},
        sizes=sizes,
        miss_rates={
            name: mean_of_known([one[subset][0] for one in rates]) for name, subset in SUBSETS.items() if rates
        },
        precision_curve=np.mean(curves, axis=0),
        miss_rate_curve=mean_of_known([one[SUBSETS[CURVE_SUBSET]][1] for one in rates]) if rates else None,
        found=found,
    )


def best_threshold(detections: Detections, truth: Truth) -> float | None:
    """The confidence of the best F1 at IoU 0.5, with all classes pooled. None if no threshold finds anything."""
    scores, hits = [np.empty(0)], [np.empty(0, bool)]
    for _, _, own, _, best in _by_class(detections, truth):
        matches, _ = coco_matches(best, own)
        counted = matches.ignored & 1 == 0
        scores.append(best.score[counted])
        hits.append(matches.hit[counted] & 1 > 0)
    levels, level_of = np.unique(-np.concatenate(scores), return_inverse=True)
    found, claimed = np.bincount(level_of, np.concatenate(hits)).cumsum(), np.bincount(level_of).cumsum()
    if not found.any():
        return None
    return float(-levels[np.argmax(found / (claimed + (~truth.ignore).sum()))])
