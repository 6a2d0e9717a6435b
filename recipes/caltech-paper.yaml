# yaml-language-server: $schema=recipe.schema.json
description: The CBAM study on Caltech, with its ablations. For `run`.

# The dataset. It is split by video, so expect far lower scores than the paper's split by frame gives.
extends: caltech

# Needs Ultralytics' yolov8n.pt in the working directory. `--set training.weights=` starts from scratch.
training: {preset: cbam, weights: coco}

models:
  cbam-yolov8n: cbam-yolov8n
  yolov8n: yolov8n
  channel-only: {model: cbam-yolov8n, ablation: channel-only}
  spatial-only: {model: cbam-yolov8n, ablation: spatial-only}
