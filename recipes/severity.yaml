# yaml-language-server: $schema=recipe.schema.json
description: Five graded levels of fog, dust, rain, snow, night and glare, on the test split alone.

seed: 0

# Train and val stay clear. To test on the whole source: --set 'split={test: 1}'
split_conditions:
  train: [clear]
  val: [clear]

# From one level to the next, only the first parameter changes: the sun, the lamps and the drops stay where they are.
graded: true
conditions:
  clear: []

  fog_1: [depth_fog: {visibility_m: 600, airlight: 0.6, tone_curve: 0.8, warmth: 0}]
  fog_2: [depth_fog: {visibility_m: 300, airlight: 0.6, tone_curve: 0.8, warmth: 0}]
  fog_3: [depth_fog: {visibility_m: 150, airlight: 0.6, tone_curve: 0.8, warmth: 0}]
  fog_4: [depth_fog: {visibility_m: 80, airlight: 0.6, tone_curve: 0.8, warmth: 0}]
  fog_5: [depth_fog: {visibility_m: 40, airlight: 0.6, tone_curve: 0.8, warmth: 0}]

  dust_1: [dust: {visibility_m: 600, airlight: 0.6, tone_curve: 0.8, saturation: 0.9, redness: 0}]
  dust_2: [dust: {visibility_m: 300, airlight: 0.6, tone_curve: 0.8, saturation: 0.9, redness: 0}]
  dust_3: [dust: {visibility_m: 150, airlight: 0.6, tone_curve: 0.8, saturation: 0.9, redness: 0}]
  dust_4: [dust: {visibility_m: 80, airlight: 0.6, tone_curve: 0.8, saturation: 0.9, redness: 0}]
  dust_5: [dust: {visibility_m: 40, airlight: 0.6, tone_curve: 0.8, saturation: 0.9, redness: 0}]

  rain_1: [rainfall: {rate_mm_h: 5, shutter_ms: 5, overcast: 0.8, wetness: 0.8, airlight: 0.5}]
  rain_2: [rainfall: {rate_mm_h: 15, shutter_ms: 5, overcast: 0.8, wetness: 0.8, airlight: 0.5}]
  rain_3: [rainfall: {rate_mm_h: 40, shutter_ms: 5, overcast: 0.8, wetness: 0.8, airlight: 0.5}]
  rain_4: [rainfall: {rate_mm_h: 100, shutter_ms: 5, overcast: 0.8, wetness: 0.8, airlight: 0.5}]
  rain_5: [rainfall: {rate_mm_h: 200, shutter_ms: 5, overcast: 0.8, wetness: 0.8, airlight: 0.5}]

  snow_1: [snowfall: {rate_mm_h: 0.5, shutter_ms: 3, overcast: 0.7, cover: 0.7, airlight: 0.7}]
  snow_2: [snowfall: {rate_mm_h: 1.5, shutter_ms: 3, overcast: 0.7, cover: 0.7, airlight: 0.7}]
  snow_3: [snowfall: {rate_mm_h: 4, shutter_ms: 3, overcast: 0.7, cover: 0.7, airlight: 0.7}]
  snow_4: [snowfall: {rate_mm_h: 9, shutter_ms: 3, overcast: 0.7, cover: 0.7, airlight: 0.7}]
  snow_5: [snowfall: {rate_mm_h: 20, shutter_ms: 3, overcast: 0.7, cover: 0.7, airlight: 0.7}]

  night_1:
    - low_light: &night
        {exposure: 0.4, shot_noise: 0.0005, unevenness: 1, warmth: 0.2, street_lamps: 30, bloom: 0.4}
  night_2: [low_light: {<<: *night, exposure: 0.15}]
  night_3: [low_light: {<<: *night, exposure: 0.06}]
  night_4: [low_light: {<<: *night, exposure: 0.02}]
  night_5: [low_light: {<<: *night, exposure: 0.006}]

  glare_1: [sun_glare: {strength: 0.3, backlight: 0.4, warmth: 0.2}]
  glare_2: [sun_glare: {strength: 0.7, backlight: 0.4, warmth: 0.2}]
  glare_3: [sun_glare: {strength: 1.5, backlight: 0.4, warmth: 0.2}]
  glare_4: [sun_glare: {strength: 3, backlight: 0.4, warmth: 0.2}]
  glare_5: [sun_glare: {strength: 6, backlight: 0.4, warmth: 0.2}]
