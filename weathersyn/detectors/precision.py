"""Running a network in 16 bits where the hardware is fast at it, with box coordinates and the loss kept in 32."""

import re
import sys
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_WRONG_IN_FP16 = re.compile(r"\b(16[356]0|T(400|550|600|1000|1200|2000)|K40m)(?!\d)", re.I)
"""The cards that Ultralytics keeps in fp32, since they give NaN losses or no detections."""


def fast_layout(device: torch.device, asked: bool | None = None) -> torch.memory_format:
    """As in Ultralytics: channels-last gives wrong numbers on MPS, and is several times slower on Windows."""
    is_wanted = sys.platform != "win32" if asked is None else asked
    return torch.channels_last if is_wanted and device.type in ("cpu", "cuda") else torch.contiguous_format


def fast_dtype(device: torch.device) -> torch.dtype:
    """Emulated bf16 is slower than fp32, so it is used only where the processor has it."""
    if device.type == "cuda":
        if torch.cuda.is_bf16_supported(including_emulation=False):
            return torch.bfloat16
        return torch.float32 if _WRONG_IN_FP16.search(torch.cuda.get_device_name(device)) else torch.float16
    has_bf16 = device.type == "cpu" and torch.backends.mkldnn.is_available() and torch.cpu._is_avx512_bf16_supported()
    # oneDNN can be held below what the processor has, by ONEDNN_MAX_CPU_ISA.
    return torch.bfloat16 if has_bf16 and torch.ops.mkldnn._is_mkldnn_bf16_supported() else torch.float32


def run_in(model: Any, dtype: torch.dtype, device: torch.device, exact_layers: int = 0) -> None:
    """Make this one model object compute in `dtype`, after its first `exact_layers`. It then cannot be pickled."""
    if dtype == torch.float32:
        return
    head, predict = model.model[-1], model.predict

    def fast_predict(images: Tensor, *arguments: Any, **options: Any) -> Any:
        # Each weight is used once a pass, so the cache of casts gains nothing, and a CUDA graph cannot hold it.
        with torch.autocast(device.type, dtype, cache_enabled=False):
            return widened(predict(images, *arguments, **options))

    def in_fp32(function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            with torch.autocast(device.type, enabled=False):
                return function(*widened(arguments))

        return call

    model.predict = fast_predict
    for layer in model.model[:exact_layers]:
        layer.forward = in_fp32(layer.forward)
    # bf16 has 8 significant bits: a corner at 600 px would be off by up to 2.
    decoder = "_inference" if hasattr(head, "_inference") else "forward"
    setattr(head, decoder, in_fp32(getattr(head, decoder)))


def widened(value: Any) -> Any:
    if isinstance(value, Tensor):
        return value.float() if value.is_floating_point() else value
    if isinstance(value, list | tuple):
        return type(value)(map(widened, value))
    if isinstance(value, dict):
        # Of the feature maps, only the shapes and the type are used: to lay out the anchors.
        return {key: list(map(_shape_only, item)) if key == "feats" else widened(item) for key, item in value.items()}
    return value


def _shape_only(features: Tensor) -> Tensor:
    return features.new_empty((), dtype=torch.float32).expand(features.shape)
