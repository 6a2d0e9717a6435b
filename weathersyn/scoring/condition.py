"""Every score of one model on one set of images."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from weathersyn.scoring.bootstrap import Weights, summarise
from weathersyn.scoring.matching import ranked
from weathersyn.scoring.precision import (
    MAX_DETECTIONS,
    SIZES,
    Pool,
    coco_matches,
    precision_curve,
    running_counts,
    tally,
)
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

DEFAULT_THRESHOLD = 0.25
Scores = dict[str, Floats]


@dataclass
class Scored:
    overall: Scores
    all_classes: Scores
    """The same over every class that has objects here, also those that are not averaged."""
    classes: dict[str, dict[str, Any]]
    """The summary of each of those."""
    recalls: Scores
    """Of each of those."""
    sizes: dict[str, Scores]
    precision_curve: Floats
    found: Flags
    """For each labelled box, whether a detection above the threshold hit it."""


class _OfClass(NamedTuple):
    label: int
    rows: Ints
    truth: GroundTruth
    every: Detections
    best: Detections
    """Within COCO's limit for an image."""


def by_class(detections: Detections, truth: GroundTruth) -> Iterator[_OfClass]:
    ordered, rank = ranked(detections)
    for label in np.unique(truth.label[~truth.ignore]).tolist():
        rows = np.flatnonzero(truth.label == label)
        rows = rows[np.argsort(truth.image[rows], kind="stable")]
        own = slice(*np.searchsorted(ordered.label, [label, label + 1]))
        yield _OfClass(label, rows, truth[rows], ordered[own], ordered[own][rank[own] < MAX_DETECTIONS])


def by_score(detections: Detections) -> Ints:
    return np.argsort(-detections.score, kind="stable")


def score_condition(
    detections: Detections,
    truth: GroundTruth,
    classes: list[str],
    weights: Weights,
    threshold: float = DEFAULT_THRESHOLD,
    averaged: Collection[int] | None = None,
) -> Scored:
    """`truth` must hold an object. The means are over the `averaged` classes, and by default over all that it has."""
    lanes, found, recalls = weights.shape[1], np.zeros(len(truth), bool), {}
    pools, every_class, summaries, curves = {size: Pool(lanes) for size in SIZES}, Pool(lanes), {}, []
    for label, rows, own, _, best in by_class(detections, truth):
        order = by_score(best)
        whole = tally(best, order, own, "all", weights, threshold)
        scores = Pool(lanes).add(whole).scores()
        summaries[classes[label]], recalls[classes[label]] = summarise(scores), scores["recall"]
        every_class.add(whole)
        partner = whole.matches.partner
        found[rows[partner[(partner >= 0) & (best.score >= threshold)]]] = True
        if averaged is None or label in averaged:
            curves.append(precision_curve(*running_counts(whole.matches, order), int((~own.ignore).sum())))
            areas = own.stated_area[~own.ignore]
            for size, (low, high) in SIZES.items():
                if ((areas >= low) & (areas <= high)).any():
                    pools[size].add(whole if size == "all" else tally(best, order, own, size, weights, threshold))
    sizes = {size: pool.scores() for size, pool in pools.items()}
    return Scored(sizes.pop("all"), every_class.scores(), summaries, recalls, sizes, np.mean(curves, axis=0), found)


def best_threshold(detections: Detections, truth: GroundTruth) -> float | None:
    """The confidence of the best F1 at IoU 0.5, with all classes pooled. None if no threshold finds anything."""
    scores, hits = [np.empty(0)], [np.empty(0, bool)]
    for _, _, own, _, best in by_class(detections, truth):
        matches, _ = coco_matches(best, own)
        counted = matches.ignored & 1 == 0
        scores.append(best.score[counted])
        hits.append(matches.hit[counted] & 1 > 0)
    levels, level_of = np.unique(-np.concatenate(scores), return_inverse=True)
    found, claimed = np.bincount(level_of, np.concatenate(hits)).cumsum(), np.bincount(level_of).cumsum()
    if not found.any():
        return None
    return float(-levels[np.argmax(found / (claimed + (~truth.ignore).sum()))])
