"""Object detectors from Hugging Face's transformers, by name or from a folder."""

from typing import Any

import torch

from weathersyn._utils.extras import require
from weathersyn._utils.pixels import Pixels
from weathersyn.detectors.inference.base import LEAST_SCORE, Detector, Inference, Placement, Rows
from weathersyn.detectors.inference.layers import Layers, outermost
from weathersyn.detectors.inference.torch_base import TorchDetector
from weathersyn.errors import WeathersynError


class _HuggingFace(TorchDetector):
    batch_size = 4

    def __init__(self, name: str, inference: Inference) -> None:
        require("transformers", "timm", extra="huggingface")
        from transformers import AutoImageProcessor, AutoModelForObjectDetection, logging

        logging.set_verbosity_error()
        try:
            self._processor = AutoImageProcessor.from_pretrained(name, trust_remote_code=False)
            model = AutoModelForObjectDetection.from_pretrained(name, trust_remote_code=False)
        except (OSError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise WeathersynError(f"{name}: not an object detector that transformers can load: {cause}") from None
        # transformers 5 keeps a checkpoint's 16 bits, and the FLOP counter trips over queries that want gradients.
        super().__init__(model.float().requires_grad_(False), inference)
        self.classes = [model.config.id2label.get(id, str(id)) for id in range(max(model.config.id2label) + 1)]
        own = {key: value for key, value in dict(self._processor.size).items() if value}
        self._size = dict.fromkeys(own, inference.imgsz) if inference.imgsz else own
        self.imgsz = max(self._size.values())
        self.compute_in_16_bits(*(part for key, part in model.named_modules() if key == "model.backbone"))

    def _inputs(self, images: list[Pixels]) -> Any:
        return self._processor(images, size=self._size, input_data_format="channels_last", return_tensors="pt")

    def placement(self, image: Pixels) -> Placement:
        inputs = self._inputs([image])
        mask = inputs.get("pixel_mask", torch.ones_like(inputs["pixel_values"][:, 0]))[0]
        size = int(mask[0].sum()), int(mask[:, 0].sum())
        return Placement((image.shape[1], image.shape[0]), size, (0, 0), (mask.shape[1], mask.shape[0]))

    def default_layers(self, layers: Layers) -> list[str]:
        """The input projections. RT-DETR has them before its encoder too, but the decoder's are meant."""
        return outermost(name for name in layers if "input_proj" in name and "encoder_input_proj" not in name)

    @torch.no_grad()
    def detect(self, images: list[Pixels]) -> list[Rows]:
        inputs = self._inputs(images)
        sizes = [image.shape[:2] for image in images]
        found = self._processor.post_process_object_detection(self.module(**inputs.to(self.device)), LEAST_SCORE, sizes)
        limits = torch.tensor(sizes[0][::-1] * 2, device=self.device)
        boxes = (one["boxes"].clamp(min=0).minimum(limits) for one in found)
        return [
            torch.column_stack([b, one["scores"], one["labels"]]).cpu().numpy()
            for b, one in zip(boxes, found, strict=True)
        ]


def open_detector(name: str, inference: Inference) -> Detector:
    return _HuggingFace(name, inference)
