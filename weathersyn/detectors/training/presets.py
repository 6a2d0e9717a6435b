"""The training settings that each paper states. What a paper leaves open keeps Ultralytics' default."""

from typing import Any, NamedTuple


class Preset(NamedTuple):
    description: str
    settings: dict[str, Any]
    from_coco: bool = False
    """Whether the paper started from COCO weights."""


# A patience of 0 turns early stopping off, so that the stated epochs are all run.
PRESETS = {
    "vpcw": Preset(
        "VPCW-YOLO: 640 px, SGD at 0.01, batch 64, 200 epochs.",
        {"imgsz": 640, "optimizer": "SGD", "lr0": 0.01, "batch": 64, "epochs": 200, "patience": 0},
    ),
    "cbam": Preset(
        "The CBAM study: 640 px, AdamW at 0.001, batch 16, 200 epochs.",
        {"imgsz": 640, "optimizer": "AdamW", "lr0": 0.001, "batch": 16, "epochs": 200, "patience": 0},
        from_coco=True,
    ),
    "rstdet": Preset(
        "RSTDet-Lite: 416 px, SGD at 0.001, momentum 0.9, weight decay 0.05 as printed, batch 4.",
        {"imgsz": 416, "optimizer": "SGD", "lr0": 0.001, "momentum": 0.9, "weight_decay": 0.05, "batch": 4},
    ),
    "ecp-yolo": Preset("The EuroCity study's YOLOv8l: 640 px, 50 epochs.", {"imgsz": 640, "epochs": 50}, True),
    "ecp-rtdetr": Preset("The EuroCity study's RT-DETR-L: 640 px, 35 epochs.", {"imgsz": 640, "epochs": 35}, True),
    "ecp-transfer": Preset("The EuroCity study's transfer to traffic signs: 416 px.", {"imgsz": 416}),
}
