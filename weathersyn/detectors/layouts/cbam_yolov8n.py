"""After "A Lightweight Attention-Based Deep Learning Framework for Pedestrian Detection in Autonomous Driving
Scenarios"."""

from pydantic import Field

from weathersyn.detectors.layouts import yolov8n
from weathersyn.detectors.layouts.base import Layout, Plan


class CbamYolov8n(Layout):
    """YOLOv8n with channel and spatial attention on the three maps that enter the neck."""

    name = "cbam-yolov8n"
    ablations = {
        "yolov8n": {"channel": False, "spatial": False},
        "channel-only": {"spatial": False},
        "spatial-only": {"channel": False},
        "+cbam": {},
    }

    channel: bool = True
    """CBAM's first half, which weights channels."""
    spatial: bool = True
    """CBAM's second half, which weights positions."""
    reduction: int = Field(default=16, ge=1)
    """How many times narrower than its input the channel half's hidden layer is. It keeps 4 channels or more."""

    def lay_out(self, plan: Plan) -> None:
        maps = yolov8n.add_backbone(plan)
        if self.channel or self.spatial:
            for stride in yolov8n.STRIDES:
                arguments = (self.reduction, self.channel, self.spatial)
                maps[stride] = plan.add(f"attention{stride}", "CBAM", *arguments, source=maps[stride])
        plan.detect(yolov8n.add_neck(plan, maps))
