# 400 scenes x 48 views x 15 conditions. These are the defaults, so a file of your own needs only what differs.
dataset:
  name: PnPCorrespondences
  version: "1.0.0"
  seed: 20260902

splits: {train: 0.8, val: 0.1, test: 0.1}  # shares of the scenes of each type

scenes:
  counts: {planar_single: 80, planar_multi: 80, volumetric: 80, mixed: 80, depth_stratified: 80}
  n_points: [500, 2000]
  size: [4, 20]  # metres
  per_file: 8

cameras:
  per_scene: 6
  poses: 8  # of each camera
  models: {pinhole: 0.30, brown_conrady: 0.45, kannala_brandt: 0.25}
  hfov_deg: {narrow: [5, 20], normal: [40, 75], wide: [80, 120], fisheye: [130, 175]}
  resolutions: [[640, 480], [1280, 720], [1920, 1080], [2048, 1536], [3840, 2160]]
  skew_probability: 0.1
  max_skew: 2  # pixels

conditions:
  - {noise_sigma: 0}
  - {noise_sigma: 0.1}
  - {noise_sigma: 0.5}
  - {noise_sigma: 1}
  - {noise_sigma: 2}
  - {noise_sigma: 0, quantize: true}
  - {noise_sigma: 0.5, quantize: true}
  - {noise_sigma: 0.5, outlier_ratio: 0.05}
  - {noise_sigma: 0.5, outlier_ratio: 0.2}
  - {noise_sigma: 0.5, outlier_ratio: 0.5}
  - {noise_sigma: 0.5, outlier_ratio: 0.8}
  - {noise_sigma: 0.5, outlier_ratio: 0.95}
  - {noise_sigma: 0.5, outlier_ratio: 0.2, outlier_type: swap}
  - {noise_sigma: 0.5, outlier_ratio: 0.5, outlier_type: swap}
  - {noise_sigma: 1, quantize: true, outlier_ratio: 0.5, outlier_type: mixed}
