"""torchvision's detectors: Faster R-CNN, SSD, RetinaNet and FCOS."""

import pickle
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
from torchvision.models import detection, get_model, list_models

from weathersyn._utils.pixels import Pixels
from weathersyn.detectors.inference.base import LEAST_SCORE, Detector, Inference, Placement, Rows
from weathersyn.detectors.inference.layers import Layers, outermost
from weathersyn.detectors.inference.torch_base import TorchDetector
from weathersyn.errors import WeathersynError, unknown

_COCO_CLASSES = list(detection.FasterRCNN_ResNet50_FPN_Weights.DEFAULT.meta["categories"])


class _Torchvision(TorchDetector):
    batch_size = 2

    def __init__(self, model: Any, classes: list[str], inference: Inference) -> None:
        super().__init__(model, inference)
        self.classes = classes
        getattr(model, "roi_heads", model).score_thresh = LEAST_SCORE
        if inference.imgsz and not model.transform.fixed_size:  # SSD has one size
            model.transform.min_size, model.transform.max_size = (inference.imgsz,), inference.imgsz
        self.imgsz = max(model.transform.fixed_size or [model.transform.max_size])
        self.compute_in_16_bits(model.backbone)

    def placement(self, image: Pixels) -> Placement:
        height, width = image.shape[:2]
        batch, _ = self.module.transform([torch.zeros(3, height, width)])
        return Placement((width, height), batch.image_sizes[0][::-1], (0, 0), tuple(batch.tensors.shape[:1:-1]))

    def default_layers(self, layers: Layers) -> list[str]:
        """The end of the classification network, before the feature pyramid or SSD's extra layers."""
        return outermost(name for name in layers if name.startswith(("backbone.body", "backbone.features")))[-1:]

    @torch.no_grad()
    def detect(self, images: list[Pixels]) -> list[Rows]:
        found = self.module([torch.from_numpy(image).to(self.device).permute(2, 0, 1) / 255 for image in images])
        return [torch.column_stack([one["boxes"], one["scores"], one["labels"]]).cpu().numpy() for one in found]


def open_detector(what: Any, weights: Path | None, inference: Inference) -> Detector:
    """Weights without names are taken to be for COCO's 91 ids, or else for background and the dataset's classes."""
    own_classes = ["__background__", *inference.classes]
    if not isinstance(what, str):
        classes = getattr(what, "classes", None)
        if classes is None:
            raise WeathersynError("give a torchvision model the attribute `classes`: a name for each label, from 0")
        return _Torchvision(deepcopy(what), list(classes), inference)
    if what not in list_models(detection):
        raise WeathersynError(unknown("torchvision detector", what, list_models(detection)))
    if weights is None:
        try:
            return _Torchvision(get_model(what, weights="DEFAULT"), _COCO_CLASSES, inference)
        except OSError as error:
            raise WeathersynError(
                f"torchvision:{what}: its COCO weights cannot be downloaded ({error}). Give a file of weights, as in "
                f"torchvision:{what}:FILE.pth"
            ) from None
    try:
        state = torch.load(weights, map_location="cpu", weights_only=True)
        state = {key.removeprefix("module."): value for key, value in state.get("model", state).items()}
    except (pickle.UnpicklingError, RuntimeError, AttributeError, EOFError):
        raise WeathersynError(f"{weights}: not a state dict that loads safely") from None
    for classes in (_COCO_CLASSES, own_classes):
        model = get_model(what, weights=None, weights_backbone=None, num_classes=len(classes))
        wanted = {key: value.shape for key, value in model.state_dict().items() if "num_batches" not in key}
        if wanted == {key: getattr(value, "shape", None) for key, value in state.items() if "num_batches" not in key}:
            model.load_state_dict(state, strict=False)
            return _Torchvision(model, classes, inference)
    raise WeathersynError(
        f"{weights}: does not fit {what} with COCO's 91 labels, or with the dataset's {len(own_classes)}"
    )
