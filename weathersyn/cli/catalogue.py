"""Everything that can be called by name."""

from collections.abc import Mapping
from inspect import getdoc

from weathersyn._utils.yamlfile import read_yaml
from weathersyn.detectors.layouts import LAYOUTS
from weathersyn.detectors.training.presets import PRESETS
from weathersyn.effects import EFFECTS
from weathersyn.recipe import shipped_recipes

_STOCK_MODELS = {
    "yolov8n": "Or any Ultralytics detector: yolov5s, yolov6n, yolov9t, yolov10n, yolo11m, yolo26n, yolov8n-p2...",
    "rtdetr-l": "Or rtdetr-x, rtdetr-resnet50 or rtdetr-resnet101.",
}


def catalogue() -> dict[str, dict[str, str]]:
    """For each kind of thing, its names and a line about each."""
    return {
        "effects": _summaries(EFFECTS),
        "recipes": {name: read_yaml(path)["description"] for name, path in shipped_recipes().items()},
        "models": _summaries(LAYOUTS) | _STOCK_MODELS,
        "presets": {name: preset.description for name, preset in PRESETS.items()},
    }


def _summaries(classes: Mapping[str, type]) -> dict[str, str]:
    return {name: (getdoc(kind) or "").partition("\n")[0] for name, kind in classes.items()}
