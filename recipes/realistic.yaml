# yaml-language-server: $schema=recipe.schema.json
description: Physical weather in wide ranges, for training detectors that must work in real weather.

seed: 0

# `train --weather` takes the weathers in these proportions, and the rest from `schedule`.
split_conditions:
  train:
    {clear: 0.65, fog: 0.06, thick_fog: 0.06, dust: 0.06, rain: 0.02, snow: 0.04, night: 0.04, veil: 0.03, blizzard: 0.04}
  val: [clear]

conditions:
  clear: []

  # Fog is often photographed with a long lens, so that even the near things are faint: hence `setback_m`.
  fog:
    - depth_fog:
        visibility_m: [120, 800]
        setback_m: [0, 90]
        airlight: [0.2, 0.95]
        warmth: [-0.15, 0.08]
        overcast: [0, 0.5]
        keep_visible: 0.9
        tone_curve: [0, 1]
        lamps: [0, 0.7]
    - &camera
      camera: &faults
        probability: 0.6
        sensor_px: 8192
        blur: [0, 2]
        exposure_ev: [-0.4, 0.6]
        auto_levels: [0, 0.6]
        warmth: [-0.1, 0.1]
        green: [-0.03, 0.01]
        saturation: [0.2, 1.2]
        shot_noise: [0, 0.002]
        jpeg_quality: 100

  # Only the near things are left, as soft silhouettes. Where the objects are far off, it is thinned to show them.
  thick_fog:
    - depth_fog:
        visibility_m: [35, 160]
        setback_m: [0, 20]
        airlight: [0.12, 0.9]
        warmth: [-0.12, 0.12]
        lamps: [0, 0.6]
        tone_curve: [0, 1]
        keep_visible: 1
    - camera:
        sensor_px: 8192
        blur: [0.3, 2.2]
        auto_levels: [0, 0.6]
        saturation: [0.2, 1]
        shot_noise: 0
        jpeg_quality: 100

  dust:
    - dust:
        visibility_m: [200, 1200]
        setback_m: [10, 120]
        airlight: [0.35, 1]
        saturation: [0.4, 1.6]
        redness: [0, 0.3]
        lamps: [0, 0.4]
        tone_curve: [0, 1]
        keep_visible: 0.9
    - camera: {<<: *faults, warmth: [0, 0.1], saturation: [0.6, 1.2]}

  rain:
    - rainfall: {rate_mm_h: [5, 250], airlight: [0.4, 0.9], overcast: [0.5, 1], lamps: [0.2, 0.8]}
    - lens_drops: {probability: 0.3, coverage: [0.02, 0.12], diameter_mm: [0.8, 2.5], opacity: [0.4, 0.8]}
    - *camera

  snow:
    - snowfall: {rate_mm_h: [0.5, 15], cover: [0.4, 1], airlight: [0.45, 0.9], lamps: [0, 0.7]}
    - *camera

  # Most cars at night are parked and unlit.
  night:
    - low_light:
        exposure: [0.04, 0.3]
        shot_noise: [0, 0.0005]
        street_lamps: [10, 100]
        lamps: [0.1, 0.7]
        black_level: [-0.002, 0.004]
    - camera: {probability: 0.6, sensor_px: 8192, blur: [0, 2.5], shot_noise: 0, jpeg_quality: [50, 95]}

  # The published overlays are harsher than physics, and cover what it misses.
  veil:
    - one_of: [overexposure: {intensity: [0.1, 0.5]}, cloud_fog, sandstorm, radial_fog]
  blizzard:
    - one_of: [snow: {severity: [1, 3]}, snow, rain]
