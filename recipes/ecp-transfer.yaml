# yaml-language-server: $schema=recipe.schema.json
description: The EuroCity study's transfer of its pedestrian models to another task, such as traffic signs. For `run`.

# The source keeps its own classes and splits.
conditions:
  clear: []

training: {preset: ecp-transfer}

# Run `ecp-paper` with `--out ecp-study` first, from the same working directory. The report's training curves compare
# the three ways by epoch and by seconds.
models:
  yolov8l-all-layers: {model: yolov8l, weights: ecp-study/runs/yolov8l}
  yolov8l-frozen: {model: yolov8l, weights: ecp-study/runs/yolov8l, settings: {freeze: backbone}}
  yolov8l-from-coco: {model: yolov8l, weights: coco}
  rtdetr-l-all-layers: {model: rtdetr-l, weights: ecp-study/runs/rtdetr-l}
  rtdetr-l-frozen: {model: rtdetr-l, weights: ecp-study/runs/rtdetr-l, settings: {freeze: backbone}}
  rtdetr-l-from-coco: {model: rtdetr-l, weights: coco}
