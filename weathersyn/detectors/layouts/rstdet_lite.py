"""After "A Robust Lightweight Network for Pedestrian Detection Based on YOLOv5-x"."""

from collections.abc import Sequence
from typing import Literal

from weathersyn.detectors.layouts import yolov8n
from weathersyn.detectors.layouts.base import Layout, Maps, Plan

# GhostNet 1.0x by stride: kernel, expanded width, output width, and squeeze-and-excitation's width or 0 for none.
_GHOSTNET = {
    2: [(3, 16, 16, 0)],
    4: [(3, 48, 24, 0), (3, 72, 24, 0)],
    8: [(5, 72, 40, 20), (5, 120, 40, 32)],
    16: [(3, 240, 80, 0), (3, 200, 80, 0), (3, 184, 80, 0), (3, 184, 80, 0), (3, 480, 112, 120), (3, 672, 112, 168)],
    32: [(5, 672, 160, 168), (5, 960, 160, 0), (5, 960, 160, 240), (5, 960, 160, 0), (5, 960, 160, 240)],
}
_BIFPN_WIDTH = 88  # the paper gives none; this one fits the size that it reports


class RstdetLite(Layout):
    """GhostNet with compact bilinear pooling, CBAM, a one-pass BiFPN and RepVGG blocks."""

    name = "rstdet-lite"
    ablations = {
        "ghostnet": {"cbp": False, "neck": "panet", "stride4": False, "cbam": False, "rep": False},
        "+cbp": {"neck": "panet", "stride4": False, "cbam": False, "rep": False},
        "+bifpn": {"cbam": False, "rep": False},
        "+cbam": {"rep": False},
        "+rep": {},
    }

    cbp: bool = True
    """Compact bilinear pooling of the two paths of each bottleneck that halves the map."""
    neck: Literal["bifpn", "panet"] = "bifpn"
    """The paper's Simple-BiFPN, or YOLOv8n's PANet."""
    cbam: bool = True
    """CBAM on the backbone's maps at the three output strides."""
    rep: bool = True
    """A RepVGG block before each output."""
    stride4: bool = True
    """Outputs at strides 4, 8 and 16, which limit a box's side to 480 pixels. Otherwise at 8, 16 and 32."""

    def lay_out(self, plan: Plan) -> None:
        strides = (4, 8, 16) if self.stride4 else (8, 16, 32)
        maps = _add_ghostnet(plan, cbp=self.cbp)
        if self.cbam:
            maps |= {stride: plan.add(f"ghost.attention{stride}", "CBAM", source=maps[stride]) for stride in strides}
        add_neck = _add_bifpn if self.neck == "bifpn" else yolov8n.add_neck
        maps = add_neck(plan, maps, strides)
        if self.rep:
            maps = {stride: plan.add(f"rep{stride}", "REP", source=row) for stride, row in maps.items()}
        plan.detect(maps, "light")


def _add_ghostnet(plan: Plan, *, cbp: bool) -> Maps:
    plan.add("ghost.stem", "GhostStem", 16)
    maps = {}
    for stride, stage in _GHOSTNET.items():
        for number, sizes in enumerate(stage):
            halves = number == 0 and stride > 2
            role = f"ghost.stage{stride}.{number}"
            maps[stride] = plan.add(role, "GhostBottleneck", *sizes, 2 if halves else 1, cbp and halves)
    plan.end_backbone()
    return maps


def _add_bifpn(plan: Plan, maps: Maps, strides: Sequence[int]) -> Maps:
    lateral = {
        stride: plan.add(f"bifpn.lateral{stride}", "Conv", _BIFPN_WIDTH, 1, 1, None, 1, 1, False, source=maps[stride])
        for stride in (4, 8, 16, 32)
    }
    latest = dict(lateral)
    for stride in (16, 8, 4):
        inputs = [lateral[stride], latest[stride * 2]]
        latest[stride] = plan.add(f"bifpn.top_down{stride}", "Fusion", "same", "coarser", source=inputs)
    for stride in (8, 16, 32):
        if stride <= max(strides):
            level = sorted({lateral[stride], latest[stride]})  # one row at stride 32, which has no top-down node
            scales = ["same"] * len(level) + ["finer"]
            latest[stride] = plan.add(
                f"bifpn.bottom_up{stride}", "Fusion", *scales, source=[*level, latest[stride // 2]]
            )
    return {stride: latest[stride] for stride in strides}
