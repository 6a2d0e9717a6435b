"""Images into an Ultralytics network, and its output back onto them."""

from math import ceil
from typing import Any

import cv2
import numpy as np
import torch
from ultralytics.utils.nms import non_max_suppression

from weathersyn._utils.pixels import Pixels
from weathersyn.detectors import PADDING_GREY
from weathersyn.detectors.inference.base import LEAST_SCORE, NMS_IOU, Placement, Rows
from weathersyn.detectors.precision import fast_layout


def place(
    image: Pixels, imgsz: int, *, stretch: bool, canvas: tuple[int, int] | None = None, stride: int = 32
) -> Placement:
    """As Ultralytics' validation does, so that scores agree with it: centred, with half a stride of border at least."""
    original = image.shape[1], image.shape[0]
    limits = canvas or (imgsz, imgsz)
    scale = min(limits[0] / original[0], limits[1] / original[1])
    width, height = (
        limits if stretch else (min(ceil(o * scale), most) for o, most in zip(original, limits, strict=True))
    )
    if not (canvas or stretch):
        limits = ceil(width / stride + 0.5) * stride, ceil(height / stride + 0.5) * stride
    return Placement(original, (width, height), ((limits[0] - width) // 2, (limits[1] - height) // 2), limits)


def to_input(images: list[Pixels], at: Placement, device: torch.device, count: int = 0) -> torch.Tensor:
    """`count` fills the batch up, for a network that takes no fewer."""
    (width, height), (x, y) = at.size, at.offset
    batch = np.full((max(len(images), count), at.canvas[1], at.canvas[0], 3), PADDING_GREY, np.uint8)
    for canvas, image in zip(batch, images, strict=False):
        canvas[y : y + height, x : x + width] = cv2.resize(image, at.size, interpolation=cv2.INTER_LINEAR)
    pixels = torch.from_numpy(batch).to(device).permute(0, 3, 1, 2)
    return pixels.contiguous(memory_format=fast_layout(device)).float().div_(255)


def to_rows(output: Any, at: Placement, *, is_detr: bool, has_nms: bool) -> list[Rows]:
    if is_detr:  # centres and sizes, in fractions
        centres, sizes = (output[..., part] * output.new_tensor(at.canvas) for part in (slice(0, 2), slice(2, 4)))
        output = torch.cat([centres - sizes / 2, centres + sizes / 2, output[..., 4:]], -1)
    if is_detr or has_nms:
        found = [rows[rows[:, 4] > LEAST_SCORE] for rows in output]
    else:  # past its default time limit, the rest of a batch would get no detections
        found = non_max_suppression(output, LEAST_SCORE, NMS_IOU, multi_label=True, max_time_img=float("inf"))
    result = [rows[:, :6].cpu().numpy().astype(np.float32) for rows in found]
    for rows in result:
        corners = (rows[:, :4] - np.tile(at.offset, 2)) * np.tile(np.divide(at.original, at.size), 2)
        rows[:, :4] = corners.clip(0, np.tile(at.original, 2))
    return result
