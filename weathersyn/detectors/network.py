"""A detector built from a layout's description.

Ultralytics' own parser has no way to add a layer that changes the width or reads several maps, hence this builder.
"""

from collections.abc import Callable, Mapping
from copy import deepcopy
from typing import Any

from weathersyn.detectors import blocks  # first, since it prepares for the import of Ultralytics

# isort: split
import torch
from torch import Tensor, nn
from ultralytics.nn.modules import Concat, Conv, Detect
from ultralytics.nn.tasks import BaseModel, DetectionModel
from ultralytics.utils.torch_utils import initialize_weights

from weathersyn.detectors.blocks import stock
from weathersyn.detectors.blocks.c2f_st import C2fST
from weathersyn.detectors.blocks.cbam import CBAM
from weathersyn.detectors.blocks.crop import CroppedConcat
from weathersyn.detectors.blocks.eca import ECA
from weathersyn.detectors.blocks.fusion import Fusion
from weathersyn.detectors.blocks.ghost import GhostBottleneck, ghost_stem
from weathersyn.detectors.blocks.hdrab import HDRAB
from weathersyn.detectors.blocks.rab import rab, rsab
from weathersyn.detectors.blocks.spd import SPD
from weathersyn.detectors.layouts.base import rows_of
from weathersyn.errors import WeathersynError, unknown

BLOCKS: dict[str, Callable[..., nn.Module]] = {
    "Conv": Conv,
    "C2f": stock.c2f,
    "SPPF": stock.sppf,
    "nn.Upsample": lambda _, *arguments: nn.Upsample(*arguments),
    "Concat": lambda _, axis: Concat(axis),
    "Detect": stock.detect,
    "C2f_ST": C2fST,
    "CBAM": CBAM,
    "CroppedConcat": lambda _, axis: CroppedConcat(axis),
    "ECA": ECA,
    "Fusion": Fusion,
    "GhostBottleneck": GhostBottleneck,
    "GhostStem": ghost_stem,
    "HDRAB": HDRAB,
    "RAB": rab,
    "REP": stock.rep,
    "RSAB": rsab,
    "SPD": SPD,
}
"""Each takes its input's width (a list, for several inputs), the row's arguments, and `repeats` if that is not 1."""

_PROBE_SIZE = 128


class Network(DetectionModel):
    """`ch` is the number of channels in an image, and `nc` the number of classes if not the description's."""

    def __init__(self, description: Mapping[str, Any], ch: int = 3, nc: int | None = None, verbose: bool = False):
        BaseModel.__init__(self)  # DetectionModel's own would call Ultralytics' parser
        self.yaml = deepcopy(dict(description)) | {"channels": ch, "nc": nc or description["nc"]}
        self.names = {index: str(index) for index in range(self.yaml["nc"])}
        self.inplace = True
        with stock.class_default(Conv, "default_act", nn.SiLU()):
            layers, strides = _build(self.yaml)
        self.model = nn.Sequential(*layers)
        reads = [layer.f if isinstance(layer.f, list) else [layer.f] for layer in layers]
        self.save = sorted({index for indices in reads for index in indices} - {-1})
        head = layers[-1]
        head.inplace = self.inplace
        self.stride = head.stride = torch.tensor(strides)
        head.bias_init()
        initialize_weights(self)
        if verbose:
            self.info()


def _build(description: Mapping[str, Any]) -> tuple[list[Any], list[float]]:
    """The layers, and the strides of the last one's inputs.

    A blank image runs through each layer as it is built, so no block has to declare its output's width or stride.
    """
    layers = []
    outputs = {-1: torch.zeros(1, description["channels"], _PROBE_SIZE, _PROBE_SIZE)}
    for index, (source, repeats, name, arguments) in enumerate(rows_of(description)):
        if name not in BLOCKS:
            raise WeathersynError(f"layer {index}: {unknown('block', name, BLOCKS)}")
        arguments = [description["nc"] if argument == "nc" else argument for argument in arguments]
        try:
            inputs: Tensor | list[Tensor] = outputs[source] if isinstance(source, int) else [outputs[i] for i in source]
            widths = inputs.shape[1] if isinstance(inputs, Tensor) else [x.shape[1] for x in inputs]
            layer: Any = BLOCKS[name](widths, *arguments, **({"repeats": repeats} if repeats != 1 else {}))
            if not isinstance(layer, Detect):
                with torch.no_grad():
                    outputs[index] = outputs[-1] = layer.eval()(inputs)
        except (KeyError, RuntimeError, TypeError, ValueError) as error:
            raise WeathersynError(f"layer {index}: cannot build {name}{arguments} from {source}: {error!r}") from error
        layer.i, layer.f, layer.type = index, source, name
        layer.np = sum(parameter.numel() for parameter in layer.parameters())
        layers.append(layer.train())
    if not layers or not isinstance(layers[-1], Detect):
        raise WeathersynError("the last layer of a network must be Detect")
    return layers, [_PROBE_SIZE / x.shape[2] for x in inputs]


def _block_classes(base: type = nn.Module) -> set[type]:
    """Every module class that the blocks imported above define, however deeply it is nested in them."""
    found = {base} if base.__module__.startswith(f"{blocks.__name__}.") else set()
    return found.union(*map(_block_classes, base.__subclasses__()))


SAFE_CLASSES: list[type] = [Network, *sorted(_block_classes(), key=lambda block: block.__name__)]
"""Our classes in a pickled `Network`, for `torch.serialization.add_safe_globals`."""
