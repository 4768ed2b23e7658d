# What the shipped GNN filter is trained on: `full` and `realistic` in small, with more repeated structure.
dataset:
  name: ViewGraphBench-filter
  version: "1.0.0"
  seed: 20270105

defaults:
  store_points: false

splits:
  train_plain:
    kind: wild
    count: 1200
    sampler: &plain
      n_nodes: {min: 20, max: 250}
      outlier_ratio: {min: 0, max: 0.55}
      pixel_noise: {min: 0.3, max: 6}
      noise_model_twoview_prob: 0.08
      symmetry_prob: 0
  # Few cameras round a monument are where solvers fold.
  train_symmetric:
    kind: wild
    count: 2600
    sampler: &symmetric
      n_nodes: {min: 25, max: 200}
      noise_model_twoview_prob: 0.06
      symmetry_prob: 1
      symmetry_confusability: {min: 0.1, max: 0.8}
  # Twin buildings fool only a long drive, which has few edges.
  train_streets:
    kind: wild
    count: 600
    sampler: &streets
      families: [manhattan]
      n_nodes: {min: 100, max: 500}
      noise_model_twoview_prob: 0.03
      symmetry_prob: 1
      symmetry_confusability: {min: 0.1, max: 0.8}
  train_large:
    kind: wild
    count: 150
    sampler: &large
      n_nodes: {min: 250, max: 1500}
      noise_model_twoview_prob: 0
      symmetry_prob: 0.6
  train_realistic:
    kind: wild
    count: 2400
    sampler: &real
      families:
        choices: [crowd, orbit, dome, walk, corridor, lawnmower, manhattan]
        p: [4, 2, 1, 2, 1, 1, 1]
      n_nodes: {min: 10, max: 250}
      retrieval_k: {choices: [10, 20, 40, 80]}
      pixel_noise: {min: 0.5, max: 10}
      noise_model_twoview_prob: 0.08
      heavy_tail_prob: 0.8
      outlier_ratio: {min: 0, max: 0.08}
      outlier_ratio_symmetric: {min: 0, max: 0.04}
      symmetry_prob: 0.25
      focal_error: {min: 0.002, max: 0.15, log: true}
      near_miss_ratio: {min: 0.01, max: 0.35, log: true}
      partly_wrong_ratio: {min: 0, max: 0.12}
      wrong_pair_ratio: {min: 0.01, max: 0.7, log: true}
      sigma_bias: {min: 0.1, max: 2, log: true}
      sigma_spread: {min: 0, max: 1}
      # Real front ends differ in how well they match.
      p_match_max: {choices: [0.7, 0.5, 0.3], p: [4, 1, 1]}
      theta0_deg: {choices: [40, 25, 60], p: [4, 1, 1]}
    params: &flawed {min_matches: 15}

  val_plain: {kind: wild, count: 60, sampler: *plain}
  val_symmetric: {kind: wild, count: 130, sampler: *symmetric}
  val_streets: {kind: wild, count: 30, sampler: *streets}
  val_large: {kind: wild, count: 10, sampler: *large}
  val_realistic: {kind: wild, count: 100, sampler: *real, params: *flawed}
