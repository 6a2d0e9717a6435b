# yaml-language-server: $schema=recipe.schema.json
description: The VPCW-YOLO study on BGVP, with its ablations and baselines. For `run`.

# The dataset. To test on real fog too, as the paper does, add: --set 'conditions.rtts={path: RTTS}' and a class map.
extends: bgvp

# For every model, unless it says otherwise. Any Ultralytics setting can go under `settings`.
training: {preset: vpcw}

# `--only NAME` runs some of them. A detector that Ultralytics lacks comes in trained, as one of:
#   faster-rcnn: {trained: "torchvision:fasterrcnn_resnet50_fpn:weights.pth"}
#   yolov7: {predictions: yolov7.json}
models:
  vpcw-yolo: vpcw-yolo
  yolov8n: yolov8n

  # The steps from one to the other
  c2f-st: {model: vpcw-yolo, ablation: +c2f-st}
  c2f-st+spd: {model: vpcw-yolo, ablation: +spd}
  c2f-st+spd+stride4: {model: vpcw-yolo, ablation: +stride4}

  # One block at a time
  scconv-only: {model: vpcw-yolo, ablation: scconv-only}
  triplet-only: {model: vpcw-yolo, ablation: triplet-only}
  cbam-only: {model: vpcw-yolo, ablation: cbam-only}
  eca-only: {model: vpcw-yolo, ablation: eca-only}
  hdrab-only: {model: vpcw-yolo, ablation: hdrab-only}
  rab-only: {model: vpcw-yolo, ablation: rab-only}
  rsab-only: {model: vpcw-yolo, ablation: rsab-only}

  # Stock detectors of the same size (our choice among those that Ultralytics has)
  yolov5n: yolov5n
  yolov6n: yolov6n
  yolov9t: yolov9t
  yolov10n: yolov10n
  yolo11n: yolo11n
