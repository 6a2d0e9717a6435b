"""Scoring every model in every condition, and comparing them: the content of results.json."""

from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import combinations
from typing import TypeVar

import numpy as np

from weathersyn._utils.parallel import map_in_order
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.formats.coco import ImageRecord
from weathersyn.errors import listing
from weathersyn.evaluation.evaluator import Evaluator, ModelResult, notes_on_bias
from weathersyn.evaluation.examples import choose_frame, describe_frame, lost_objects, missed_objects
from weathersyn.evaluation.results import FORMAT_VERSION, Results
from weathersyn.reports.tables import Json
from weathersyn.scoring.benchmarks import BenchmarkScores, own_benchmark, pedestrian_classes, score_benchmarks
from weathersyn.scoring.bootstrap import Weights, resample, summarise, summarise_differences
from weathersyn.scoring.condition import Scored, Scores, score_condition
from weathersyn.scoring.contrast import BANDS, count_by_band
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth, Ints

LEAST_SEQUENCES = 10
_FEW_SCENES = 30
Table = TypeVar("Table", Detections, GroundTruth)


def compile_results(
    evaluator: Evaluator, results: list[ModelResult], resamples: int, seed: int, benchmarks: Collection[str] = ()
) -> Results:
    table, names = _ScoreTable(evaluator, results, resamples, seed, benchmarks), evaluator.classes.names
    models = {one.name: table.describe(one) for one in results}
    notes = evaluator.test.notes + notes_on_data(evaluator, table.truths, table.units)
    notes += [
        f"{name} has no boxes, and is left out." for name in evaluator.test.conditions if name not in table.truths
    ]
    notes += _notes_on_benchmarks(benchmarks, {own_benchmark(table.images(name)) for name in table.truths})
    for one in results:
        notes += _notes_on_model(evaluator, one, table.truths)
        if len(one.detections) and all(own["map50"] < 0.01 for own in models[one.name]["conditions"].values()):
            notes.append(f"Almost no detection of {one.name} hits a box. Check its coordinates and its class ids.")
    described = Results(
        format_version=FORMAT_VERSION,
        dataset=str(evaluator.test.root),
        classes=names,
        miss_rate_classes=pedestrian_classes(names),
        averaged_classes=[names[label] for label in sorted(table.shared_classes)],
        clear=table.clear,
        conditions={name: _facts(evaluator, name, truth) for name, truth in table.truths.items()},
        resamples=resamples,
        seed=seed,
        models=models,
        comparisons=[table.compare(first, second) for first, second in combinations(models, 2)],
        notes=notes,
    )
    return Results(described | evaluator.test.facts)


class _ScoreTable:
    """Every model's scores in every condition that has boxes, for each bootstrap sample."""

    def __init__(
        self, evaluator: Evaluator, results: list[ModelResult], resamples: int, seed: int, benchmarks: Collection[str]
    ) -> None:
        self._evaluator, self._test, self._benchmarks = evaluator, evaluator.test, benchmarks
        conditions = evaluator.test.conditions
        truths = {name: within(evaluator.truth, condition.images) for name, condition in conditions.items()}
        self.truths = {name: truth for name, truth in truths.items() if not truth.ignore.all()}
        self.clear = evaluator.test.clear if evaluator.test.clear in self.truths else None
        self.shared_classes = _shared_classes(self.truths)
        self._weights, self.units = resample_scenes(evaluator, list(self.truths), resamples, seed)
        self._synthetic = [name for name in self.truths if not conditions[name].real and name != self.clear]
        self._real_clear = self.clear if self.clear and conditions[self.clear].real else None
        pools = {"synthetic": self._synthetic, "real": [n for n in self.truths if n in evaluator.test.real_weather]}
        self._pools = {pool: names for pool, names in pools.items() if names}
        self._scored: dict[tuple[str, str], Scored] = {}
        self._by_benchmark: dict[tuple[str, str], BenchmarkScores] = {}
        jobs = [(one, name) for one in results for name in self.truths]
        for (one, name), scores in zip(jobs, map_in_order(lambda job: self._score(*job), jobs), strict=True):
            self._scored[one.name, name], self._by_benchmark[one.name, name] = scores

    def images(self, condition: str) -> list[ImageRecord]:
        return [self._test.pictures[row] for row in self._test.conditions[condition].images]

    def _score(self, one: ModelResult, name: str) -> tuple[Scored, BenchmarkScores]:
        rows, classes, weights = self._test.conditions[name].images, self._evaluator.classes, self._weights[name]
        found, labels, shared = within(one.detections, rows), within(self._test.truth, rows), self.shared_classes
        return (
            score_condition(found, self.truths[name], classes.names, weights, one.confidence, shared or None),
            score_benchmarks(found, labels, self.images(name), classes, weights, self._benchmarks, shared),
        )

    def describe(self, one: ModelResult) -> Json:
        """A model's part of results.json."""
        conditions = {name: self._in_condition(one, name) for name in self.truths}
        means = self._means(one.name)
        if self._synthetic and one.seen_effects is not None:
            means["synthetic"]["trained_on"] = any(conditions[name]["trained_on"] for name in self._synthetic)
        found = {name: self._scored[one.name, name].found for name in self._synthetic}
        in_clear = self._scored[one.name, self.clear].found if self.clear else None
        bands, pooled = by_contrast(self.truths, found, in_clear, self._weights)
        for name, own_bands in bands.items():
            conditions[name]["visibility"] = own_bands
        if pooled:
            means["synthetic"]["visibility"] = pooled
        threshold = {"threshold": one.confidence, "threshold_from": "default" if one.threshold is None else "val"}
        return {"conditions": conditions, "means": means, **threshold, **one.facts}

    def _in_condition(self, one: ModelResult, name: str) -> Json:
        own, condition = self._scored[one.name, name], self._test.conditions[name]
        described = _describe(own, self._by_benchmark[one.name, name]) | {"real": condition.real}
        described["trained_on"] = None if one.seen_effects is None else bool(one.seen_effects & condition.effects)
        if self.clear and name in self._synthetic:  # real photos show other scenes, so their gap is no drop
            clear = self._scored[one.name, self.clear]
            described["drop"] = _difference(clear.overall, own.overall)
        if self._real_clear and name != self._real_clear:  # unpaired, since other scenes have other resamples
            described["gap"] = _difference(self._scored[one.name, self._real_clear].overall, own.overall)
        return described | self._examples(one, name)

    def _examples(self, one: ModelResult, name: str) -> Json:
        """Choose the pictures that the report shows of a model in a condition."""
        truth, found, pictures = self.truths[name], self._scored[one.name, name].found, self.images(name)
        condition, classes = self._test.conditions[name], self._evaluator.classes.names
        image = choose_frame(truth, pictures)
        detections = within(one.detections, condition.images)
        frame = describe_frame(pictures[image], image, detections, truth, one.confidence, classes)
        if self.clear and name in self._synthetic:
            lost = self._scored[one.name, self.clear].found & ~found
            return {"frame": frame, "lost": lost_objects(truth, lost, self.images(self.clear), pictures, classes)}
        return {"frame": frame, "missed": missed_objects(truth, found, pictures, classes)}

    def _mean(self, model: str, names: list[str]) -> Scores:
        overall = [self._scored[model, name].overall for name in names]
        return {key: np.mean([scores[key] for scores in overall], axis=0) for key in ("map50", "map")}

    def _means(self, model: str) -> Json:
        means = {pool: summarise(self._mean(model, names)) for pool, names in self._pools.items()}
        if self.clear and self._synthetic:
            weathered, base = self._mean(model, self._synthetic), self._scored[model, self.clear].overall
            means["relative"] = summarise({k: v / np.where(base[k] > 0, base[k], np.nan) for k, v in weathered.items()})
            means["drop"] = summarise_differences({key: base[key] - value for key, value in weathered.items()})
        if self._real_clear and "real" in self._pools:
            means["gap"] = _difference(self._mean(model, [self._real_clear]), self._mean(model, self._pools["real"]))
        return means

    def compare(self, first: str, second: str) -> Json:
        """The paired differences between two models."""
        scored, pools = self._scored, self._pools.items()
        return {
            "first": first,
            "second": second,
            "conditions": {n: _difference(scored[first, n].overall, scored[second, n].overall) for n in self.truths},
            "means": {pool: _difference(self._mean(first, names), self._mean(second, names)) for pool, names in pools},
        }


def within(table: Table, images: Ints) -> Table:
    """The rows of these images, which are numbered again."""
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
    if one.threshold is None and evaluator.val is None:
        notes.append(f"There are no validation images to choose a threshold on, so {one.name}'s is {one.confidence}.")
    elif one.threshold is None:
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
