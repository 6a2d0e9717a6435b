"""A training run from its request to its record: check, set up, and train or resume."""

import sys
from collections import defaultdict
from collections.abc import Callable, Mapping
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from importlib.metadata import version
from pathlib import Path
from typing import Any

import msgspec
import torch
import ultralytics
from ultralytics.utils.callbacks import default_callbacks
from ultralytics.utils.torch_utils import init_seeds

from weathersyn._utils.logs import note
from weathersyn.datasets.discovery.reading import check_outside_images
from weathersyn.detectors.checkpoints import FORMAT_VERSION, load_model, seen_by
from weathersyn.detectors.run_folder import RESUME_FILE, opened, write_record
from weathersyn.detectors.selection import build_checked, choose
from weathersyn.detectors.training.data import TrainingData, load_training_data
from weathersyn.detectors.training.presets import PRESETS
from weathersyn.detectors.training.ultralytics.loader import TrainingImages
from weathersyn.detectors.training.ultralytics.settings import configure, largest_box
from weathersyn.detectors.training.ultralytics.trainer import Trainer, TrainingJob
from weathersyn.detectors.training.weather import LiveWeather
from weathersyn.detectors.transfer import transfer
from weathersyn.errors import WeathersynError
from weathersyn.recipe.schema import Recipe

_LEAST_SHARE_LOADED = 0.1


@dataclass(frozen=True)
class Request:
    """The arguments of `train`."""

    dataset: Path
    model: str
    out: Path
    weights: str | None
    options: Mapping[str, Any]
    preset: str | None
    weather: Recipe | None
    weather_share: float | None
    weather_start: int | None
    settings: dict[str, Any]


def run_training(request: Request, progress: bool) -> tuple[dict[str, Any], float | None]:
    """Return the best epoch's scores, and the fraction of the parameters that came from a checkpoint."""
    out, say = request.out, partial(note, show=progress)
    check_overrides(Trainer, TrainingImages)
    description, start = choose(request.model, request.options, request.weights)
    data = load_training_data(request.dataset)
    check_outside_images(out, data.folders)
    network = _new_network(request, description, data.classes)
    settings = configure(network, data, request.preset, request.settings)
    live = _live_weather(request, data, settings)
    loaded, seen, settings["freeze"] = _load_start(request, start, network, settings["freeze"])
    with opened(out, _run_record(request.model, description, start, data, settings, live)) as record:
        if "best" in record:
            say(f"{out} is finished already.")
        else:
            _announce(network, data, settings, request.preset, start, loaded, say)
            stored, live = _checkpoint_record(data, seen), live and live.prepared(data, progress)
            _run(TrainingJob(data, network, live, settings["amp"], stored, None, progress), out, settings, record)
        (out / RESUME_FILE).unlink(missing_ok=True)
    return record["best"], loaded


def _new_network(request: Request, description: dict[str, Any], classes: list[str]) -> Any:
    seed = request.settings.get("seed", 0)
    if not isinstance(seed, int) or not 0 <= seed < 2**31:
        raise WeathersynError(f"seed: expected a whole number from 0 to {2**31 - 1}, got {seed!r}")
    init_seeds(seed)
    names = ["item"] if request.settings.get("single_cls") else classes  # Ultralytics' name for the one class
    return build_checked(description, dict(enumerate(names)), request.model)


def _live_weather(request: Request, data: TrainingData, settings: dict[str, Any]) -> LiveWeather | None:
    if request.weather is None:
        return None
    live = LiveWeather.from_recipe(request.weather, settings["epochs"], request.weather_share, request.weather_start)
    if settings["time"] and request.weather_start not in (None, 1):
        raise WeathersynError("`weather_start` counts epochs, and time sets their number; use schedule.start")
    if all(map(data.is_weathered, data.train)):
        raise WeathersynError("`weather` applies to clear images, and every training image is weathered already")
    return live


def _load_start(
    request: Request, start: Path | None, network: Any, freeze: Any
) -> tuple[float | None, dict[str, str], Any]:
    """Load the starting weights. Returns the fraction that fitted, what they have seen, and the layers to freeze."""
    if start is None:
        if freeze:
            raise WeathersynError("`freeze` without `weights` would keep those layers random")
        return None, {}, freeze
    pretrained, untrained = load_model(start), deepcopy(network) if freeze else None
    loaded = transfer(pretrained, network)
    if loaded < _LEAST_SHARE_LOADED:
        raise WeathersynError(
            f"{start}: another network, of which only {loaded:.1%} fits {request.model}; leave out `weights`"
        )
    return loaded, seen_by(pretrained), _loaded_layers(freeze, untrained, network) if freeze else freeze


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
        raise WeathersynError("`freeze`: the checkpoint has none of those layers, so they would stay random")
    return layers


def _run_record(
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
    if not (data.built or seen["effects"] or inherited.get("effects")):
        del seen["effects"]  # without a manifest, nothing says that the images are clear
    return {key: " ".join(sorted(names | set(inherited.get(key, "").split()))) for key, names in seen.items()}


def _announce(
    network: Any,
    data: TrainingData,
    settings: dict[str, Any],
    preset: str | None,
    start: Path | None,
    loaded: float | None,
    say: Callable[..., None],
) -> None:
    size = sum(weight.numel() for weight in network.parameters())
    origin = f"{start}: {loaded:.1%} of the weights loaded" if start else "scratch"
    say(f"Starting from {origin}.", file=sys.stdout)
    say(f"{size:,} parameters; {len(data.train):,} train and {len(data.val):,} val images at {settings['imgsz']} px.")
    if settings["freeze"]:
        say(f"Frozen layers: {', '.join(map(str, settings['freeze']))}.")
    if preset and PRESETS[preset].from_coco and not start:
        say("The paper started from COCO weights, which the weights 'coco' are.")
    if largest_box(network) < settings["imgsz"]:
        say(f"This network cannot predict a box longer than {largest_box(network):.0f} px.")


def _run(job: TrainingJob, out: Path, settings: dict[str, Any], record: dict[str, Any]) -> None:
    write_record(out, record)
    (out / "trained_on.jsonl").write_bytes(msgspec.json.Encoder().encode_lines(job.data.sources()))
    state_file = out / RESUME_FILE
    if state_file.exists():
        job.resumed = torch.load(state_file, map_location="cpu", weights_only=True)
    if not (job.resumed and job.resumed["stopped"] and (out / "weights/last.pt").exists()):
        if job.resumed:
            note(f"Resuming after epoch {job.resumed['epochs_done']}.", show=job.progress, file=sys.stdout)
        overrides = settings | {"amp": False, "save_dir": str(out)}
        Trainer(overrides=overrides, _callbacks=defaultdict(list, job=[job])).train()
    state = torch.load(state_file, map_location="meta", weights_only=True)  # Windows cannot delete a mapped file
    record.update(best=state["best"], epochs_run=state["epochs_done"], seconds=round(state["seconds"], 1))
    write_record(out, record)


def check_overrides(*classes: type) -> None:
    """Methods that are marked `@override` must exist in a base class, and those named `on_...` must be events."""
    for kind in classes:
        for name, method in vars(kind).items():
            is_gone = getattr(method, "__override__", False) and not any(hasattr(b, name) for b in kind.__bases__)
            if is_gone or (name.startswith("on_") and name not in default_callbacks):
                raise WeathersynError(
                    f"Ultralytics {ultralytics.__version__} has no {kind.__bases__[0].__name__}.{name}, which "
                    "weathersyn trains through. Upgrade weathersyn, or install the Ultralytics that it asks for"
                )
