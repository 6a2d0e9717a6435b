"""After "VPCW-YOLO: An Improved YOLOv8 Algorithm for Vulnerable Pedestrian Detection under Complex Weather
Conditions"."""

from typing import Literal

from weathersyn.detectors.layouts import yolov8n
from weathersyn.detectors.layouts.base import Layout, Plan

_PLAIN = {"scconv": False, "triplet": False, "spd": False, "stride4": False, "attention": "none"}


class VpcwYolo(Layout):
    """YOLOv8n with C2f_ST, space-to-depth, a stride-4 head and residual self-attention."""

    name = "vpcw-yolo"
    ablations = {
        "yolov8n": _PLAIN,
        "+c2f-st": {"spd": False, "stride4": False, "attention": "none"},
        "+spd": {"stride4": False, "attention": "none"},
        "+stride4": {"attention": "none"},
        "+rsab": {},
        "scconv-only": _PLAIN | {"scconv": True},
        "triplet-only": _PLAIN | {"triplet": True},
        **{f"{block}-only": _PLAIN | {"attention": block} for block in ("cbam", "eca", "hdrab", "rab", "rsab")},
    }

    scconv: bool = True
    """SCConv as the second convolution of each unit in the neck."""
    triplet: bool = True
    """Triplet Attention after each C2f of the neck."""
    spd: bool = True
    """Space-to-depth in place of the backbone's strided convolutions, apart from the first."""
    stride4: bool = True
    """A fourth output, at stride 4, for small objects."""
    attention: Literal["rsab", "rab", "hdrab", "cbam", "eca", "none"] = "rsab"
    """The block between the backbone and the neck."""
    bounded: bool = True
    """Limit the size of the residual branches in rsab, rab and hdrab, which otherwise outgrow fp16."""

    def lay_out(self, plan: Plan) -> None:
        maps = yolov8n.add_backbone(plan, spd=self.spd)
        if self.attention != "none":
            arguments = [self.bounded] if self.attention in ("rsab", "rab", "hdrab") else []
            maps[32] = plan.add("attention32", self.attention.upper(), *arguments)
        strides = (4, *yolov8n.STRIDES) if self.stride4 else yolov8n.STRIDES
        mixer = ("C2f_ST", self.scconv, self.triplet) if self.scconv or self.triplet else ("C2f",)
        plan.detect(yolov8n.add_neck(plan, maps, strides, mixer=mixer))
