"""Training a detector, from the request to the finished run."""

import sys
from collections import defaultdict
from collections.abc import Mapping
from copy import deepcopy
from dataclasses import dataclass
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import torch
import ultralytics
from ultralytics.utils.torch_utils import init_seeds

from weathersyn.datasets.discovery.reading import Location, check_outside_images
from weathersyn.detectors.checkpoints import FORMAT_VERSION, load_model, seen_by
from weathersyn.detectors.environment import quiet_ultralytics
from weathersyn.detectors.run_folder import RESUME_FILE, opened, write_record
from weathersyn.detectors.selection import build_checked, choose
from weathersyn.detectors.training.data import TrainingData, load_training_data
from weathersyn.detectors.training.presets import PRESETS
from weathersyn.detectors.training.ultralytics.loader import TrainingImages
from weathersyn.detectors.training.ultralytics.overriding import check_overrides
from weathersyn.detectors.training.ultralytics.settings import configure, largest_box
from weathersyn.detectors.training.ultralytics.trainer import Trainer, TrainingJob
from weathersyn.detectors.training.weather import LiveWeather
from weathersyn.detectors.transfer import transfer
from weathersyn.errors import WeathersynError
from weathersyn.recipe.loading import RecipeLike, load_recipe

_LEAST_SHARE_LOADED = 0.1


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
    progress: bool = False,
    settings: Mapping[str, Any] | None = None,
    **more_settings: Any,
) -> Trained:
    """Train `model` on a dataset's train split. Called again, it resumes, or returns the finished run.

    `model` is a name, a YAML file or a checkpoint, and `options` are those of our own networks. `settings` are
    Ultralytics', and may also be given as keywords: `epochs`, `imgsz`, `device`, `freeze="backbone"` and so on.
    """
    if weather is None and (weather_share, weather_start) != (None, None):
        raise WeathersynError("--weather-share and --weather-start need --weather RECIPE")
    out, recipe = Path(out).expanduser().absolute(), None if weather is None else load_recipe(weather)
    check_overrides(Trainer, TrainingImages)
    with quiet_ultralytics():
        description, start = choose(str(model), options or {}, None if weights is None else str(weights))
        data = load_training_data(Path(dataset).expanduser())
        check_outside_images(out, data.folders)
        given = {**(settings or {}), **more_settings}
        seed = given.get("seed", 0)
        if not isinstance(seed, int) or not 0 <= seed < 2**31:
            raise WeathersynError(f"seed: expected a whole number from 0 to {2**31 - 1}, got {seed!r}")
        init_seeds(seed)
        names = ["item"] if given.get("single_cls") else data.classes  # Ultralytics' name for the one class
        network = build_checked(description, dict(enumerate(names)), str(model))
        settings = configure(network, data, preset, given)
        live = LiveWeather.from_recipe(recipe, settings["epochs"], weather_share, weather_start) if recipe else None
        if settings["time"] and weather_start not in (None, 1):
            raise WeathersynError("--weather-start counts epochs, and time sets their number; use schedule.start")
        if live and all(map(data.is_weathered, data.train)):
            raise WeathersynError("--weather applies to clear images, and every training image is weathered already")
        if settings["freeze"] and not start:
            raise WeathersynError("--freeze without --weights would keep those layers random")
        pretrained = load_model(start) if start else None
        untrained = deepcopy(network) if settings["freeze"] else None
        loaded = transfer(pretrained, network) if pretrained else None
        if loaded is not None and loaded < _LEAST_SHARE_LOADED:
            raise WeathersynError(
                f"{start}: another network, of which only {loaded:.1%} fits {model}; leave out --weights"
            )
        if untrained:
            settings["freeze"] = _loaded_layers(settings["freeze"], untrained, network)
        request = _request(str(model), description, start, data, settings, live)
        with opened(out, request) as record:
            if "best" in record:
                if progress:
                    _print(f"{out} is finished already.")
            else:
                if progress:
                    _announce(network, data, settings, preset, start, loaded)
                stored = _checkpoint_record(data, seen_by(pretrained) if pretrained else {})
                live = live and live.prepared(data, progress)
                job = TrainingJob(data, network, live, settings["amp"], stored, None, _print if progress else None)
                _run(job, out, settings, record)
            (out / RESUME_FILE).unlink(missing_ok=True)
    best, folder = record["best"], out / "weights"
    return Trained(out, folder / "best.pt", folder / "last.pt", best["epoch"], best["map50"], best["map"], loaded)


def _loaded_layers(freeze: int | list[int], untrained: Any, network: Any) -> list[int]:
    """Those of the layers to freeze that got all their kernels from the checkpoint. The others must still learn."""

    def is_loaded(index: int) -> bool:
        before = dict(untrained.model[index].named_parameters())
        kernels = ((name, weight) for name, weight in network.model[index].named_parameters() if weight.ndim > 1)
        return not any(torch.equal(before[name], weight) for name, weight in kernels)

    wanted = list(range(freeze)) if isinstance(freeze, int) else freeze
    if not all(index in range(len(network.model) - 1) for index in wanted):
        raise WeathersynError(f"freeze: the layers before the head are 0 to {len(network.model) - 2}, got {freeze}")
    layers = list(filter(is_loaded, wanted))
    if not any(list(network.model[index].parameters()) for index in layers):
        raise WeathersynError("--freeze: the checkpoint has none of those layers, so they would stay random")
    return layers


def _request(
    model: str,
    description: dict[str, Any],
    start: Path | None,
    data: TrainingData,
    settings: dict[str, Any],
    weather: LiveWeather | None,
) -> dict[str, Any]:
    libraries = {
        "weathersyn": version("weathersyn"),
        "torch": torch.__version__,
        "ultralytics": ultralytics.__version__,
    }
    return {
        "format_version": FORMAT_VERSION,
        "model": model,
        "weights": start and str(start),
        "weights_sha256": start and sha256(start.read_bytes()).hexdigest(),
        "dataset": str(data.root.resolve()),
        "data_sha256": data.digest(),
        "classes": data.classes,
        "weather": weather and weather.describe(),
        "versions": libraries,
        "settings": settings,
        "network": description,
    }


def _checkpoint_record(data: TrainingData, inherited: dict[str, Any]) -> dict[str, Any]:
    """What a later evaluation must know to be honest: the scenes and weather seen, also by the starting weights."""
    seen = data.seen()
    if not (data.is_built or seen["effects"] or inherited.get("effects")):
        del seen["effects"]  # without a manifest, nothing says that the images are clear
    return {key: " ".join(sorted(names | set(inherited.get(key, "").split()))) for key, names in seen.items()}


def _announce(
    network: Any,
    data: TrainingData,
    settings: dict[str, Any],
    preset: str | None,
    start: Path | None,
    loaded: float | None,
) -> None:
    size = sum(weight.numel() for weight in network.parameters())
    print(f"Starting from {f'{start}: {loaded:.1%} of the weights loaded' if start else 'scratch'}.", flush=True)
    _print(
        f"{size:,} parameters; {len(data.train):,} train and {len(data.val):,} val images at {settings['imgsz']} px."
    )
    if settings["freeze"]:
        _print(f"Frozen layers: {', '.join(map(str, settings['freeze']))}.")
    if preset and PRESETS[preset].from_coco and not start:
        _print("The paper started from COCO weights, which --weights coco does.")
    if largest_box(network) < settings["imgsz"]:
        _print(f"This network cannot predict a box longer than {largest_box(network):.0f} px.")


def _run(job: TrainingJob, out: Path, settings: dict[str, Any], record: dict[str, Any]) -> None:
    write_record(out, record)
    (out / "trained_on.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(job.data.sources()))
    state_file = out / RESUME_FILE
    if state_file.exists():
        job.resumed = torch.load(state_file, map_location="cpu", weights_only=True)
    if not (job.resumed and job.resumed["stopped"] and (out / "weights/last.pt").exists()):
        if job.resumed and job.say:
            print(f"Resuming after epoch {job.resumed['epochs_done']}.", flush=True)
        overrides = settings | {"amp": False, "save_dir": str(out)}
        Trainer(overrides=overrides, _callbacks=defaultdict(list, job=[job])).train()
    state = torch.load(state_file, map_location="meta", weights_only=True)  # Windows cannot delete a mapped file
    record.update(best=state["best"], epochs_run=state["epochs_done"], seconds=round(state["seconds"], 1))
    write_record(out, record)


def _print(text: str) -> None:
    print(text, file=sys.stderr, flush=True)
