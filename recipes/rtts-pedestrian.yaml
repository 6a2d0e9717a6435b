# yaml-language-server: $schema=recipe.schema.json
description: A test set of real fog. The images of RTTS that hold a pedestrian, as they are.

# The class to write, and the source's names for it. Other classes are dropped.
classes:
  pedestrian: [person]

# Names that a source may lack. Any other name that it lacks is taken for a typing mistake.
optional_classes: [person]

# Images without a pedestrian are left out.
filter: {with_class: pedestrian}

# A real condition without a `path` takes the dataset given with --source. To have RTTS beside synthetic conditions,
# add it to that recipe's conditions with its path, as in `real_fog: {path: RTTS}`.
conditions:
  real_fog: {real: true}
