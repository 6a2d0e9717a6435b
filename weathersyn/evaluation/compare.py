"""Scoring every contestant in every condition, and comparing them: the content of results.json."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import TypeVar

import numpy as np

from weathersyn._utils.parallel import map_in_order
from weathersyn._utils.seeds import derive_seed
from weathersyn.errors import listing
from weathersyn.evaluation.evaluator import Evaluator, ModelResult, notes_on_bias
from weathersyn.reports.tables import Json
from weathersyn.scoring.benchmarks import BenchmarkScores, own_benchmark, pedestrian_classes, score_benchmarks
from weathersyn.scoring.bootstrap import Weights, resample, summarise, summarise_differences
from weathersyn.scoring.condition import Scored, Scores, score_condition
from weathersyn.scoring.contrast import BANDS, count_by_band
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

FORMAT_VERSION = 1
LEAST_SEQUENCES = 10
_FEW_SCENES = 30
_LOST_SHOWN = 3
Table = TypeVar("Table", Detections, GroundTruth)


def compile_results(
    evaluator: Evaluator, model_results: list[ModelResult], resamples: int, seed: int, benchmarks: Collection[str] = ()
) -> Json:
    test, clear = evaluator.test, evaluator.test.clear
    truths = {name: within(evaluator.truth, condition.images) for name, condition in test.conditions.items()}
    notes = [f"{name} has no boxes, and is left out." for name, truth in truths.items() if truth.ignore.all()]
    truths = {name: truth for name, truth in truths.items() if not truth.ignore.all()}
    clear = clear if clear in truths else None
    weights, units = resample_scenes(evaluator, list(truths), resamples, seed)

    pictures = {name: [test.pictures[row] for row in test.conditions[name].images] for name in truths}
    shared = _shared_classes(truths)
    notes += _notes_on_benchmarks(benchmarks, {own_benchmark(own) for own in pictures.values()})

    def score(job: tuple[ModelResult, str]) -> tuple[Scored, BenchmarkScores]:
        result, name = job
        found, truth = within(result.detections, test.conditions[name].images), truths[name]
        return (
            score_condition(found, truth, evaluator.classes.names, weights[name], result.confidence, shared or None),
            score_benchmarks(
                found,
                within(test.truth, test.conditions[name].images),
                pictures[name],
                evaluator.classes,
                weights[name],
                benchmarks,
                shared,
            ),
        )

    jobs = [(result, name) for result in model_results for name in truths]
    scored, by_benchmark = {}, {}
    for (result, name), scores in zip(jobs, map_in_order(score, jobs), strict=True):
        scored[result.name, name], by_benchmark[result.name, name] = scores
    pools = {
        "synthetic": [name for name in truths if not test.conditions[name].real and name != clear],
        "real": [name for name in truths if test.conditions[name].real],
    }

    def mean(model: str, names: list[str]) -> Scores:
        return {key: np.mean([scored[model, name].overall[key] for name in names], axis=0) for key in ("map50", "map")}

    models = {}
    for one in model_results:
        conditions = {}
        for name in truths:
            own, condition = scored[one.name, name], test.conditions[name]
            conditions[name] = _describe(own, by_benchmark[one.name, name]) | {"real": condition.real}
            conditions[name]["trained_on"] = (
                None if one.seen_effects is None else bool(one.seen_effects & condition.effects)
            )
            if clear and name in pools["synthetic"]:  # real photos show other scenes, so their gap is no drop
                conditions[name]["drop"] = _difference(scored[one.name, clear].overall, own.overall)
                conditions[name]["lost"] = _lost(
                    evaluator, clear, name, truths[name], scored[one.name, clear].found & ~own.found
                )
        means = {pool: summarise(mean(one.name, names)) for pool, names in pools.items() if names}
        if pools["synthetic"] and one.seen_effects is not None:
            means["synthetic"]["trained_on"] = any(conditions[name]["trained_on"] for name in pools["synthetic"])
        if clear and pools["synthetic"]:
            weathered, base = mean(one.name, pools["synthetic"]), scored[one.name, clear].overall
            means["relative"] = summarise({k: v / np.where(base[k] > 0, base[k], np.nan) for k, v in weathered.items()})
            means["drop"] = summarise_differences({key: base[key] - value for key, value in weathered.items()})
        found = {name: scored[one.name, name].found for name in pools["synthetic"]}
        bands, pooled = by_contrast(truths, found, scored[one.name, clear].found if clear else None, weights)
        for name, own_bands in bands.items():
            conditions[name]["visibility"] = own_bands
        if pooled:
            means["synthetic"]["visibility"] = pooled
        threshold = {"threshold": one.confidence, "threshold_from": "default" if one.threshold is None else "val"}
        models[one.name] = {"conditions": conditions, "means": means, **threshold, **one.facts}
        notes += _notes_on_model(evaluator, one, truths)
        if len(one.detections) and all(own["map50"] < 0.01 for own in conditions.values()):
            notes.append(f"Almost no detection of {one.name} hits a box. Check its coordinates and its class ids.")

    comparisons = [
        {
            "first": a,
            "second": b,
            "conditions": {name: _difference(scored[a, name].overall, scored[b, name].overall) for name in truths},
            "means": {pool: _difference(mean(a, names), mean(b, names)) for pool, names in pools.items() if names},
        }
        for a, b in combinations(models, 2)
    ]
    return {
        "format_version": FORMAT_VERSION,
        "dataset": str(test.root),
        "classes": evaluator.classes.names,
        "miss_rate_classes": pedestrian_classes(evaluator.classes.names),
        "averaged_classes": [evaluator.classes.names[label] for label in sorted(shared)],
        "clear": clear,
        "conditions": {name: _facts(evaluator, name, truth) for name, truth in truths.items()},
        "resamples": resamples,
        "seed": seed,
        "models": models,
        "comparisons": comparisons,
        "notes": [*notes_on_data(evaluator, truths, units), *notes],
    }


def within(table: Table, images: Ints) -> Table:
    """The rows of these images, which are numbered afresh."""
    own = table[np.isin(table.image, images)]
    return replace(own, image=np.searchsorted(images, own.image))


def resample_scenes(
    evaluator: Evaluator, names: list[str], resamples: int, seed: int
) -> tuple[dict[str, Weights], dict[str, int]]:
    """Conditions with the same scenes get the same resamples. A video's frames are drawn together, if there are enough
    videos. Also returns how many independent units each condition has."""

    @cache
    def weights_of(units: tuple[str, ...]) -> Weights:
        distinct, unit_of = np.unique(units, return_inverse=True)
        return resample(len(distinct), resamples, derive_seed(seed, *distinct))[unit_of]

    weights, counts = {}, {}
    for name in names:
        pictures = [evaluator.test.pictures[row] for row in evaluator.test.conditions[name].images]
        groups = tuple(picture.group for picture in pictures)
        counts[name] = len(set(groups))
        weights[name] = weights_of(
            groups if counts[name] >= LEAST_SEQUENCES else tuple(p.attributes.scene for p in pictures)
        )
    return weights, counts


def _describe(scored: Scored, benchmarks: BenchmarkScores) -> Json:
    def curve(values: Floats | None) -> list[float] | None:
        return None if values is None or np.isnan(values).any() else values.round(4).tolist()

    people = benchmarks.any_dataset
    return {
        **summarise(scored.overall | ({"lamr": people.average} if people else {})),
        "all_classes": summarise(scored.all_classes),
        "classes": scored.classes,
        "sizes": {name: summarise(scores) for name, scores in scored.sizes.items()},
        "miss_rate": summarise(benchmarks.miss_rates),
        "voc": summarise(benchmarks.voc),
        "precision_curve": curve(scored.precision_curve),
        "miss_rate_curve": curve(people.curve if people else None),
    }


def _difference(first: Scores, second: Scores) -> Json:
    return summarise_differences({key: first[key] - second[key] for key in first})


def _lost(evaluator: Evaluator, clear: str, name: str, truth: GroundTruth, lost: Flags) -> Json:
    """Objects that are found in clear weather and not here. Copies of a scene list their boxes in the same order."""
    rows = np.flatnonzero(lost)
    rows = rows[np.argsort(-truth.area[rows], kind="stable")]
    rows = rows[np.sort(np.unique(truth.image[rows], return_index=True)[1])]
    examples = []
    for row in (
        rows[np.linspace(0, len(rows) // 2, min(len(rows), _LOST_SHOWN)).astype(int)]
        if len(rows) > 4
        else rows[:_LOST_SHOWN]
    ):
        before, after = (
            evaluator.test.pictures[evaluator.test.conditions[key].images[truth.image[row]]] for key in (clear, name)
        )
        label = evaluator.classes.names[truth.label[row]]
        examples.append(
            {"clear": before.file_name, "image": after.file_name, "bbox": truth.box[row].tolist(), "class": label}
        )
    return {"objects": int(lost.sum()), "examples": examples}


def _facts(evaluator: Evaluator, name: str, truth: GroundTruth) -> Json:
    condition = evaluator.test.conditions[name]
    return {"real": condition.real, "images": len(condition.images), "boxes": int((~truth.ignore).sum())}


def _classes_in(truth: GroundTruth) -> set[int]:
    return set(truth.label[~truth.ignore].tolist())


def _shared_classes(truths: dict[str, GroundTruth]) -> set[int]:
    """Those with boxes in every condition. Means over other classes could not stand side by side."""
    return set.intersection(*map(_classes_in, truths.values()))


def _notes_on_classes(names: list[str], truths: dict[str, GroundTruth]) -> list[str]:
    def subject(labels: set[int]) -> str:
        listed = listing([names[label] for label in sorted(labels)])
        return f"The class {listed} has" if len(labels) == 1 else f"The {len(labels):,} classes {listed} have"

    own, shared, notes = {name: _classes_in(truth) for name, truth in truths.items()}, _shared_classes(truths), []
    present = set().union(*own.values())
    if absent := set(range(len(names))) - present:
        notes.append(f"{subject(absent)} no boxes in the test split, and so no score.")
    if partial := present - shared:
        lacking = [name for name, labels in own.items() if not partial <= labels]
        where = listing(lacking) if len(lacking) == 1 or len(partial) == 1 else f"some of {listing(lacking)}"
        outcome = (
            f"To compare them, all conditions are averaged over {listing([names[i] for i in sorted(shared)])} alone."
            if shared
            else "No class is in all conditions, so each is averaged over its own, and they cannot be compared."
        )
        notes.append(f"{subject(partial)} no boxes in {where}. {outcome}")
    return notes


def _notes_on_benchmarks(asked: Collection[str], own: set[str | None]) -> list[str]:
    if foreign := [name for name in asked if own != {name}]:
        return [
            f"The rules of {listing(foreign)} were applied to other labels, so those are not its published figures."
        ]
    return []


def notes_on_data(evaluator: Evaluator, truths: dict[str, GroundTruth], units: dict[str, int]) -> list[str]:
    notes = _notes_on_classes(evaluator.classes.names, truths)
    if altered := evaluator.altered_images():
        notes.append(f"{len(altered):,} test images have changed since they were built, such as {altered[0]}.")
    if few := [name for name, count in units.items() if count < _FEW_SCENES]:
        where = "The test split" if len(few) == len(units) else ", ".join(few)
        notes.append(f"{where} has under {_FEW_SCENES} independent scenes or videos, so its intervals are too narrow.")
    return notes


def _notes_on_model(evaluator: Evaluator, one: ModelResult, truths: dict[str, GroundTruth]) -> list[str]:
    found, truth, notes = one.detections, evaluator.truth, []
    if silent := [name for name in truths if not np.isin(found.image, evaluator.test.conditions[name].images).any()]:
        notes.append(f"{one.name} has no detections in {', '.join(silent)}, and scores zero there.")
    if len(found) and (unnamed := np.setdiff1d(truth.label[~truth.ignore], found.label).tolist()):
        names = listing([evaluator.classes.names[label] for label in unnamed])
        notes.append(f"{one.name} never predicts {names}. If it should, its class ids may be shifted.")
    if one.threshold is None:
        notes.append(f"{one.name} has no hits on validation images, so its threshold is {one.confidence}.")
    if not one.checked_for_leaks:
        notes.append(f"What {one.name} was trained on is not known, so it was not checked for test scenes.")
    return notes + notes_on_bias(one)


def by_contrast(
    truths: dict[str, GroundTruth], found: dict[str, Flags], in_clear: Flags | None, weights: dict[str, Weights]
) -> tuple[dict[str, Json], Json | None]:
    """For each of `found`'s conditions whose contrast was measured, and pooled over those.

    Faint objects tend to be far and small, so each band also has the recall of the same objects in clear weather.
    Synthetic conditions share their scenes, the order of their boxes and their resamples.
    """
    counts = {
        name: count_by_band(truths[name], [hit] if in_clear is None else [hit, in_clear], weights[name])
        for name, hit in found.items()
        if np.isfinite(truths[name].contrast).any()
    }
    pooled = _describe_bands(np.sum(list(counts.values()), axis=0)) if counts else None
    return {name: _describe_bands(own) for name, own in counts.items()}, pooled


def _describe_bands(counts: Ints) -> Json:
    bands = {}
    for band, (objects, *hits) in zip(BANDS, counts, strict=True):
        recalls = np.array(hits) / np.where(objects > 0, objects, np.nan)
        bands[band] = {
            "boxes": int(objects[0]),
            **summarise(dict(zip(("recall", "clear_recall"), recalls, strict=False))),
        }
    return bands
