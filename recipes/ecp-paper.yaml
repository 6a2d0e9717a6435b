# yaml-language-server: $schema=recipe.schema.json
description: The EuroCity Persons study. YOLOv8l and RT-DETR-L, fine-tuned from COCO on clear weather. For `run`.

# The dataset. `ecp-mixed` is the same with weather in training.
extends: ecp

# Needs Ultralytics' yolov8l.pt and rtdetr-l.pt in the working directory. `--set training.weights=` starts from scratch.
training: {weights: coco}

models:
  yolov8l: {model: yolov8l, preset: ecp-yolo}
  rtdetr-l: {model: rtdetr-l, preset: ecp-rtdetr}
