"""Our checkpoints and Ultralytics'."""

from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from ultralytics.engine.model import Model

from weathersyn._utils.pixels import Pixels
from weathersyn.detectors.checkpoints import is_detr, load_model, seen_by
from weathersyn.detectors.environment import quiet_ultralytics
from weathersyn.detectors.inference.base import Detector, Inference, Placement, Rows
from weathersyn.detectors.inference.layers import Layers, outermost
from weathersyn.detectors.inference.torch_base import TorchDetector
from weathersyn.detectors.inference.yolo_io import place, to_input, to_rows
from weathersyn.detectors.precision import fast_layout, run_in
from weathersyn.detectors.selection import check_imgsz, checked
from weathersyn.errors import WeathersynError

# On a CPU, a batch is fastest while its feature maps stay in the cache.
_PIXELS_A_BATCH = {"cpu": 1 << 20, "cuda": 1 << 23}


class _Checkpoint(TorchDetector):
    def __init__(self, model: Any, inference: Inference) -> None:
        path = Path(model.pt_path or type(model).__name__)
        self._is_detr = is_detr(checked(model.yaml, path))
        super().__init__(model, inference)
        self._size = self.imgsz = inference.imgsz or model.args.get("imgsz", 640)
        check_imgsz(self._size)
        self.classes = list(model.names.values())
        self.batch_size = max(1, _PIXELS_A_BATCH.get(self.device.type, 0) // self._size**2)
        self.known |= seen_by(model)
        if path.is_file():
            self.known["size_mb"] = (path.stat().st_size - len(model.record.get("scenes", ""))) / 1e6
        model.fuse(verbose=False).to(memory_format=fast_layout(self.device))
        # Fog leaves a few grey levels of contrast, and rounding them in the first layers is most of bf16's error.
        run_in(model, self.dtype, self.device, exact_layers=3)

    def placement(self, image: Pixels) -> Placement:
        return place(image, self._size, stretch=self._is_detr, stride=max(32, int(self.module.stride.max())))

    def default_layers(self, layers: Layers) -> list[str]:
        """RT-DETR's input projections, or SPPF. Without one, the layer that has its place at the backbone's end."""
        if self._is_detr:
            return outermost(name for name in layers if ".input_proj." in name)
        pyramids = [name for name in outermost(layers) if type(layers[name]).__name__.startswith("SPP")]
        return pyramids[-1:] or [f"model.{len(self.module.yaml['backbone']) - 1}"]

    @torch.no_grad()
    def detect(self, images: list[Pixels]) -> list[Rows]:
        at = self.placement(images[0])
        output = self.module(to_input(images, at, self.device))[0]
        return to_rows(output, at, is_detr=self._is_detr, has_nms=getattr(self.module, "end2end", False))


def open_detector(what: Any, inference: Inference) -> Detector:
    with quiet_ultralytics():
        return _Checkpoint(load_model(what) if isinstance(what, Path) else _copied(what), inference)


def _copied(given: Any) -> Any:
    """A loaded model or a `YOLO` object as `load_model` would give it. The user's own is neither fused nor moved."""
    is_wrapped = isinstance(given, Model)
    model = deepcopy(given.model if is_wrapped else given)
    if not hasattr(model, "yaml"):
        raise WeathersynError("expected a PyTorch detector; give an exported one by its file")
    if is_wrapped:
        model.record = (given.ckpt or {}).get("weathersyn") or {}
    arguments, path = getattr(model, "args", {}), getattr(model, "pt_path", None)
    model.args = arguments if isinstance(arguments, dict) else vars(arguments)
    model.record, model.pt_path = getattr(model, "record", {}), path if path and Path(path).is_file() else None
    return model.float()
