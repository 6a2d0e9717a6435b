"""From what a user gives as a model to its name and its adapter. Choosing one loads neither torch nor the model."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from importlib import import_module
from importlib.metadata import PackageNotFoundError, version
from os import PathLike, fspath
from pathlib import Path
from typing import Any

from weathersyn._utils.caching import path_sha256
from weathersyn._utils.extras import require, snapshot
from weathersyn.detectors.environment import prepare
from weathersyn.detectors.inference.base import Detector, Inference
from weathersyn.detectors.published import found_or_published
from weathersyn.detectors.run_folder import is_unfinished
from weathersyn.errors import WeathersynError

_LIBRARIES = ("weathersyn", "torch", "ultralytics", "torchvision", "transformers", "onnxruntime")
_IN_TORCH = ("checkpoints", "hugging_face", "torchvision_models")
_FUNCTION = re.compile(r"(.+\.py):(\w+)")
_WITH_SIZE = re.compile(r"(.+)@(\d+)")


@dataclass(frozen=True)
class Model:
    name: str
    source: str
    open: Callable[[], Detector]
    identity: object | None
    """Equal whenever the predictions would be. None if that cannot be known."""
    history: Path | None = None
    has_layers: bool = False
    """Whether its feature maps can be read."""
    is_function: bool = False

    def training(self) -> dict[str, list[float]] | None:
        """The curves of the run that the checkpoint lies in."""
        try:
            with open(self.history or "", newline="") as file:
                rows = list(csv.DictReader(file, skipinitialspace=True))
            columns = {"epoch": "epoch", "seconds": "time", "map50": "metrics/mAP50(B)", "map": "metrics/mAP50-95(B)"}
            return {key: [float(row[column]) for row in rows] for key, column in columns.items()}
        except (OSError, KeyError, ValueError, TypeError):
            return None


def default_name(what: Any) -> str:
    if not isinstance(what, str | PathLike):
        if loaded_from := getattr(what, "pt_path", None) or getattr(what, "ckpt_path", None):
            return default_name(loaded_from)
        return str(getattr(what, "__name__", type(what).__name__))
    path = Path(what).expanduser().absolute()
    if path.parent.name == "weights" and path.stem in ("best", "last"):
        return path.parents[1].name + ("" if path.name == "best.pt" else f"-{path.name.removesuffix('.pt')}")
    if function := _FUNCTION.fullmatch(str(what)):
        return function[2]
    return path.stem if path.is_file() or path.suffix == ".pt" else path.name.removeprefix("torchvision:")


def resolve(name: str, what: Any, inference: Inference) -> Model:
    def model(adapter: str, arguments: list[Any], identity: object, history: Path | None = None) -> Model:
        versions = [_version(library) for library in _LIBRARIES]
        settings = [inference.imgsz, inference.device, inference.full_precision]
        known = None if identity is None else [adapter, identity, settings, versions]
        source = str(what) if isinstance(what, str | PathLike) else default_name(what)
        return Model(
            name,
            source,
            partial(_open, adapter, *arguments, inference),
            known,
            history,
            adapter in _IN_TORCH,
            adapter == "functions",
        )

    if not isinstance(what, str | PathLike):
        if any(kind.__module__.startswith("torchvision.models.detection") for kind in type(what).__mro__):
            return model("torchvision_models", [what, None], None)
        if any(kind.__module__.startswith("ultralytics.") for kind in type(what).__mro__):
            return model("checkpoints", [what], None)
        if not callable(what):
            raise WeathersynError(f"{name}: expected a path, a name, a model or a function, got {type(what).__name__}")
        return model("functions", [what], _function_identity(what))
    text = str(what)
    if (sized := _WITH_SIZE.fullmatch(text)) and not Path(text).exists():
        text, inference = sized[1], replace(inference, imgsz=int(sized[2]))
    path = found_or_published(Path(text).expanduser())
    path = path / "weights/best.pt" if (path / "weights").is_dir() else path
    if function := _FUNCTION.fullmatch(text):
        loaded = import_module(f"{__package__}.functions").load_function(Path(function[1]).expanduser(), function[2])
        own = _function_identity(loaded)
        return model("functions", [loaded], own and [*own, str(Path(function[1]).expanduser().resolve()), function[2]])
    if text.startswith("torchvision:"):
        _, architecture, *file = text.split(":", 2)
        weights = Path(file[0]).expanduser() if file else None
        return model(
            "torchvision_models",
            [architecture, weights],
            [architecture, weights and path_sha256(weights), inference.classes],
        )
    if path.is_file() and path.suffix in (".pt", ".onnx"):
        _refuse_unfinished(path.parents[1] if path.parent.name == "weights" else None, Path(text))
        history = path.absolute().parents[1] / "results.csv" if path.absolute().parent.name == "weights" else None
        return model("checkpoints" if path.suffix == ".pt" else "onnx_files", [path], path_sha256(path), history)
    if (path / "config.json").is_file():
        return model(
            "hugging_face", [str(path)], [path_sha256(file) for file in sorted(path.iterdir()) if file.is_file()]
        )
    if text.startswith("hf:") or (
        re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", text) and not path.parent.exists() and not _is_local(text)
    ):
        require("torch", "transformers", "timm", extra="huggingface")
        repository = text.removeprefix("hf:")
        return model("hugging_face", [repository], [repository, snapshot(repository).name])
    hint = "; a results file goes with `predictions`" if path.suffix == ".json" else ""
    raise WeathersynError(
        f"{text}: {'not a model' if path.exists() else 'no such file or folder'}. Expected a run's folder, a .pt or "
        f".onnx file, torchvision:NAME, a Hugging Face name or FILE.py:FUNCTION{hint}"
    )


def _function_identity(function: Any) -> list[str] | None:
    """The key promises that it has not changed. Where it is defined tells it from others with that key."""
    key, inner = getattr(function, "cache_key", None), getattr(function, "func", function)  # of a partial
    code = getattr(inner, "__code__", None) or getattr(type(inner).__call__, "__code__", None)
    place = f"{Path(code.co_filename).resolve()}:{code.co_firstlineno}" if code else type(inner).__qualname__
    return None if key is None else [str(key), place]


def _is_local(text: str) -> bool:
    """A mistyped path must not be sent to a server as a name."""
    return text.startswith(("runs/", "out/")) or text.endswith((".pt", ".onnx", ".json", ".pth"))


def _refuse_unfinished(run: Path | None, given: Path) -> None:
    if run and given.is_dir() and is_unfinished(run):
        raise WeathersynError(
            f"{given} is unfinished. Run its training again, or name its weights/best.pt to score it as it is"
        )


def _open(adapter: str, *arguments: Any) -> Detector:
    if adapter in ("checkpoints", "onnx_files"):
        prepare()
    elif adapter == "torchvision_models":
        require("torch", "torchvision", extra="train")
    return import_module(f"{__package__}.{adapter}").open_detector(*arguments)  # type: ignore[no-any-return]


def _version(library: str) -> str | None:
    try:
        return version(library)
    except PackageNotFoundError:
        return None


Named = Mapping[str, Any] | Sequence[Any] | Any


def named(models: Named, predictions: Named = ()) -> tuple[dict[str, Any], dict[str, Path]]:
    """Name each model and each results file. Namesakes get their whole path as their name, so that none is lost."""
    entries, files = list(_entries(models)), list(_entries(predictions))
    if not all(isinstance(what, str | PathLike) for _, what in files):
        raise WeathersynError("`predictions`: expected the path of a COCO results file")
    if not (entries or files):
        raise WeathersynError("nothing to score or explain: give `models`")
    uses, by_name = Counter(name for name, _ in entries + files), {}
    for name, what in entries + files:
        name = str(what) if uses[name] > 1 and isinstance(what, str | PathLike) else name
        if name in by_name:
            how = "as in `models=['NAME=MODEL']`" if isinstance(what, str | PathLike) else "in a dict"
            raise WeathersynError(f"{name} is given twice; name them apart, {how}")
        by_name[name] = what
    pairs = list(by_name.items())
    return dict(pairs[: len(entries)]), {name: Path(what).expanduser() for name, what in pairs[len(entries) :]}


def _entries(group: Named) -> Iterator[tuple[str, Any]]:
    pairs = group.items() if isinstance(group, Mapping) else ((None, one) for one in _as_list(group))
    for name, what in pairs:
        what = fspath(what) if isinstance(what, PathLike) and not isinstance(what, Path) else what
        if name is None and isinstance(what, str) and "=" in what and not Path(what).exists():
            name, _, what = what.partition("=")
        yield default_name(what) if name is None else str(name), what


def _as_list(group: Any) -> Sequence[Any]:
    return group if isinstance(group, list | tuple) else [group]


def load_model(location: str | PathLike[str]) -> Any:
    """Load a run's best checkpoint, or a checkpoint file of ours or of Ultralytics', without running its code.

    The result is an fp32 torch module in evaluation mode, whose `record` holds what our training stored about it.
    """
    prepare()
    from weathersyn.detectors.checkpoints import load_model

    return load_model(location)
