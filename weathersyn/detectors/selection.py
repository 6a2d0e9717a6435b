"""From a model's name and its weights to a network and the checkpoint that it starts from."""

import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ultralytics.nn.tasks import guess_model_scale
from ultralytics.utils import ROOT

from weathersyn._utils.settings import explain
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.detectors.checkpoints import Description, build_model, checkpoint_path, load_model
from weathersyn.detectors.layouts import LAYOUTS
from weathersyn.detectors.published import found_or_published
from weathersyn.errors import WeathersynError, unknown

_DETECTION_HEADS = ("Detect", "v10Detect", "RTDETRDecoder")
_OTHER_TASKS = re.compile(r"-(seg|cls|pose|obb|sem|depth|world)|yoloe")
_SCALED_NAME = re.compile(r"(yolov?\d+)(.*)")


def stock_models() -> dict[str, tuple[Path, str]]:
    """Each detector that Ultralytics ships, with its file and scale."""
    models = {}
    for path in sorted((ROOT / "cfg/models").glob("*/*.yaml")):
        if not _OTHER_TASKS.search(path.stem):
            family = _SCALED_NAME.fullmatch(path.stem)
            scales = re.findall(r"(?m)^ +([a-z]): \[", path.read_text("utf-8"))
            if family and len(scales) > 1:
                models.update({f"{family[1]}{scale}{family[2]}": (path, scale) for scale in scales})
            else:
                models[path.stem] = path, "".join(scales)
    return models


def choose(model: str, options: Mapping[str, Any], weights: str | None) -> tuple[Description, Path | None]:
    path = Path(model).expanduser()
    if model in LAYOUTS:
        try:
            return LAYOUTS[model].model_validate(dict(options)).describe(), _weights(weights, "yolov8n")
        except ValidationError as error:
            raise WeathersynError(f"{model}: {explain(error)}") from None
    if options:
        raise WeathersynError(f"{model} has no options; only {', '.join(LAYOUTS)} do")
    stock, name = stock_models(), model.removesuffix(".yaml")
    if name in stock and not path.is_file():
        return _described(*stock[name]), _weights(weights, name)
    if path.suffix == ".pt" or (path / "weights").is_dir():
        start = _weights(model, path.stem)
        return checked(load_model(str(start)).yaml, path), _weights(weights, path.stem) or start
    if path.is_file():
        return _described(path, guess_model_scale(path)), _weights(weights, path.stem)
    allowed = "Expected a YAML file, a checkpoint, or a name from `weathersyn list`"
    raise WeathersynError(unknown("model", model, [*LAYOUTS, *stock], allowed))


def _described(path: Path, scale: str) -> Description:
    description = read_yaml(path)
    description = checked(description, path)
    description.setdefault("nc", 1)  # the dataset's classes take its place
    return {**description, "scale": description.get("scale") or scale, "yaml_file": path.name}


def checked(description: Any, path: Path) -> Description:
    try:
        head = description["head"][-1][2]
    except (TypeError, LookupError):
        raise WeathersynError(f"{path}: expected a model with 'backbone' and 'head' rows") from None
    if head not in _DETECTION_HEADS:
        raise WeathersynError(f"{path}: ends in {head}, but only detectors ({', '.join(_DETECTION_HEADS)}) are trained")
    return dict(description)


def build_checked(description: Description, names: dict[int, str], model: str) -> Any:
    try:
        return build_model(description, names)
    except WeathersynError:
        raise
    except Exception as error:  # a user's layers can fail in any way
        raise WeathersynError(f"{model}: the network cannot be built: {error!r}") from None


def _weights(weights: str | None, stock_name: str) -> Path | None:
    if weights is None:
        return None
    return checkpoint_path(found_or_published(Path(f"{stock_name}.pt" if weights == "coco" else weights).expanduser()))


def check_imgsz(imgsz: object) -> None:
    if not isinstance(imgsz, int) or imgsz < 64 or imgsz % 32:
        raise WeathersynError(f"imgsz: expected a multiple of 32, from 64, got {imgsz}")
