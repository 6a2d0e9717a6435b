description: ''
seed: 0
effect_files: []
conditions:
  clear: []
  night:
  - depth_fog:
      probability: 1.0
      visibility_m:
      - 50.0
      - 400.0
      airlight:
      - 0.35
      - 0.75
      unevenness: 0.3
      setback_m: 0.0
      overcast: 0.0
      lamps: 0.0
      warmth:
      - -0.08
      - 0.04
  - low_light:
      probability: 1.0
      exposure:
      - 0.02
      - 0.15
      shot_noise:
      - 0.0001
      - 0.001
      unevenness:
      - 0.4
      - 1.0
      dark_sky: 1.0
      warmth:
      - 0.0
      - 0.4
      street_lamps:
      - 10
      - 60
      lamps:
      - 0.3
      - 0.9
      bloom:
      - 0.05
      - 0.5
      black_level: 0.0
split:
  train: 0.43
  val: 0.14
  test: 0.43
default_split:
  train: 0.7
  val: 0.1
  test: 0.2
group_by: null
split_conditions:
  train: null
  val: null
  test: null
max_test_images: null
classes: null
ignore: {}
ignore_where:
  difficult:
  - true
filter:
  with_class: []
  where: {}
  max_images: null
frame_step: 1
sources: {}
depth:
  horizon: 0.45
  camera_height_m: 1.5
  fov_deg: 60.0
  backdrop_m: 80.0
  labels: true
  maps: null
  units_per_metre: null
  maps_upright: null
  model: null
  model_is_metric: null
min_contrast: 0.05
output:
  format: jpg
  quality: 95
  max_size: 96
  voc: false
schedule:
  share: 0.35
  start: 0.5
models: {}
training:
  preset: null
  weights: null
  weather: null
  weather_share: null
  weather_start: null
  settings: {}
evaluation:
  class_map: {}
  classes: []
format_version: 1
built_with:
  weathersyn: '0.2.0'
  numpy: '2.2.6'
  numba: '0.68.1'
  opencv: '4.12.0'
  effect depth_fog: '1'
  effect low_light: '1'
  images: '14'
