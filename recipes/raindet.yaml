# yaml-language-server: $schema=recipe.schema.json
description: A set in the shape of RainDet3000. Pedestrians and vehicles, clear and in two styles of rain.

seed: 0
split: {train: 0.7, val: 0.1, test: 0.2}

# The classes to write, and the names that sources use for them, in any letter case. Other classes are dropped.
classes:
  pedestrian: [person, persons, people, pedestrians, human]
  vehicle: [car, bus, truck, van, caravan, lorry, others]  # "others" is UA-DETRAC's fourth vehicle type

# Boxes that count neither as the class nor as background.
ignore:
  pedestrian: [rider, cyclist, person_sitting, sitting person, person (other)]

# Names that a source may lack. Any other name that it lacks is taken for a typing mistake.
optional_classes:
  [person, persons, people, pedestrians, human, car, bus, truck, van, caravan, lorry, others, rider, cyclist,
   person_sitting, sitting person, person (other)]

# Every image gets each condition. A number is fixed, and a pair is a range that is drawn for each image.
# Train on every box, however little of it the weather leaves.
min_contrast: 0

conditions:
  clear: []
  rain:
    - rain: {drop_size: [0.4, 0.5], speed: [0.1, 0.2]}
  streak_rain:
    - streak_rain: {intensity: 0.5}

# LabelImg-style XML under voc/, beside the YOLO and COCO labels.
output: {voc: true}

# The paper adds three datasets to its training set. To do so, give their paths, from this file's folder:
# sources:
#   detrac: {path: UA-DETRAC, split: train, frame_step: 10}
#   caltech: {path: Caltech, split: train, frame_step: 30}
#   kitti: {path: KITTI, split: train}
