"""YOLOv8n's backbone and neck, with the places where the papers change them left open.

Stock blocks take the arguments that they take in Ultralytics' own descriptions.
"""

from collections.abc import Sequence
from typing import Any

from weathersyn.detectors.layouts.base import Maps, Plan

WIDTHS = {2: 16, 4: 32, 8: 64, 16: 128, 32: 256}
"""Channels at each stride."""
STRIDES = (8, 16, 32)
_BACKBONE_UNITS = {4: 1, 8: 2, 16: 2, 32: 1}


def add_backbone(plan: Plan, *, spd: bool = False) -> Maps:
    plan.add("backbone.stem", "Conv", WIDTHS[2], 3, 2)
    maps = {}
    for stride, units in _BACKBONE_UNITS.items():
        width = WIDTHS[stride]
        halving: tuple[Any, ...] = ("SPD", width) if spd else ("Conv", width, 3, 2)
        plan.add(f"backbone.halve{stride}", *halving)
        maps[stride] = plan.add(f"backbone.stage{stride}", "C2f", width, True, repeats=units)
    maps[32] = plan.add("backbone.pyramid", "SPPF", WIDTHS[32], 5)
    plan.end_backbone()
    return maps


def add_neck(plan: Plan, maps: Maps, strides: Sequence[int] = STRIDES, *, mixer: Sequence[Any] = ("C2f",)) -> Maps:
    """PANet: down from stride 32 to the finest of `strides`, then back up to the coarsest.

    `mixer` is the block that follows each concatenation, and its arguments after the width.
    """
    block, *arguments = mixer
    # Ultralytics pads images to the coarsest output, so a map beyond that can have been rounded up.
    concat = "Concat" if max(strides) == 32 else "CroppedConcat"

    def merge(role: str, stride: int, other: int) -> int:
        plan.add(f"{role}.concat", concat, 1, source=[-1, other])
        return plan.add(f"{role}.mix", block, WIDTHS[stride], *arguments)

    maps = dict(maps)
    for stride in (16, 8, 4):
        if stride >= min(strides):
            plan.add(f"top_down{stride}.upsample", "nn.Upsample", None, 2, "nearest", source=maps[stride * 2])
            maps[stride] = merge(f"top_down{stride}", stride, maps[stride])
    for stride in strides[1:]:
        plan.add(f"bottom_up{stride}.halve", "Conv", WIDTHS[stride // 2], 3, 2)
        maps[stride] = merge(f"bottom_up{stride}", stride, maps[stride])
    return {stride: maps[stride] for stride in strides}


def plain() -> dict[str, Any]:
    """The description of YOLOv8n itself."""
    plan = Plan()
    plan.detect(add_neck(plan, add_backbone(plan)))
    return plan.describe()
