"""A loaded model whose detections are in the dataset's classes."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from weathersyn.datasets.paths import fold
from weathersyn.detectors.inference.base import Detector, Rows
from weathersyn.evaluation.explanation.heat import areas, intersections
from weathersyn.scoring.classes import ScoredClasses
from weathersyn.scoring.tables import Floats

_SAME_PLACE_IOU = 0.5


class Detection(NamedTuple):
    corners: Floats
    score: float
    label: str


class ExplainedModel:
    def __init__(self, name: str, detector: Detector, classes: ScoredClasses | None) -> None:
        """Without `classes`, the model's own are kept."""
        self.name, self.detector = name, detector
        self.layers: list[str] = []
        self._classes = classes
        self._known = np.array([], str)

    def _labels(self, rows: Rows) -> NDArray[np.str_]:
        """Empty for a class that the dataset does not have."""
        names = self.detector.classes
        if len(names) != len(self._known):  # a function names its classes as it goes
            if self._classes:
                self._known = np.array([*self._classes.names, ""])[self._classes.of_model(names)]
            else:
                self._known = np.array([fold(name) for name in names])
        return np.asarray(self._known[rows[:, 5].astype(int)])

    def relevant(self, rows: Rows) -> Rows:
        return np.asarray(rows[self._labels(rows) != ""])

    def confident(self, rows: Rows, least_score: float) -> list[Detection]:
        """By falling score."""
        rows = self.relevant(rows[rows[:, 4] > least_score])
        rows = rows[np.argsort(-rows[:, 4], kind="stable")]
        return [
            Detection(row[:4].astype(float), float(row[4]), str(label))
            for row, label in zip(rows, self._labels(rows), strict=True)
        ]

    def score_of(self, target: Detection, rows: Rows) -> float:
        """The best score of the same class at the same place, or zero."""
        rows = rows[self._labels(rows) == target.label]
        shared = intersections(rows, target.corners)
        same_place = shared >= _SAME_PLACE_IOU * (areas(rows) + areas(target.corners) - shared)
        return float(rows[same_place, 4].max(initial=0))
