# yaml-language-server: $schema=recipe.schema.json
description: The RSTDet-Lite study, with its ablations and its YOLOv5x baseline. For `run`.

# The dataset. That recipe shows how to add the paper's three further training sets.
extends: raindet

# The paper states no number of epochs, so it is Ultralytics' 100.
training: {preset: rstdet}

# `--only NAME` runs some of them. A detector that Ultralytics lacks comes in trained, as one of:
#   ssd: {trained: "torchvision:ssd300_vgg16:weights.pth"}
#   yolov4: {predictions: yolov4.json}
models:
  rstdet-lite: rstdet-lite
  yolov5x: yolov5x  # with Ultralytics' anchor-free head

  # The steps. `cbp` has PANet and `cbp+bifpn` Simple-BiFPN, which is also the paper's comparison of necks.
  ghostnet: {model: rstdet-lite, ablation: ghostnet}
  cbp: {model: rstdet-lite, ablation: +cbp}
  cbp+bifpn: {model: rstdet-lite, ablation: +bifpn}
  cbp+bifpn+cbam: {model: rstdet-lite, ablation: +cbam}
