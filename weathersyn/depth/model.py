"""Depth from a monocular model of Hugging Face's, kept on disk by the model and the image's content."""

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from inspect import signature
from pathlib import Path
from typing import Self

import numpy as np

from weathersyn._utils.caching import cache_path, path_sha256
from weathersyn._utils.extras import require, snapshot
from weathersyn._utils.parallel import progress_bar
from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.images import fitted_size, load, required
from weathersyn.depth.choice import is_hub_name
from weathersyn.depth.photo import MapFile, Photo
from weathersyn.depth.planes import Plane
from weathersyn.errors import WeathersynError

_LONG_SIDE = 480
# For the kinds of model whose configuration has no `depth_estimation_type`.
_IS_METRIC = {"depth_anything": False, "depth_pro": True, "dpt": False, "glpn": True, "zoedepth": True}


@dataclass(frozen=True)
class DepthModel:
    name: str
    is_metric: bool
    cache: Path

    @classmethod
    def find(cls, name: str, is_metric: bool | None) -> Self:
        """Tells which model is meant, without loading it or torch."""
        require("torch", "transformers", extra="huggingface")
        folder = Path(name)
        if (folder / "config.json").is_file():
            identity = [path_sha256(file) for file in sorted(folder.iterdir()) if file.is_file()]
        elif is_hub_name(name):
            folder = snapshot(name)
            identity = [name, folder.name]
        else:
            raise WeathersynError(
                f"depth.model: {name}: expected a folder with a config.json, or a Hugging Face name as OWNER/MODEL"
            )
        is_metric = _gives_metres(folder / "config.json") if is_metric is None else is_metric
        libraries = [version("torch"), version("transformers")]
        return cls(name, is_metric, cache_path("depth", [identity, is_metric, _LONG_SIDE, libraries]))

    def maps(self, photos: Sequence[Photo], progress: bool) -> list[MapFile]:
        """Each photo's file in the cache. The model is loaded only if one is missing."""
        paths = [self.cache / f"{photo.sha256}.npy" for photo in photos]
        if missing := {path: photo.sample for path, photo in zip(paths, photos, strict=True) if not path.is_file()}:
            predict = self.load()
            self.cache.mkdir(exist_ok=True)
            with progress_bar("estimating depth" if progress else None, len(missing)) as bar:
                for path, sample in missing.items():
                    with required(sample):
                        predicted = predict(load(sample))
                    self._store(path, predicted, sample.name)
                    bar.update()
        return [MapFile(str(path), path_sha256(path)) for path in paths]

    def _store(self, path: Path, predicted: Plane, image: str) -> None:
        if not np.isfinite(predicted).all() or (self.is_metric and predicted.max() <= 0):
            raise WeathersynError(f"depth.model: {self.name} gives no usable depth for {image}")
        if not self.is_metric:  # any scale will do, and this one fits 16 bits
            predicted = (predicted - predicted.min()) / (np.ptp(predicted) or 1)
        draft = path.with_name(f".{os.getpid()}.npy")  # several builds may share the cache
        np.save(draft, predicted.clip(max=np.finfo(np.float16).max).astype(np.float16))
        draft.replace(path)

    def load(self) -> Callable[[Pixels], Plane]:
        """Return the function that gives an image's map."""
        import torch
        from transformers import AutoImageProcessor, AutoModelForDepthEstimation, logging

        logging.set_verbosity_error()
        try:
            model = AutoModelForDepthEstimation.from_pretrained(self.name, trust_remote_code=False)
            processor = AutoImageProcessor.from_pretrained(self.name, trust_remote_code=False)
            finish = processor.post_process_depth_estimation
        except Exception as error:  # each format of weights has an error type of its own
            cause = str(error).strip().partition("\n")[0]
            raise WeathersynError(f"{self.name}: not a depth model that transformers can load: {cause}") from None
        device = "cuda" if torch.cuda.is_available() else "cpu"
        model.float().to(device).eval()
        is_padded = "source_sizes" in signature(finish).parameters

        def predict(image: Pixels) -> Plane:
            """One image at a time, since a batch's other images would change the rounding."""
            height, width = image.shape[:2]
            inputs = processor(image, input_data_format="channels_last", return_tensors="pt").to(device)
            sizes = {"target_sizes": [fitted_size(width, height, _LONG_SIDE)[::-1]]}
            with torch.no_grad():
                [found] = finish(model(**inputs), **sizes, **({"source_sizes": [(height, width)]} if is_padded else {}))
            return np.asarray(found["predicted_depth"].cpu().numpy(), np.float32)

        return predict


def _gives_metres(config_file: Path) -> bool:
    try:
        config = dict(json.loads(config_file.read_bytes()))
    except (ValueError, TypeError) as error:
        raise WeathersynError(f"{config_file}: {error}") from None
    if stated := config.get("depth_estimation_type"):
        return bool(stated == "metric")
    kind, backbone = config.get("model_type"), config.get("backbone_config") or {}
    # DPT on DINOv2 is published with heads that give metres, which its configuration does not say.
    if kind not in _IS_METRIC or (kind, backbone.get("model_type")) == ("dpt", "dinov2"):
        raise WeathersynError(
            f"{config_file} does not tell what this '{kind}' model gives. If it is a depth model, set "
            "depth.model_is_metric: true for metres, false for relative inverse depth"
        )
    return _IS_METRIC[kind]
