# yaml-language-server: $schema=recipe.schema.json
description: Night, rain and snow as a car's camera records them.

seed: 0

conditions:
  clear: []

  # Video compression smears the sensor's noise into blotches.
  night:
    - low_light: {exposure: [0.05, 0.3], shot_noise: [0.001, 0.004], unevenness: 1, street_lamps: [20, 100]}
    - camera: {sensor_px: 8192, blur: [0.5, 1.5], saturation: [0.6, 0.9], shot_noise: 0, jpeg_quality: [40, 70]}

  # From a moving car, falling rain hardly shows. The road, the sky and the windscreen do.
  rain:
    - rainfall:
        rate_mm_h: [0.1, 0.6]
        shutter_ms: [5, 20]
        overcast: [0.45, 0.9]
        wetness: [0.7, 1]
        airlight: [0.7, 0.95]
        lamps: [0.2, 0.7]
    - lens_drops:
        {probability: 0.35, coverage: [0.02, 0.15], diameter_mm: [0.7, 2.2], glass_cm: [8, 14], opacity: [0.35, 0.7]}
    - camera:
        sensor_px: 8192
        blur: 0
        exposure_ev: [0, 0.2]
        auto_levels: 0.4
        green: [-0.025, 0]
        shot_noise: 0
        jpeg_quality: 100

  # Most snowy streets are filmed after the fall, when the road has been cleared.
  snow:
    - one_of:
        weights: [7, 1]
        steps:
          - snowfall: {rate_mm_h: 0.001, cover: [0.05, 0.22], overcast: [0, 0.1], airlight: [0.5, 0.75]}
          - snowfall: {rate_mm_h: [0.01, 0.15], cover: [0.1, 0.3], overcast: [0.5, 1]}
