# yaml-language-server: $schema=recipe.schema.json
description: Like ecp, with the same test scenes, but a quarter of the training images are weathered.

# With the same seed and split as `ecp`, both recipes give the same test images, so their models can be compared.
seed: 0
split: {train: 0.7, val: 0.1, test: 0.2}
max_test_images: 100

# The class to write, and the names that sources use for it, in any letter case. Other classes are dropped.
classes:
  pedestrian: [person, persons, people, pedestrians, pedestrain, human]

# Boxes that count neither as pedestrians nor as background. Far-away groups are ignore regions in the source already.
ignore:
  pedestrian: [rider, cyclist, person_sitting, sitting person, person (other)]

# Names that a source may lack. Any other name that it lacks is taken for a typing mistake.
optional_classes:
  [person, persons, people, pedestrians, pedestrain, human, rider, cyclist, person_sitting, sitting person,
   person (other)]

# `intensity` runs from 0 to 1. A pair such as [0.3, 0.7] is a range that is drawn for each image.
# Train on every box, however little of it the weather leaves.
min_contrast: 0

conditions:
  clear: []
  fog:
    - white_fog: {intensity: 0.5}
  rain:
    - streak_rain: {intensity: 0.5}
  overexposure:
    - overexposure: {intensity: 0.5}
  night:
    - night: {intensity: 0.5}

# Shares give each image one condition, so train is as large as in `ecp` and an epoch costs the same.
# A list such as [clear, fog] would give each image a copy for each. Test gets every condition.
split_conditions:
  train: &mix {clear: 0.75, fog: 0.0625, rain: 0.0625, overexposure: 0.0625, night: 0.0625}
  val: *mix
