"""Our checkpoints and Ultralytics'."""

from pathlib import Path

import torch

from weathersyn._utils.pixels import Pixels
from weathersyn.detectors.checkpoints import is_detr, load_model, seen_by
from weathersyn.detectors.environment import quiet_ultralytics
from weathersyn.detectors.inference.base import Detector, Inference, Placement, Rows
from weathersyn.detectors.inference.layers import Layers, outermost
from weathersyn.detectors.inference.torch_base import TorchDetector
from weathersyn.detectors.inference.yolo_io import place, to_input, to_rows
from weathersyn.detectors.precision import fast_layout, run_in
from weathersyn.detectors.selection import checked
from weathersyn.detectors.training.ultralytics.settings import check_imgsz

# On a CPU, a batch is fastest while its feature maps stay in the cache.
_PIXELS_A_BATCH = {"cpu": 1 << 20, "cuda": 1 << 23}


class _Checkpoint(TorchDetector):
    def __init__(self, path: Path, inference: Inference) -> None:
        model = load_model(path)
        self._is_detr = is_detr(checked(model.yaml, path))
        super().__init__(model, inference)
        self._size = self.imgsz = inference.imgsz or model.args.get("imgsz", 640)
        check_imgsz(self._size)
        self.classes = list(model.names.values())
        self.batch_size = max(1, _PIXELS_A_BATCH.get(self.device.type, 0) // self._size**2)
        self.known = {"size_mb": (path.stat().st_size - len(model.record.get("scenes", ""))) / 1e6, **seen_by(model)}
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


def open_detector(path: Path, inference: Inference) -> Detector:
    with quiet_ultralytics():
        return _Checkpoint(path, inference)
