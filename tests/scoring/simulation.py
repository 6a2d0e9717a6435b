"""Simulated detectors whose true scores are known, to count how often the intervals hold them."""

from collections import Counter

import numpy as np

from weathersyn.scoring.bootstrap import resample, summarise
from weathersyn.scoring.condition import score_condition
from weathersyn.scoring.miss_rate import PROTOCOLS, miss_rates
from weathersyn.scoring.tables import Detections, GroundTruth

POPULATION = 100_000


def simulate(scenes: int, resamples: int, seed: int) -> dict[str, np.ndarray]:
    """One detector in clear and in bad weather. A scene's people are hard or easy together, in both."""
    rng = np.random.default_rng(seed)
    image = np.repeat(np.arange(scenes), rng.integers(0, 5, scenes))
    boxes = np.column_stack([200.0 * np.arange(len(image)), np.tile([0.0, 40, 100], (len(image), 1))])
    zeros, ease = np.zeros(len(image)), rng.normal(size=scenes)[image] + rng.normal(size=len(image))
    truth = GroundTruth(image, zeros.astype(int), boxes, zeros > 0, zeros > 0, zeros, zeros)
    weights, scores = resample(scenes, resamples, seed), []
    for skill in (2.0, 1.0):
        seen, alarms = ease + skill > 0, rng.integers(scenes, size=2 * scenes)
        found = np.vstack(
            [boxes[seen] + rng.normal(0, 3, (seen.sum(), 4)), np.tile([0.0, 500, 40, 100], (len(alarms), 1))]
        )
        confidence = np.concatenate([ease[seen] + skill + rng.normal(size=seen.sum()), rng.normal(size=len(alarms))])
        where = np.concatenate([image[seen], alarms])
        detections = Detections(where, 0 * where, found, confidence)
        scores.append(score_condition(detections, truth, ["person"], weights, 1.0))
    sizes = np.full((scenes, 2), np.inf)
    protocol = PROTOCOLS["ecp"]._replace(clips=False, subsets={"": PROTOCOLS["ecp"].subsets["reasonable"]})
    clear, bad = scores
    return {
        "mAP50": bad.overall["map50"],
        "mAP50-95": bad.overall["map"],
        "F1": bad.overall["f1"],
        "miss rate": miss_rates(detections, truth, sizes, protocol, weights)[""].average,
        "drop in mAP50": clear.overall["map50"] - bad.overall["map50"],
        "share of clear": bad.overall["map50"] / clear.overall["map50"],
    }


def coverage(trials: int, scenes: int, resamples: int) -> dict[str, float]:
    true, held = simulate(POPULATION, 0, seed=trials), Counter()
    for trial in range(trials):
        summary = summarise(simulate(scenes, resamples, trial))
        held.update({name: int(summary[f"{name}_ci"][0] <= true[name][0] <= summary[f"{name}_ci"][1]) for name in true})
    return {name: held[name] / trials for name in true}
