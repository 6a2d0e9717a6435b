"""An explanation and its numbers: each panel's, and each model's mean in each condition."""

from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from PIL import Image

from weathersyn._utils import notebook
from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Sample
from weathersyn.evaluation.explanation.explained_model import Detection
from weathersyn.evaluation.explanation.heat import Heat, Share, share_inside
from weathersyn.evaluation.explanation.panels import Panel
from weathersyn.reports.tables import Json
from weathersyn.scoring.bootstrap import RESAMPLES, resample, summarise

FORMAT_VERSION = 1


@dataclass(frozen=True, repr=False)
class Explanation:
    sheet: Image.Image
    summary: Json
    """The content of explanation.json."""
    panels: list[Panel]

    def __repr__(self) -> str:
        return f"<Explanation: {self.summary['method']} of {', '.join(self.summary['models'])}>"

    def _repr_png_(self) -> bytes:
        return notebook.png(self.sheet)


def describe(panel: Panel) -> Json:
    def detection(one: Detection) -> Json:
        return {"class": one.label, "score": one.score, "corners": one.corners.round(2).tolist()}

    inside = panel.inside
    return {
        "scene": panel.scene,
        "condition": panel.condition,
        "model": panel.model,
        "image": panel.sample.name,
        **(inside._asdict() if inside else dict.fromkeys(Share._fields)),
        "detections": list(map(detection, panel.detections)),
        **({"target": detection(panel.target), "fit": panel.fit} if panel.target else {}),
    }


_LEAST_SCENES = 10
_THUMBNAIL = 64, 64


class _Entry(NamedTuple):
    inside: Share
    sample: Sample
    size: tuple[int, int]
    thumbnail: Heat
    """Sums to one."""


class HeatTally:
    def __init__(self) -> None:
        self._entries: dict[tuple[str, str], dict[str, _Entry]] = defaultdict(dict)

    def add(self, panel: Panel) -> None:
        if panel.heat is not None and (inside := panel.inside):
            small = np.asarray(cv2.resize(panel.heat, _THUMBNAIL, interpolation=cv2.INTER_AREA), np.float32)
            size = panel.heat.shape[1], panel.heat.shape[0]
            small /= small.sum() or 1
            self._entries[panel.model, panel.condition][panel.scene] = _Entry(inside, panel.sample, size, small)

    def mean(self, model: str, condition: str, seed: int) -> Json | None:
        """Each scene counts once. With enough of them, there are intervals over resamples, and the shuffled share."""
        if not (by_scene := self._entries[model, condition]):
            return None
        scenes = sorted(by_scene)
        entries, is_enough = [by_scene[scene] for scene in scenes], len(scenes) >= _LEAST_SCENES
        shuffled = _shuffled(entries) if is_enough else [np.nan] * len(entries)
        weights = resample(len(scenes), RESAMPLES if is_enough else 0, derive_seed(seed, *scenes))
        means = np.column_stack([[entry.inside for entry in entries], shuffled]).T @ weights / len(scenes)
        return summarise(dict(zip((*Share._fields, "shuffled"), means, strict=True))) | {"images": len(scenes)}


def _shuffled(entries: list[_Entry]) -> list[float]:
    """The share that each scene's boxes get of the other scenes' heat.

    Objects tend to stand mid-image, so a layer that is hot there beats chance without having seen them.
    """
    total = np.sum([entry.thumbnail for entry in entries], axis=0)
    shares = (share_inside(np.asarray(cv2.resize(total - e.thumbnail, e.size)), e.sample) for e in entries)
    return [inside.share if inside else 0.0 for inside in shares]
