"""Ultralytics' settings for a run: our defaults, then a preset, then the user's."""

from collections.abc import Mapping
from typing import Any

import joblib
from ultralytics.cfg import get_cfg
from ultralytics.utils import DEFAULT_CFG_DICT
from ultralytics.utils.torch_utils import parse_device, select_device

from weathersyn.detectors.checkpoints import is_detr
from weathersyn.detectors.selection import check_imgsz
from weathersyn.detectors.training.data import TrainingData
from weathersyn.detectors.training.presets import PRESETS
from weathersyn.detectors.training.ultralytics.loader import fits_in_memory
from weathersyn.errors import WeathersynError, unknown

_MAX_WORKERS = 16
_SMALL_IMGSZ = 416
_OPTIMISERS = ("auto", "SGD", "MuSGD", "Adam", "AdamW", "Adamax", "NAdam", "RAdam", "RMSprop")
_TAKEN_OVER = {
    "data": "give the dataset as the first argument",
    "model": "use `model`",
    "pretrained": "use `weights`",
    "resume": "the same command resumes a run",
    "project": "use `out`",
    "name": "use `out`",
    "exist_ok": "use `out`",
    "augmentations": "put Albumentations steps in a recipe, and give that with `weather`",
    "cfg": "give each setting in `settings`",
    "task": "only detectors are trained",
    "mode": "this command trains",
    "save": "a run always saves",
    "split": "the best epoch is always chosen on val",
    "quantize": "checkpoints hold plain networks",
    "distill_model": "checkpoints hold plain networks",
}


def largest_box(model: Any) -> float:
    """The longest side, in pixels, that a head of distance bins can predict."""
    bins = getattr(model.model[-1], "reg_max", 1)
    return 2 * (bins - 1) * float(model.stride.max()) if bins > 1 else float("inf")


def checked_settings(preset: str | None, given: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Every setting, and those among them that were chosen. Needs neither the network nor the data."""
    if preset is not None and preset not in PRESETS:
        raise WeathersynError(unknown("preset", preset, PRESETS))
    for key in given:
        if key in _TAKEN_OVER:
            raise WeathersynError(f"the setting '{key}' does not apply: {_TAKEN_OVER[key]}")
        if key not in DEFAULT_CFG_DICT:
            allowed = "Any of Ultralytics' training settings is allowed"
            raise WeathersynError(unknown("setting", key, DEFAULT_CFG_DICT, allowed))
    chosen = {**(PRESETS[preset].settings if preset else {}), **given}
    # Without an empty list, Ultralytics adds blur and grey whenever Albumentations is installed.
    defaults = {"augmentations": [], "plots": False}
    try:
        settings = dict(vars(get_cfg(overrides=defaults | chosen)))
        settings["device"] = parse_device(settings["device"])
        select_device(settings["device"], verbose=False)
    except (ValueError, TypeError) as error:
        raise WeathersynError(str(error).partition("\n\n")[0]) from None
    _check(settings, chosen)
    return settings, chosen


def configure(model: Any, data: TrainingData, preset: str | None, given: Mapping[str, Any]) -> dict[str, Any]:
    settings, chosen = checked_settings(preset, given)
    settings.update(model=model.yaml.get("yaml_file", ""), data=str(data.root.resolve() / "data.yaml"))
    if settings["freeze"] == "backbone":
        settings["freeze"] = len(model.yaml["backbone"])
    if "imgsz" not in chosen and largest_box(model) < settings["imgsz"]:
        settings["imgsz"] = _SMALL_IMGSZ
    processes = settings["device"].count(",") + 1
    if "workers" not in chosen:
        settings["workers"] = min(_MAX_WORKERS, max(1, joblib.cpu_count() // processes - 2))
    if "cache" not in chosen:
        settings["cache"] = fits_in_memory(data, settings["imgsz"], is_detr(model.yaml), processes)
    return settings


def _check(settings: dict[str, Any], chosen: Mapping[str, Any]) -> None:
    optimiser, imgsz, freeze = str(settings["optimizer"]), settings["imgsz"], settings["freeze"]
    if optimiser.lower() not in map(str.lower, _OPTIMISERS):
        raise WeathersynError(unknown("optimizer", optimiser, _OPTIMISERS))
    if optimiser == "auto" and (ignored := chosen.keys() & {"lr0", "momentum"}):
        raise WeathersynError(
            f"the 'auto' optimizer would ignore {min(ignored)}; name one, as in `settings={{'optimizer': 'AdamW'}}`"
        )
    if settings["cache"] == "disk":
        raise WeathersynError("cache=disk would write into the dataset; use cache=true or cache=false")
    check_imgsz(imgsz)
    if settings["epochs"] < 1:
        raise WeathersynError(f"epochs: expected 1 or more, got {settings['epochs']}")
    if not (freeze in (None, "backbone") or isinstance(freeze, int | list)):
        raise WeathersynError(f"freeze: expected 'backbone', a number of layers or a list of them, got {freeze!r}")
