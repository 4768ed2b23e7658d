# Every scene type, lens and condition, made in seconds. What is not given here is as in `full`.
dataset:
  name: PnPCorrespondences-smoke

scenes:
  counts: {planar_single: 10, planar_multi: 10, volumetric: 10, mixed: 10, depth_stratified: 10}
  n_points: [300, 600]

cameras:
  per_scene: 3
  poses: 2
