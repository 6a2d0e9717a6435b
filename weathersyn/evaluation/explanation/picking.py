"""Choosing the scenes to show and to measure."""

from collections.abc import Callable, Sequence
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from weathersyn._utils.seeds import derive_seed
from weathersyn.datasets.model import Box, Sample
from weathersyn.errors import WeathersynError, unknown
from weathersyn.evaluation.explanation.heat import areas, intersections
from weathersyn.evaluation.explanation.scenes import ConditionScenes

_FLAGGED_OCCLUSION = 0.5


class Scene(NamedTuple):
    name: str
    real: bool
    views: dict[str, Sample]
    """By condition: every synthetic one, or a single real one."""

    @property
    def objects(self) -> list[Box]:
        return [box for box in next(iter(self.views.values())).boxes if not box.ignore]


def _stated_occlusion(box: Box) -> float:
    about = box.attributes or {}
    for key in ("occlusion", "visible"):
        if type(share := about.get(key)) in (int, float):
            return float(share if key == "occlusion" else 1 - share)  # type: ignore[arg-type, operator]
    return _FLAGGED_OCCLUSION * bool(about.get("occluded"))


def _overlap(boxes: list[Box]) -> float:
    """The sum over the boxes of the largest share that another one covers."""
    corners = np.array([box.corners for box in boxes], float).reshape(-1, 4)
    covered = intersections(corners[:, None], corners) / areas(corners)[:, None]
    np.fill_diagonal(covered, 0)
    return float(covered.max(axis=1, initial=0).sum())


def _occlusion(scenes: list[Scene]) -> list[float]:
    stated = [sum(map(_stated_occlusion, scene.objects), 0.0) for scene in scenes]
    return stated if any(stated) else [_overlap(scene.objects) for scene in scenes]


PICKS: dict[str, Callable[[list[Scene]], Sequence[float]]] = {
    "random": lambda scenes: [bool(scene.objects) for scene in scenes],
    "crowded": lambda scenes: [len(scene.objects) for scene in scenes],
    "occluded": _occlusion,
}
"""Each rates the scenes. The highest come first, and equal ones in a random order."""


def pick_scenes(conditions: list[ConditionScenes], pick: str, count: int, seed: int) -> list[Scene]:
    """`count` of the scenes that the synthetic conditions share, and as many of each real condition."""
    chosen = []
    for scenes in _pools(conditions):
        ratings = dict(zip((scene.name for scene in scenes), PICKS[pick](scenes), strict=True))
        ranks = {name: (-rating, derive_seed(seed, "explain", name)) for name, rating in ratings.items()}
        chosen += sorted(scenes, key=lambda scene: ranks[scene.name])[:count]
    return chosen


def named_scenes(conditions: list[ConditionScenes], names: Sequence[str]) -> list[Scene]:
    """By a scene's name, or by the name of one of its files, with or without the ending."""
    scenes = [scene for pool in _pools(conditions) for scene in pool]

    def aliases(scene: Scene) -> set[str]:
        paths = map(PurePosixPath, (scene.name, *(sample.name for sample in scene.views.values())))
        return {alias for path in paths for alias in (str(path), path.name, path.stem)}

    chosen: dict[str, Scene] = {}
    for name in names:
        matches = [s for s in scenes if s.name == name] or [s for s in scenes if name in aliases(s)]
        if not matches:
            examples = ", ".join(scene.name for scene in scenes[:5])
            allowed = f"These conditions have {len(scenes):,} scenes, such as {examples}"
            raise WeathersynError(unknown("scene", name, (scene.name for scene in scenes), allowed))
        if len(matches) > 1:
            raise WeathersynError(f"scene '{name}' could be {matches[0].name} or {matches[1].name}; name it in full")
        chosen[matches[0].name] = matches[0]
    return list(chosen.values())


def _pools(conditions: list[ConditionScenes]) -> list[list[Scene]]:
    groups = [[one for one in conditions if not one.real], *([one] for one in conditions if one.real)]
    return [
        [
            Scene(name, group[0].real, {one.name: one.scenes[name] for one in group if name in one.scenes})
            for name in dict.fromkeys(name for one in group for name in one.scenes)
        ]
        for group in groups
        if group
    ]
