"""`RandomWeather` as a transform of `torchvision.transforms.v2`. Importing this module imports torchvision."""

import os
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import PIL.Image
import torch
from numpy.typing import NDArray
from torchvision import tv_tensors
from torchvision.transforms import v2

from weathersyn._utils.pixels import Pixels
from weathersyn._utils.seeds import derive_seed
from weathersyn.augmentation.random_weather import RandomWeather
from weathersyn.errors import WeathersynError

_OF_THE_IMAGE = re.compile(r"image|img|^(id|idx|index)$|^(?!.*box).*(size|shape)", re.IGNORECASE)
"""Keys such as image_id and orig_size, whose values may by chance be as long as the boxes."""
_OF_OBJECTS = re.compile(r"^$|box|label|class|categor|name|mask|point|area|crowd|score|difficult|track", re.IGNORECASE)
_BY_CHANCE = 4
"""A camera's matrix or a mean colour is at most this long."""
_ROUNDING = 0.05
"""By which resizing may overshoot the range of a float image."""


class TorchvisionWeather(v2.Transform):  # type: ignore[misc]
    """Weather a sample's image, and drop the objects that this erases. Made by `as_torchvision`."""

    def __init__(self, weather: RandomWeather) -> None:
        super().__init__()
        weather.refuse_maps("torchvision")
        self.weather = weather

    def extra_repr(self) -> str:
        return repr(self.weather)

    def forward(self, *inputs: Any) -> Any:
        sample = inputs if len(inputs) > 1 else inputs[0]
        parts = list(_parts(sample))
        image = _image_among([value for _, value in parts])
        seed = derive_seed(int(torch.randint(2**62, ())), os.environ.get("RANK", ""))
        pixels = _pixels_of(image)
        out = self.weather(pixels, **_annotations(parts, image), seed=seed)
        if np.may_share_memory(out.image, pixels):  # it stays clear, and a float image is not rounded
            return sample
        others = (key for key, value in parts if value is not image and _is_per_object(key, value, len(out.keep)))
        is_ambiguous = len(out.keep) <= _BY_CHANCE and not all(_OF_OBJECTS.search(key) for key in others)
        return _rebuilt(sample, "", image, _like(image, out.image), out.keep | is_ambiguous)


def _holds_parts(node: Any) -> bool:
    """Whether it is a sequence such as (image, target), and not a list with a name or number for each object."""
    return isinstance(node, list | tuple) and any(
        isinstance(one, torch.Tensor | PIL.Image.Image | Mapping) for one in node
    )


def _parts(node: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    """Each value in the sample, with its key if it is in a mapping."""
    if isinstance(node, Mapping):
        for name, value in node.items():
            yield from _parts(value, str(name))
    elif _holds_parts(node):
        for value in node:
            yield from _parts(value, key)
    else:
        yield key, node


def _image_among(values: list[Any]) -> Any:
    """As in torchvision, the first plain tensor is the image only where nothing is marked as one."""
    if any(isinstance(value, np.ndarray) and value.ndim == 3 for value in values[:1]):
        raise WeathersynError(
            "expected a tensor or a PIL image, got a NumPy array. Put v2.ToImage() before the weather"
        )
    marked = [value for value in values if isinstance(value, tv_tensors.Image | PIL.Image.Image)]
    images = marked or [value for value in values if type(value) is torch.Tensor][:1]
    if len(images) != 1:
        raise WeathersynError(f"expected a sample with one image, as a tensor or a PIL image, got {len(images)}")
    return images[0]


def _is_per_object(key: str, value: Any, count: int) -> bool:
    if isinstance(value, tv_tensors.Mask) and value.ndim < 3:  # a class for each pixel
        return False
    has_length = isinstance(value, list | tuple) or getattr(value, "ndim", 0) > 0
    return has_length and len(value) == count and not _OF_THE_IMAGE.search(key)


def _annotations(parts: list[tuple[str, Any]], image: Any) -> dict[str, Any]:
    found = [value for _, value in parts if isinstance(value, tv_tensors.BoundingBoxes)]
    if not found:
        return {}
    if len(found) > 1:
        raise WeathersynError(f"expected a sample with at most one BoundingBoxes, got {len(found)}")
    own = [(key, value) for key, value in parts if value is not image and _is_per_object(key, value, len(found[0]))]
    by_key = {key.lower(): _on_cpu(value) for key, value in own[::-1] if not isinstance(value, tv_tensors.TVTensor)}
    columns = (by_key[key] for key in ("labels", "label", "") if key in by_key)
    labels = next((column for column in columns if np.ndim(column) == 1), None)
    masks = next((_on_cpu(value) for _, value in own if isinstance(value, tv_tensors.Mask)), None)
    return {"boxes": _corners(found[0]), "labels": labels, "masks": masks}


def _on_cpu(value: Any) -> Any:
    return value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value


def _corners(boxes: Any) -> NDArray[np.floating]:
    """Of a rotated box, those of the upright one around it."""
    points = 2 if boxes.shape[-1] == 4 else 4
    converted = v2.functional.convert_bounding_box_format(
        boxes.as_subclass(torch.Tensor).double(), boxes.format, "XYXY" if points == 2 else "XYXYXYXY"
    )
    corners = _on_cpu(converted).reshape(-1, points, 2)
    return np.hstack([corners.min(axis=1), corners.max(axis=1)])


def _pixels_of(image: Any) -> Pixels:
    if isinstance(image, PIL.Image.Image):
        return np.asarray(image.convert("RGB") if image.mode == "P" else image)
    if image.ndim != 3 or len(image) not in (1, 3) or not (image.dtype == torch.uint8 or image.is_floating_point()):
        raise WeathersynError(
            f"expected a uint8 or float image of shape 3 x H x W or 1 x H x W, got {image.dtype} {tuple(image.shape)}"
        )
    values = image.as_subclass(torch.Tensor)
    if values.is_floating_point():
        low, high = float(values.min()), float(values.max())
        if not -_ROUNDING <= low <= high <= 1 + _ROUNDING:
            raise WeathersynError(
                f"expected a float image from 0 to 1, got {low:.3g} to {high:.3g}. Put the weather before Normalize"
            )
        values = (values.float().clamp(0, 1) * 255).round().to(torch.uint8)
    return np.asarray(_on_cpu(values.permute(1, 2, 0)))


def _like(image: Any, pixels: Pixels) -> Any:
    if isinstance(image, PIL.Image.Image):
        return PIL.Image.fromarray(pixels)
    values = torch.from_numpy(pixels).permute(2, 0, 1).contiguous().to(image.device)
    if image.is_floating_point():
        values = (values / 255).to(image.dtype)
    return tv_tensors.wrap(values, like=image) if isinstance(image, tv_tensors.Image) else values


def _rebuilt(node: Any, key: str, image: Any, weathered: Any, keep: NDArray[np.bool_]) -> Any:
    """A copy of the sample with the weathered image, and with only the kept objects."""
    if node is image:
        return weathered
    if isinstance(node, Mapping):
        return {name: _rebuilt(value, str(name), image, weathered, keep) for name, value in node.items()}
    if _holds_parts(node):
        values = [_rebuilt(value, key, image, weathered, keep) for value in node]
        return node._make(values) if hasattr(node, "_make") else type(node)(values)
    if keep.all() or not (isinstance(node, tv_tensors.BoundingBoxes) or _is_per_object(key, node, len(keep))):
        return node
    if isinstance(node, list | tuple):
        return type(node)(value for value, is_kept in zip(node, keep, strict=True) if is_kept)
    kept = node[np.flatnonzero(keep).tolist()]
    return tv_tensors.wrap(kept, like=node) if isinstance(node, tv_tensors.TVTensor) else kept
