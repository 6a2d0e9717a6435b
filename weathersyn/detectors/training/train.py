"""`train`: its arguments and its result. Importing this module needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from os import fspath
from pathlib import Path
from typing import Any

from weathersyn._utils.parallel import keep_freed_frames
from weathersyn.datasets.discovery.reading import Location
from weathersyn.depth.choice import DepthChoice
from weathersyn.detectors.environment import quiet_ultralytics
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import RecipeLike, load_recipe


@dataclass(frozen=True)
class Trained:
    out: Path
    best: Path
    last: Path
    best_epoch: int
    map50: float
    map: float
    """Of the best epoch on val, by Ultralytics' own measure."""
    weights_loaded: float | None
    """The share of the parameters that came from a checkpoint. None for a start from scratch."""

    def __fspath__(self) -> str:
        return str(self.out)


def train(
    dataset: Location,
    model: Location,
    *,
    out: Location,
    weights: Location | None = None,
    options: Mapping[str, Any] | None = None,
    preset: str | None = None,
    weather: RecipeLike | None = None,
    weather_share: float | None = None,
    weather_start: int | None = None,
    depth: DepthChoice | None = None,
    progress: bool = False,
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Trained:
    """Train `model` on a dataset's train split. Called again, it resumes, or returns the finished run.

    `model` is a name, a YAML file or a checkpoint, and `options` are those of our own networks. `settings` are
    Ultralytics', and may also be given as keywords: `epochs`, `imgsz`, `device`, `freeze="backbone"` and so on.
    `depth` replaces the depth maps or model of the recipe in `weather`, as for `load_recipe`.
    """
    if weather is None and (weather_share, weather_start) != (None, None):
        raise WeathersynError("`weather_share` and `weather_start` need a recipe as `weather`")
    if weather is None and depth is not None:
        raise WeathersynError(
            "`depth` serves only the weather that is drawn while training; name a recipe as `weather`"
        )
    from weathersyn.detectors.training.ultralytics.run import Request, run_training

    request = Request(
        dataset=Path(dataset).expanduser(),
        model=fspath(model),
        out=Path(out).expanduser().absolute(),
        weights=None if weights is None else fspath(weights),
        options=options or {},
        preset=preset,
        weather=None if weather is None else load_recipe(weather, depth=depth),
        weather_share=weather_share,
        weather_start=weather_start,
        settings={**(settings or {}), **more_settings},
    )
    keep_freed_frames()
    with quiet_ultralytics():
        best, loaded = run_training(request, progress)
    folder = request.out / "weights"
    return Trained(
        request.out, folder / "best.pt", folder / "last.pt", best["epoch"], best["map50"], best["map"], loaded
    )
