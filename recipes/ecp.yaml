# yaml-language-server: $schema=recipe.schema.json
description: The EuroCity Persons study. Train on clear pedestrians; test 100 scenes in five conditions.

seed: 0

# Drawn afresh, across cities. `group_by: {attribute: city}` would hold out whole cities.
split: {train: 0.7, val: 0.1, test: 0.2}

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

# Test is not listed, so it gets every condition.
split_conditions:
  train: [clear]
  val: [clear]

# The same scenes in each condition, all from the test split. Remove this to test on all of it.
max_test_images: 100
