# Graphs with the flaws of real front ends: near misses, wrong pairs, wrong focal lengths and wrong sigmas.
dataset:
  name: ViewGraphBench-realistic
  version: "1.0.0"
  seed: 20270104

# The sweeps stand at these values. The wild splits draw their own.
defaults:
  min_matches: 15
  pixel_noise: 2.0
  heavy_tail_df: 3.0
  outlier_ratio: 0.02
  focal_error: 0.03
  near_miss_ratio: 0.12
  partly_wrong_ratio: 0.04
  wrong_pair_ratio: 0.08
  sigma_bias: 0.5
  sigma_spread: 0.5
  store_points: false

splits:
  train:
    kind: wild
    count: 20000
    sampler: &real
      # Half of the graphs are unordered photographs, or walk round something.
      families:
        choices: [crowd, orbit, dome, walk, corridor, lawnmower, manhattan]
        p: [4, 2, 1, 2, 1, 1, 1]
      n_nodes: {min: 12, max: 400}
      retrieval_k: {choices: [10, 20, 40, 80]}
      pixel_noise: {min: 0.5, max: 10}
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
  val: {kind: wild, count: 1000, sampler: *real}
  test_realistic: {kind: wild, count: 1000, sampler: *real}

  # Each of these varies one flaw. Its levels share their seeds.
  bench_near_miss:
    kind: sweep
    factor: near_miss_ratio
    values: [0.0, 0.1, 0.2, 0.3, 0.45, 0.6]
    seeds: 3
  bench_partly_wrong:
    kind: sweep
    factor: partly_wrong_ratio
    values: [0.0, 0.1, 0.2, 0.4]
    seeds: 3
  bench_wrong_pairs:
    kind: sweep
    factor: wrong_pair_ratio
    values: [0.0, 0.1, 0.25, 0.5, 1.0]
    seeds: 3
  bench_focal:
    kind: sweep
    factor: focal_error
    values: [0.0, 0.01, 0.03, 0.1, 0.2]
    seeds: 3
  bench_sigmas:
    kind: sweep
    factor: sigma_spread
    values: [0.0, 0.5, 1.0, 2.0]
    seeds: 3
