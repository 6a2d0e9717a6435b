"""Matching by simulation: weather the clear scenes at known values, and learn to read those from the result."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import solve
from scipy.spatial.distance import cdist
from scipy.stats import qmc

from weathersyn._utils.pixels import Pixels
from weathersyn.effects import DepthFog, Dust, Effect, LowLight, Rainfall, Snowfall, SunGlare
from weathersyn.effects.ranges import LogBetween
from weathersyn.fitting.features import Table, features_of
from weathersyn.render import Renderer, Scene


@dataclass(frozen=True)
class EffectGroup:
    effect: type[Effect]
    sought: dict[str, tuple[float, float]]

    def values(self, places: Sequence[float]) -> dict[str, float]:
        """The parameters at these places from 0 to 1, which are spaced as the effect draws them."""
        return {name: self._value(name, place) for name, place in zip(self.sought, places, strict=True)}

    def _value(self, name: str, place: float) -> float:
        low, high = self.sought[name]
        is_log = any(isinstance(mark, LogBetween) for mark in self.effect.model_fields[name].metadata)
        value = low * math.pow(high / low, place) if is_log else low + (high - low) * place
        return round(value) if isinstance(low, int) else float(f"{round(value, 4):.3g}")


_EFFECTS: dict[str, type[Effect]] = {
    "fog": DepthFog,
    "dust": Dust,
    "rain": Rainfall,
    "snow": Snowfall,
    "night": LowLight,
    "glare": SunGlare,
}
GROUPS = {name: EffectGroup(effect, effect.fit_ranges) for name, effect in _EFFECTS.items()}
"""By the name of the condition."""


_TRIALS = 384
_CALIBRATION_TRIALS = 96
_ROUNDS = 6
_NEIGHBOURS = 3
_DOUBT = {"glare": 1.15, "rain": 1.1, "snow": 1.1}
"""Fog has nearly the look of glare, and of heavy rain or snow, and is far commoner."""
_LEAST_PHOTOS = 3
_LEAST_SHARE = 0.05
_LEAST_HALF_WIDTH = 0.02


@dataclass
class Simulator:
    scenes: list[Scene]
    seed: int

    def places(self, group: EffectGroup, count: int) -> Table:
        """Points that fill the family's space evenly."""
        return np.asarray(qmc.LatinHypercube(len(group.sought), seed=self.seed % 2**32).random(count))

    def picture(self, group: EffectGroup, place: Sequence[float], trial: int) -> Pixels:
        effect = group.effect.model_validate(group.values(place))
        renderer = Renderer({effect.name: effect}, self.seed, seeding="per image")
        scene = self.scenes[trial % len(self.scenes)]
        return renderer.render(scene._replace(identity=trial), effect.name)[0]

    def features(self, group: EffectGroup, places: Table, first_trial: int = 0) -> Table:
        return np.array([features_of(self.picture(group, p, n)) for n, p in enumerate(places.tolist(), first_trial)])


class Trials:
    """A family's looks over its whole space. What starts at zero is mostly small, as in most weather."""

    def __init__(self, simulator: Simulator, group: EffectGroup) -> None:
        self._simulator, self._group = simulator, group
        self._places = simulator.places(group, _TRIALS)
        self._places[:, [low == 0 for low, _ in group.sought.values()]] **= 2
        self.features = simulator.features(group, self._places)

    def match(self, photos: Table) -> tuple[Table, Table]:
        """The lowest and highest places whose pictures read as the photos do, in mean and in spread.

        A single reading is pulled towards the middle and blurred by the scenery. Comparing it with readings of
        simulated pictures, which share both faults, takes them out.
        """
        read = KernelRidge(self.features, self._places)
        wanted, unit = read(photos), self._simulator.places(self._group, _CALIBRATION_TRIALS)
        centre, half = wanted.mean(axis=0), wanted.std(axis=0)
        for _ in range(_ROUNDS):
            low, high = _ends(centre, half)
            got = read(self._simulator.features(self._group, low + unit * (high - low), _TRIALS))
            centre = (centre + wanted.mean(axis=0) - got.mean(axis=0)).clip(0, 1)
            half = np.sqrt((half**2 + 3 * (wanted.var(axis=0) - got.var(axis=0))).clip(0, 0.25))
        return _ends(centre, half)


def _ends(centre: Table, half: Table) -> tuple[Table, Table]:
    half = np.maximum(np.minimum(half, np.minimum(centre, 1 - centre)), _LEAST_HALF_WIDTH)
    return (centre - half).clip(0, 1), (centre + half).clip(0, 1)


def sort_photos(photos: Table, examples: dict[str, Table]) -> NDArray[np.str_]:
    """The name of the examples that each photo is most like. Rare names give their photos to the next best.

    By plain distance: a trained classifier tells the effects apart by quirks that no real photo has.
    """
    # Each scene is among the clear examples once, and among those of a weather many times.
    nearest = {name: 1 if name == "clear" else _NEIGHBOURS for name in examples}
    likeness = -np.array(
        [np.sort(cdist(photos, own))[:, : nearest[name]].mean(axis=1) for name, own in examples.items()]
    ).T
    likeness *= [_DOUBT.get(name, 1) for name in examples]
    while True:
        counts = np.bincount(best := likeness.argmax(axis=1), minlength=len(examples))
        rarest = min(np.flatnonzero(counts), key=counts.__getitem__)
        if counts[rarest] >= max(_LEAST_SHARE * len(photos), _LEAST_PHOTOS):
            return np.asarray(np.array(list(examples))[best])
        likeness[:, rarest] = -np.inf


_RIDGE = 0.1


class KernelRidge:
    """Kernel ridge regression. Its linear part carries on where real photos lie outside what was simulated."""

    def __init__(self, features: Table, values: Table) -> None:
        self._centre, self._mean = features.mean(axis=0), values.mean(axis=0)
        self._known = features - self._centre
        self._variance = max(float((self._known**2).sum(axis=1).mean()), 1e-9)
        self._weights = solve(
            self._kernel(features) + _RIDGE * np.eye(len(features)), values - self._mean, assume_a="pos"
        )

    def _kernel(self, features: Table) -> Table:
        centred = features - self._centre
        near = np.exp(-cdist(centred, self._known, "sqeuclidean") / (2 * self._variance))
        return np.asarray(near + centred @ self._known.T / self._variance)

    def __call__(self, features: Table) -> Table:
        return np.asarray(self._kernel(features) @ self._weights + self._mean)
