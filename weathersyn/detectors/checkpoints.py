"""Checkpoint files, which plain Ultralytics reads and which load without running their code.

Ultralytics wants the whole model pickled by class path. Beside it, sharing its tensors, lie the network's description
and state dict. Only those are read here, so a checkpoint still opens after our classes have moved.
"""

import os
import pickle
from collections.abc import Iterable
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import ultralytics
from ultralytics.nn.tasks import DetectionModel, RTDETRDetectionModel, torch_safe_load

from weathersyn._utils.output import drafting
from weathersyn._utils.yamlfile import read_yaml
from weathersyn.datasets.built import BuiltDataset
from weathersyn.datasets.duplicates.exposure import SEEN_KEYS, seen_in
from weathersyn.datasets.manifest import MANIFEST, ManifestLine, is_built
from weathersyn.detectors.network import SAFE_CLASSES, Network
from weathersyn.detectors.transfer import restore
from weathersyn.errors import WeathersynError

FORMAT_VERSION = 1
Description = dict[str, Any]
"""A network as plain data, in the form of Ultralytics' model YAML."""

torch.serialization.add_safe_globals(list(SAFE_CLASSES))


def is_detr(description: Description) -> bool:
    return bool(description["head"][-1][2] == "RTDETRDecoder")


def build_model(description: Description, names: dict[int, str]) -> Any:
    kind = Network if "weathersyn" in description else RTDETRDetectionModel if is_detr(description) else DetectionModel
    model = kind(deepcopy(description), ch=3, nc=len(names), verbose=False)
    model.names, model.nc = names, len(names)
    return model


def save_atomically(content: object, path: Path) -> None:
    with drafting(path) as file:
        torch.serialization.save(content, file)


def save_checkpoint(path: Path, model: Any, settings: dict[str, Any], record: dict[str, Any]) -> None:
    durable = {"description": model.yaml, "names": model.names, "state_dict": dict(model.state_dict())}
    content = {
        "model": model,
        "epoch": -1,
        "train_args": settings,
        "version": ultralytics.__version__,
        "license": "AGPL-3.0 (https://ultralytics.com/license)",
        "weathersyn": {"format_version": FORMAT_VERSION, **durable, **record},
    }
    save_atomically(content, path)


def checkpoint_path(location: str | os.PathLike[str]) -> Path:
    """A checkpoint file, or the best one of a run's folder."""
    path = Path(location).expanduser()
    path = path / "weights" / "best.pt" if path.is_dir() else path
    if not path.is_file():
        raise WeathersynError(f"{path}: no such checkpoint")
    return path.absolute()


def load_model(location: str | os.PathLike[str]) -> Any:
    """The fp32 model of one of our checkpoints or of Ultralytics', in evaluation mode.

    Its `record` holds what our training stored about it, and is empty for a checkpoint from elsewhere.
    """
    path = checkpoint_path(location)
    try:
        content = _read_without_classes(path)
        record = content.get("weathersyn") or {}
        if record.get("format_version", 0) > FORMAT_VERSION:
            raise WeathersynError(f"{path}: written by a newer weathersyn; upgrade to open it")
        if record:
            model = build_model(record["description"], record["names"])
            restore(model, record.pop("state_dict"))
        else:
            content, _ = torch_safe_load(str(path), safe_only=True)
            model = content.get("ema") or content["model"]
        model.args, model.record, model.pt_path = content.get("train_args", {}), record, str(path)
        model.task = model.args.get("task", "detect")
        return model.float().eval()
    except WeathersynError:
        raise
    except (pickle.UnpicklingError, RuntimeError, TypeError, ValueError, LookupError, AttributeError, EOFError):
        raise WeathersynError(
            f"{path}: not a weathersyn or Ultralytics checkpoint that loads safely. It is damaged, or holds code"
        ) from None


def seen_by(model: Any) -> dict[str, str]:
    """The images, scenes and effects that a loaded model learned from, under the `SEEN_KEYS`.

    For a model that plain Ultralytics trained, they are known if its dataset is a built one, not rebuilt since.
    """
    if model.record:
        return {key: model.record[key] for key in SEEN_KEYS if key in model.record}
    config = Path(str(model.args.get("data")))
    root, built = config.parent, BuiltDataset(config.parent)
    if not (model.pt_path and config.is_file() and is_built(root)):
        return {}
    saved = Path(model.pt_path).stat().st_mtime
    if any(f.stat().st_mtime > saved for f in (config, root / MANIFEST)):
        return {}
    # Ultralytics chooses the best epoch on the folders of `split`, which may well hold the test images.
    folders, origins = read_yaml(config), built.manifest.values()
    trained, validated = (
        _lying_in(root, folders.get(key), origins) for key in ("train", model.args.get("split", "val"))
    )
    if not (trained and validated):  # as from lists of files, or from other folders
        return {}
    return {key: " ".join(names) for key, names in seen_in(trained, validated, built.scenes()).items()}


def _lying_in(root: Path, folders: str | list[str] | None, origins: Iterable[ManifestLine]) -> list[ManifestLine]:
    listed = folders if isinstance(folders, list) else [str(folders)]
    prefixes = tuple(f"{Path(os.path.relpath(root / folder, root)).as_posix()}/" for folder in listed)
    return [origin for origin in origins if origin.image.startswith(prefixes)]


class _Inert:
    """Stands in for every class and function that a pickle names, and does nothing with its arguments."""

    def __init__(self, *arguments: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


def _read_without_classes(path: Path) -> Any:
    names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
    with torch.serialization.safe_globals([(_Inert, name) for name in names]):
        return torch.load(path, map_location="cpu", weights_only=True)
