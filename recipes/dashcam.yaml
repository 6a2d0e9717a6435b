# yaml-language-server: $schema=recipe.schema.json
description: Night, rain and snow as a car's camera records them.

seed: 0

conditions:
  clear: []

  night:
    - low_light: {exposure: [0.05, 0.3], shot_noise: [0, 0.0005], street_lamps: [20, 100]}
    - camera: {sensor_px: 8192, blur: [0, 1.5], shot_noise: 0, jpeg_quality: [60, 95]}

  rain:
    - rainfall: {rate_mm_h: [0.5, 5], lamps: [0, 0.5]}
    - lens_drops: {probability: 0.5, coverage: [0.003, 0.04], diameter_mm: [1, 2], glass_cm: [8, 14]}

  snow:
    - snowfall: {rate_mm_h: [0.05, 0.2], cover: [0.1, 0.4], overcast: [0, 0.8]}
