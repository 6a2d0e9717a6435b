# yaml-language-server: $schema=recipe.schema.json
description: Clear and the eight published conditions, on every image, with the same look at any image size.

seed: 0

# There is no `split:` and no `classes:`, so the source's own are kept. To change them:
# split: {train: 0.7, val: 0.1, test: 0.2}
# classes: {pedestrian: [person], vehicle: [car, bus, truck]}

# Each condition is a list of steps. `{}` takes the paper's values, and any of them can be set: a number is fixed,
# and a pair is a range that is drawn for each image, as in `night: {intensity: [0.3, 0.8]}`.
conditions:
  clear: []

  # From "VPCW-YOLO"
  rain:
    - rain: {}
  snow:
    - snow: {}
  fog:
    - radial_fog: {}
  sandstorm:
    - sandstorm: {}

  # From "Detecting Pedestrians on Streets of European Cities"
  white_fog:
    - white_fog: {}
  streak_rain:
    - streak_rain: {}
  overexposure:
    - overexposure: {}
  night:
    - night: {}
