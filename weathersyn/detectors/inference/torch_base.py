"""What the detectors that are torch modules share."""

from collections.abc import Sequence
from typing import Any

import torch
from torch.utils.flop_counter import FlopCounterMode

from weathersyn._utils.pixels import Pixels
from weathersyn.detectors.inference.base import Detector, FeatureMap, Inference, Rows
from weathersyn.detectors.inference.layers import Layers, find_layer, recording, spatial_layers
from weathersyn.detectors.precision import fast_dtype, fast_layout, widened
from weathersyn.errors import WeathersynError


def choose_device(asked: str | None) -> torch.device:
    text = ("cuda" if torch.cuda.is_available() else "cpu") if asked is None else str(asked)
    try:
        device = torch.device(f"cuda:{text}" if text.isdecimal() else text)
        torch.empty(1, device=device)
    except (RuntimeError, AssertionError):
        raise WeathersynError(f"`device` {text}: not available; expected cpu, or the number of one GPU") from None
    return device


class TorchDetector(Detector):
    def __init__(self, module: Any, inference: Inference) -> None:
        self.device = choose_device(inference.device)
        self.dtype = torch.float32 if inference.full_precision else fast_dtype(self.device)
        self.module, self.imgsz = module.eval().to(self.device), inference.imgsz
        self.parameters = sum(weight.numel() for weight in module.parameters())
        self.known: dict[str, Any] = {"size_mb": 4 * self.parameters / 1e6}

    def compute_in_16_bits(self, *parts: torch.nn.Module) -> None:
        """Only these parts, so that boxes are still decoded in fp32."""

        def narrowed(forward: Any) -> Any:
            def run(*arguments: Any, **options: Any) -> Any:
                with torch.autocast(self.device.type, self.dtype):
                    return widened(forward(*arguments, **options))

            return run

        for part in parts if self.dtype != torch.float32 else ():
            part.to(memory_format=fast_layout(self.device)).forward = narrowed(part.forward)

    def default_layers(self, layers: Layers) -> list[str]:
        """Those of the `layers` that EigenCAM reads unless it is told otherwise."""
        raise NotImplementedError

    def choose_layers(self, image: Pixels, names: Sequence[str] = ()) -> list[str]:
        layers = spatial_layers(self.module, lambda: self.detect([image]), self.placement(image).canvas)
        chosen = [find_layer(name, layers) for name in names] or self.default_layers(layers)
        if not chosen:
            raise WeathersynError("it has no default layer; name one with `layer`, or use `method='lime'`")
        return list(dict.fromkeys(chosen))

    def activations(self, image: Pixels, layers: Sequence[str]) -> tuple[Rows, list[FeatureMap]]:
        def copied(output: torch.Tensor) -> FeatureMap:  # the next layer may work in place
            return output[0].to("cpu", torch.float32, copy=True).numpy()

        with recording({name: self.module.get_submodule(name) for name in layers}, copied) as outputs:
            [rows] = self.detect([image])
        return rows, [outputs[name][0] for name in layers]

    def facts(self, image: Pixels) -> dict[str, Any]:
        with FlopCounterMode(display=False) as counter:
            self.detect([image])
        name = torch.cuda.get_device_name(self.device) if self.device.type == "cuda" else self.device.type.upper()
        where = f"{name}, {str(self.dtype).removeprefix('torch.')}"
        measured = {"parameters": self.parameters, "gflops": counter.get_total_flops() / 1e9}
        return measured | {"device": where, "imgsz": self.imgsz} | self.known
