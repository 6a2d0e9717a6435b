"""Weathered copies of detection datasets, built from recipes."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from weathersyn.errors import WeathersynError

if TYPE_CHECKING:
    from weathersyn.builder.build import build
    from weathersyn.builder.preview import preview
    from weathersyn.builder.verify import verify
    from weathersyn.cli.catalogue import catalogue
    from weathersyn.datasets.conversion import convert
    from weathersyn.datasets.discovery.reading import read_dataset
    from weathersyn.datasets.inspection import inspect
    from weathersyn.demonstration.run import demo
    from weathersyn.detectors.checkpoints import load_model
    from weathersyn.detectors.export import export
    from weathersyn.detectors.training.train import train
    from weathersyn.evaluation.evaluate import evaluate
    from weathersyn.evaluation.explanation.explain import explain
    from weathersyn.evaluation.results import load_results
    from weathersyn.evaluation.sweeping.sweep import sweep
    from weathersyn.fitting.fit import fit
    from weathersyn.recipe import Recipe, load_recipe
    from weathersyn.reports.sheets import contact_sheet
    from weathersyn.study import run

# Loaded on first use, so that importing weathersyn costs neither numba nor torch.
_HOMES = {
    "Recipe": "recipe",
    "build": "builder.build",
    "catalogue": "cli.catalogue",
    "contact_sheet": "reports.sheets",
    "convert": "datasets.conversion",
    "demo": "demonstration.run",
    "evaluate": "evaluation.evaluate",
    "explain": "evaluation.explanation.explain",
    "export": "detectors.export",
    "fit": "fitting.fit",
    "inspect": "datasets.inspection",
    "load_model": "detectors.checkpoints",
    "load_recipe": "recipe",
    "load_results": "evaluation.results",
    "preview": "builder.preview",
    "read_dataset": "datasets.discovery.reading",
    "run": "study",
    "sweep": "evaluation.sweeping.sweep",
    "train": "detectors.training.train",
    "verify": "builder.verify",
}

__all__ = [
    "Recipe",
    "WeathersynError",
    "build",
    "catalogue",
    "contact_sheet",
    "convert",
    "demo",
    "evaluate",
    "explain",
    "export",
    "fit",
    "inspect",
    "load_model",
    "load_recipe",
    "load_results",
    "preview",
    "read_dataset",
    "run",
    "sweep",
    "train",
    "verify",
]


def __getattr__(name: str) -> Any:
    if name == "effects":
        return import_module("weathersyn.effects")
    if name not in _HOMES:
        raise AttributeError(f"module 'weathersyn' has no attribute '{name}'")
    if _HOMES[name].startswith("detectors."):
        import_module("weathersyn.detectors.environment").prepare()
    return getattr(import_module(f"weathersyn.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "effects"]
