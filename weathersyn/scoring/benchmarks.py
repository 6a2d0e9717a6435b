"""A condition's scores under a benchmark's name: on the benchmark's own labels where the build has them."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from weathersyn.datasets.formats.coco import ImageRecord
from weathersyn.datasets.model import BenchmarkLabels
from weathersyn.datasets.paths import fold
from weathersyn.errors import WeathersynError, unknown
from weathersyn.scoring.bootstrap import Weights
from weathersyn.scoring.classes import ScoredClasses
from weathersyn.scoring.condition import Scores
from weathersyn.scoring.miss_rate import PROTOCOLS, Rate, miss_rates
from weathersyn.scoring.tables import Detections, Flags, Floats, GroundTruth
from weathersyn.scoring.voc import voc_precision

BENCHMARKS = (*PROTOCOLS, "voc")
_PEOPLE = re.compile(
    r"person|pedestr|people|human|child|adult|elderly|senior|vulnerable|disab|walker"
    r"|(?<![a-z])(peds?|kids?|(wo)?m[ae]n)(?![a-z])",
    re.I,
)
_PEDESTRIANS = re.compile(r"pedestr(ian|ain)s?|persons?")
_OTHER_PEOPLE = re.compile(r"rider|cyclist", re.I)
_ANY_DATASET = PROTOCOLS["ecp"]._replace(subsets={"": PROTOCOLS["ecp"].subsets["all"]}, clips=False)


def check_benchmarks(names: Collection[str], classes: Sequence[str]) -> None:
    for name in names:
        if name not in BENCHMARKS:
            raise WeathersynError(unknown("benchmark", name, BENCHMARKS))
        if name in PROTOCOLS and not pedestrian_classes(classes):
            raise WeathersynError(f"{name} scores pedestrians, and none of the scored classes is of people")


def is_people(name: str) -> bool:
    return bool(_PEOPLE.search(name))


def pedestrian_classes(names: Sequence[str]) -> list[str]:
    """The class that is called so, or else every class of people, as one."""
    return [name for name in names if _PEDESTRIANS.fullmatch(fold(name))] or list(filter(is_people, names))


def own_benchmark(pictures: Sequence[ImageRecord]) -> str | None:
    """The one that all of these images come from."""
    names = {picture.benchmark_labels.name if picture.benchmark_labels else None for picture in pictures}
    return names.pop() if len(names) == 1 else None


@dataclass
class BenchmarkScores:
    miss_rates: Scores
    """By benchmark and subset."""
    voc: Scores
    any_dataset: Rate | None
    """The miss rate under no benchmark's name. None without a class of people."""


def score_benchmarks(
    detections: Detections,
    truth: GroundTruth,
    pictures: Sequence[ImageRecord],
    classes: ScoredClasses,
    weights: Weights,
    asked: Collection[str] = (),
    averaged: Collection[int] | None = None,
) -> BenchmarkScores:
    """By the rules of the images' own benchmark, and by those of the `asked` ones on the labels as they were built.

    `truth` is in the dataset's classes, and `detections` in the scored ones. An asked mean is over those `averaged`.
    """
    labels_scored = classes.of_dataset(classes.dataset_classes)[truth.label]
    is_someone = np.array([is_people(name) or bool(_OTHER_PEOPLE.search(name)) for name in classes.dataset_classes])
    is_someone, truth = is_someone[truth.label], replace(truth, label=labels_scored)
    sizes, own = np.array([(picture.width, picture.height) for picture in pictures], float), own_benchmark(pictures)
    official = [picture.benchmark_labels for picture in pictures if picture.benchmark_labels and own]
    scales = np.tile([labels.size for labels in official] / sizes, 2) if official else np.ones((len(sizes), 4))
    people = _of_people(detections, truth, is_someone, classes.names)
    scores = BenchmarkScores({}, {}, people and miss_rates(*people, sizes, _ANY_DATASET, weights)[""])
    for name, protocol in PROTOCOLS.items():
        rates = {}
        if name == own and (labels := classes.of_dataset({one.pedestrians for one in official})).min() >= 0:
            found = _as_one_class(detections[np.isin(detections.label, labels)])
            found = replace(found, box=found.box * scales[found.image])
            rates = miss_rates(found, _official_truth(official), sizes * scales[:, :2], protocol, weights)
        elif name in asked and people:
            rates = miss_rates(*people, sizes, protocol, weights)
        scores.miss_rates |= {f"{name}_{subset}": rate.average for subset, rate in rates.items()}
    if "voc" in (own, *asked):
        found = replace(detections, box=detections.box * scales[detections.image])
        truth = truth[np.isin(truth.label, list(averaged)) if averaged and own != "voc" else truth.label >= 0]
        scores.voc = voc_precision(found, replace(truth, box=truth.box * scales[truth.image]), weights)
    return scores


def _as_one_class(detections: Detections) -> Detections:
    return replace(detections, label=np.zeros_like(detections.label))


def _of_people(
    detections: Detections, truth: GroundTruth, is_someone: Flags, names: list[str]
) -> tuple[Detections, GroundTruth] | None:
    """Riders and people of other classes count neither way, also where their class is not scored."""
    counted = [names.index(name) for name in pedestrian_classes(names)]
    if not counted:
        return None
    own = truth[np.isin(truth.label, counted) | (is_someone & ~truth.ignore)]
    is_other = ~np.isin(own.label, counted)
    own = replace(own, ignore=own.ignore | is_other, is_individual=own.is_individual | is_other)
    return _as_one_class(detections[np.isin(detections.label, counted)]), own


def _official_truth(labels: list[BenchmarkLabels]) -> GroundTruth:
    boxes = [box for one in labels for box in one.boxes]
    image = np.repeat(np.arange(len(labels)), [len(one.boxes) for one in labels])
    numbers: Floats = np.array([(*box[:4], 1 - box.visible, box.truncation) for box in boxes], float).reshape(-1, 6)
    roles = np.array([box.role for box in boxes], str)
    return GroundTruth(
        image, 0 * image, numbers[:, :4].copy(), roles != "pedestrian", roles == "person", *numbers[:, 4:].T
    )
