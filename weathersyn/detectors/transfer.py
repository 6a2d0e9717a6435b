"""Starting one network from the weights of another."""

from collections.abc import Iterator, Mapping
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from weathersyn.detectors.blocks.spd import SPD
from weathersyn.detectors.layouts import yolov8n
from weathersyn.detectors.layouts.base import rows_of
from weathersyn.errors import WeathersynError


def transfer(source: nn.Module, target: nn.Module) -> float:
    """Load what fits of `source` into `target`, and return the share of `target`'s parameters that was loaded.

    Classes are matched by name, so set `target.names` first. Where the two heads read maps of the same widths,
    Ultralytics gives the target's class branch the source's hidden width, in order to load it. A state
    saved after that no longer fits a network fresh from the description: load it with `restore`.
    """
    donor: Any = deepcopy(source).float()
    rehearsal: Any = deepcopy(target)
    if donor.is_fused() and not rehearsal.is_fused():
        raise WeathersynError("these weights are fused for inference: start from the checkpoint that training saved")
    _withhold_unlike_class_branches(donor, target)
    _load(donor, target)
    # Ultralytics loads parts of tensors and does not say which. A second load, of marked weights, shows them all.
    with torch.no_grad():
        for parameter in donor.parameters():
            parameter.fill_(torch.nan)
    _load(donor, rehearsal)
    parameters = list(rehearsal.parameters())
    return sum(int(parameter.isnan().sum()) for parameter in parameters) / sum(map(torch.numel, parameters))


def restore(model: Any, state: Mapping[str, Tensor]) -> None:
    """`load_state_dict` for a model fresh from its description, whose class branch `transfer` may have resized."""
    for branch in _class_branches(model):
        prefix = f"model.{len(model.model) - 1}.{branch}"
        for name, layer in list(model.get_submodule(prefix).named_modules(prefix=prefix)):
            saved = state.get(f"{name}.weight")
            if saved is not None and saved.shape != layer.weight.shape:
                model.set_submodule(name, _resized(layer, saved.shape).to(layer.weight).train(layer.training))
    model.load_state_dict(state)


def _resized(layer: Any, shape: torch.Size) -> nn.Module:
    if isinstance(layer, nn.BatchNorm2d):
        return nn.BatchNorm2d(shape[0], layer.eps, layer.momentum)
    groups = shape[0] if layer.groups > 1 else 1  # depthwise
    return nn.Conv2d(
        shape[1] * groups,
        shape[0],
        layer.kernel_size,
        padding=layer.padding,
        groups=groups,
        bias=layer.bias is not None,
    )


def _class_branches(model: Any) -> list[str]:
    return [name for name in ("cv3", "one2one_cv3") if getattr(model.model[-1], name, None) is not None]


def _withhold_unlike_class_branches(source: Any, target: Any) -> None:
    """Ultralytics would put YOLO11's kind of branch into a YOLOv8, which its description then fails to describe."""
    for name in set(_class_branches(source)) & set(_class_branches(target)):
        offered, wanted = (getattr(model.model[-1], name)[0].state_dict() for model in (source, target))
        if list(offered) != list(wanted):
            setattr(source.model[-1], name, None)


def _load(source: Any, target: Any) -> None:
    both_stock = "roles" not in source.yaml and "roles" not in target.yaml
    same_rows = rows_of(source.yaml) == rows_of(target.yaml)
    target.load(source if both_stock or same_rows else _Rearranged(source, target), verbose=False)


class _Rearranged(nn.Module):
    """What Ultralytics' `load` reads of a model, with each tensor under its name in `target`."""

    def __init__(self, source: Any, target: Any) -> None:
        super().__init__()
        self.names = source.names
        self.pt_path = getattr(source, "pt_path", None)
        self.is_fused = source.is_fused
        same_head = _same_head(source, target)
        self.model = [source.model[-1] if same_head else None]  # `load` may take the class branch from it whole

        offered, wanted = source.state_dict(), target.state_dict()
        source_keys = dict(_keys_by_role(source))
        tensors = {key: offered[source_keys[role]] for role, key in _keys_by_role(target) if role in source_keys}
        # A bias or a BatchNorm fits whenever the outputs agree in number, but is of no use without its kernel.
        head = f"model.{len(target.model) - 1}."
        misfits = tuple(
            key.removesuffix("weight").removesuffix("conv.")
            for key, tensor in tensors.items()
            if tensor.shape[1:] != wanted[key].shape[1:] and not (same_head and key.startswith(head))
        )
        self._tensors = {key: tensor for key, tensor in tensors.items() if not key.startswith(misfits)}

    def state_dict(self) -> dict[str, Tensor]:  # type: ignore[override]
        return dict(self._tensors)


def _roles(model: Any) -> list[str]:
    """The role of each layer. A stock model has YOLOv8n's roles, and only as far as it has YOLOv8n's wiring."""
    if "roles" in model.yaml:
        return list(model.yaml["roles"])
    plain = yolov8n.plain()
    roles = []
    for role, expected, (source, _, block, _) in zip(plain["roles"], rows_of(plain), rows_of(model.yaml), strict=False):
        if (source, block) != (expected[0], expected[2]):
            break
        roles.append(role)
    return roles


def _keys_by_role(model: Any) -> Iterator[tuple[str, str]]:
    """For each tensor, a name that holds in every layout, and its key in the model's state."""
    for index, role in enumerate(_roles(model)):
        layer = model.model[index]
        for key in layer.state_dict():
            name = key
            if isinstance(layer, SPD):  # its first convolution is the strided one of other layouts
                name = key.removeprefix("unstrided.")
            elif role == "detect" and key.startswith(("cv2.", "cv3.")):
                branch, level, rest = key.split(".", 2)
                name = f"{branch}.stride{int(layer.stride[int(level)])}.{rest}"
            yield f"{role}:{name}", f"model.{index}.{key}"


def _same_head(source: Any, target: Any) -> bool:
    """Whether the two heads are of one kind and read maps of the same strides and widths."""

    def signature(head: Any) -> tuple[Any, ...]:
        return head.stride.tolist(), [box[0].conv.in_channels for box in head.cv2], list(head.state_dict())

    known = "detect" in _roles(source) and "detect" in _roles(target)
    return known and signature(source.model[-1]) == signature(target.model[-1])
