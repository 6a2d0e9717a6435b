"""ONNX files from `weathersyn export` or Ultralytics."""

import ast
from math import prod
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch

from weathersyn.datasets.exposure import SEEN_KEYS
from weathersyn.datasets.images import Pixels
from weathersyn.detectors.adapters.base import Detector, Inference, Placement, Rows
from weathersyn.detectors.adapters.yolo_io import place, to_input, to_rows
from weathersyn.errors import WeathersynError


class _Onnx(Detector):
    def __init__(self, path: Path, inference: Inference) -> None:
        onnxruntime.disable_telemetry_events()
        local = [name for name in onnxruntime.get_available_providers() if name.startswith(("CUDA", "CPU"))]
        try:
            self._session = onnxruntime.InferenceSession(
                path, providers=local[-1:] if inference.device == "cpu" else local
            )
            self._metadata = self._session.get_modelmeta().custom_metadata_map
            self.classes = list(map(str, ast.literal_eval(self._metadata["names"]).values()))
            exported_size = max(ast.literal_eval(self._metadata["imgsz"]))
        except Exception as error:  # the runtime's errors share no base class
            raise WeathersynError(
                f"{path}: not an ONNX export of weathersyn or Ultralytics ({error!r}). Wrap any other in a function"
            ) from None
        if self._metadata.get("task", "detect") != "detect":
            raise WeathersynError(f"{path}: its task is {self._metadata['task']}, not detection")
        self._path, self._input = path, self._session.get_inputs()[0]
        count, _, height, width = self._input.shape
        self._count = count if isinstance(count, int) else 0
        self._canvas = (width, height) if isinstance(width, int) else None
        self._size = exported_size if self._canvas else inference.imgsz or exported_size
        if inference.imgsz not in (None, self._size):
            raise WeathersynError(f"{path}: was exported for {self._size} px, and cannot run at {inference.imgsz}")
        self.batch_size = self._count or 8
        self._is_detr = "RTDETR" in self._metadata.get("head", "")

    def placement(self, image: Pixels) -> Placement:
        return place(image, self._size, stretch=self._is_detr, canvas=self._canvas)

    def detect(self, images: list[Pixels]) -> list[Rows]:
        at = self.placement(images[0])
        batch = to_input(images, at, torch.device("cpu"), self._count).contiguous()
        batch = batch.half() if "float16" in self._input.type else batch
        output = torch.from_numpy(self._session.run(None, {self._input.name: batch.numpy()})[0]).float()
        return to_rows(output[: len(images)], at, is_detr=self._is_detr, has_nms=output.shape[2] == 6)

    def facts(self, image: Pixels) -> dict[str, Any]:
        weights = onnx.load(self._path, load_external_data=False).graph.initializer
        seen = {key: self._metadata[key] for key in SEEN_KEYS if key in self._metadata}
        return seen | {
            "parameters": sum(prod(weight.dims) for weight in weights),
            "size_mb": (self._path.stat().st_size - len(seen.get("scenes", ""))) / 1e6,
            "device": f"{self._session.get_providers()[0].removesuffix('ExecutionProvider')}, ONNX Runtime",
            "imgsz": self._size,
        }


def open_detector(path: Path, inference: Inference) -> Detector:
    return _Onnx(path, inference)
