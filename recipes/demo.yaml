# yaml-language-server: $schema=recipe.schema.json
description: The demo's small study. Does training with weather help a YOLOv8n? For `run`.

# The nine conditions of that recipe, with the keys below in addition.
extends: published
split: {train: 0.75, val: 0.05, test: 0.2}
split_conditions: {train: [clear], val: [clear]}

# Small enough for two cores. `nbs: 8` updates the weights after every batch.
training:
  settings: {epochs: 24, imgsz: 256, batch: 8, nbs: 8, optimizer: AdamW, lr0: 0.002, warmup_bias_lr: 0, close_mosaic: 4}

models:
  clear-trained: yolov8n
  weather-trained: {model: yolov8n, weather: published}
