# yaml-language-server: $schema=recipe.schema.json
description: A test set of the BDD100K images that hold a pedestrian, as they are.

# The class to write, and the source's names for it. Other classes are dropped.
classes:
  pedestrian: [person]

# Riders count neither as pedestrians nor as background.
ignore:
  pedestrian: [rider]

# Names that a source may lack. Any other name that it lacks is taken for a typing mistake.
optional_classes: [person, rider]

# Images without a pedestrian are left out.
filter: {with_class: pedestrian}

# A real condition is for testing only, and without a `path` takes the dataset given with --source. `where` chooses
# images by BDD100K's own tags, so one source can give several conditions.
conditions:
  bdd: {real: true}
  # night: {where: {split: val, timeofday: night}}
  # wet_day: {where: {split: val, weather: [rainy, snowy], timeofday: daytime}}
