# yaml-language-server: $schema=recipe.schema.json
description: The CBAM study's Caltech subset. 3,280 frames with pedestrians, split by video, with no weather.

seed: 0

# The paper splits single frames at random, which puts neighbouring frames into train and test. Here whole videos are
# dealt out, so the shares are met only as closely as the videos' lengths allow.
split: {train: 0.7, val: 0.2, test: 0.1}

# The paper does not say which frames it took. This takes every 15th (two a second), and draws 3,280 of those that hold
# a pedestrian. If you extracted only some frames yourself, set the step to 1.
frame_step: 15
filter: {with_class: pedestrian, max_images: 3280}

# Caltech's "people" and "person?" boxes are ignore regions in the source already.
classes:
  pedestrian: [person]

# Names that a source may lack. Any other name that it lacks is taken for a typing mistake.
optional_classes: [person]

# Add conditions here to test in weather, as in `fog: [radial_fog]`.
conditions:
  clear: []
