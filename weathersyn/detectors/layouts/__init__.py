"""The papers' networks as plain data. Nothing here imports torch, so listing them needs no extra."""

from weathersyn.detectors.layouts.base import Layout
from weathersyn.detectors.layouts.cbam_yolov8n import CbamYolov8n
from weathersyn.detectors.layouts.rstdet_lite import RstdetLite
from weathersyn.detectors.layouts.vpcw_yolo import VpcwYolo

__all__ = ["LAYOUTS", "CbamYolov8n", "Layout", "RstdetLite", "VpcwYolo"]

LAYOUTS: dict[str, type[Layout]] = {layout.name: layout for layout in (VpcwYolo, RstdetLite, CbamYolov8n)}
