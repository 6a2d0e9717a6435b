"""ONNX files from `weathersyn export` or Ultralytics."""

import ast
from math import prod
from pathlib import Path
from typing import Any

import onnx
import onnxruntime
import torch
from onnx import numpy_helper

from weathersyn._utils.pixels import Pixels
from weathersyn.datasets.duplicates.exposure import SEEN_KEYS
from weathersyn.detectors.inference.base import LEAST_SCORE, Detector, Inference, Placement, Rows
from weathersyn.detectors.inference.yolo_io import place, to_input, to_rows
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
        self._graph = onnx.load(path, load_external_data=False).graph
        # Ultralytics 8.3 names no head. Its RT-DETR, which alone samples a grid, gives a score for every class.
        self._scores_every_class = "head" not in self._metadata and any(
            n.op_type == "GridSample" for n in self._graph.node
        )
        self._is_detr = self._scores_every_class or "RTDETR" in self._metadata.get("head", "")

    def placement(self, image: Pixels) -> Placement:
        return place(image, self._size, stretch=self._is_detr, canvas=self._canvas)

    def detect(self, images: list[Pixels]) -> list[Rows]:
        at = self.placement(images[0])
        batch = to_input(images, at, torch.device("cpu"), self._count).contiguous()
        batch = batch.half() if "float16" in self._input.type else batch
        output = torch.from_numpy(self._session.run(None, {self._input.name: batch.numpy()})[0]).float()
        if self._is_detr and (self._scores_every_class or output.shape[2] != 6):
            output = _best_pairs(output)
        return to_rows(output[: len(images)], at, is_detr=self._is_detr, has_nms=output.shape[2] == 6)

    def facts(self, image: Pixels) -> dict[str, Any]:
        seen = {key: self._metadata[key] for key in SEEN_KEYS if key in self._metadata}
        return seen | {
            "parameters": sum(prod(weight.dims) for weight in self._graph.initializer),
            "confidence_cut": _confidence_cut(self._graph),
            "size_mb": (self._path.stat().st_size - len(seen.get("scenes", ""))) / 1e6,
            "device": f"{self._session.get_providers()[0].removesuffix('ExecutionProvider')}, ONNX Runtime",
            "imgsz": self._size,
        }


def _best_pairs(output: torch.Tensor) -> torch.Tensor:
    """As many pairs of a query and a class as there are queries, as RT-DETR's later exports choose them."""
    classes = output.shape[2] - 4
    scores, pairs = output[..., 4:].flatten(1).topk(output.shape[1])
    boxes = output[..., :4].gather(1, (pairs // classes)[..., None].expand(-1, -1, 4))
    return torch.cat([boxes, scores[..., None], (pairs % classes)[..., None]], -1)


def _confidence_cut(graph: onnx.GraphProto) -> float | None:
    """Of an export with `nms=True`, whose metadata does not tell it. None if it costs no AP."""
    if not any(node.op_type == "NonMaxSuppression" for node in graph.node):
        return None
    constants = {node.output[0]: node.attribute[0].t for node in graph.node if node.op_type == "Constant"}
    constants |= {weight.name: weight for weight in graph.initializer}
    limits = (constants.get(node.input[1]) for node in graph.node if node.op_type == "Greater")
    cuts = [round(float(numpy_helper.to_array(limit).max()), 4) for limit in limits if limit]
    return next((cut for cut in cuts if LEAST_SCORE < cut < 1), None)


def open_detector(path: Path, inference: Inference) -> Detector:
    return _Onnx(path, inference)
