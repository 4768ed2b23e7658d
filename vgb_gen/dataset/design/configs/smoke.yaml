# Small graphs in every kind of split, made in seconds. A good start for a configuration of your own.
dataset:
  name: ViewGraphBench-smoke
  version: "1.0.0"
  seed: 20260909

splits:
  # In a wild split every graph draws its own family, size, noise, outliers and repeated structure.
  train:
    kind: wild
    count: 120
    sampler:
      n_nodes: {min: 30, max: 150}
  val:
    kind: wild
    count: 40
    sampler:
      n_nodes: {min: 30, max: 150}
  test_wild:
    kind: wild
    count: 16
    sampler:
      n_nodes: {min: 30, max: 150}

  # A sweep varies one thing. Its levels share their seeds, so they differ by that thing alone.
  bench_noise:
    kind: sweep
    factor: pixel_noise
    values: [0.5, 2.0, 8.0]
    families: [orbit, walk]
    seeds: 1
    params: {n_nodes: 100}
  bench_outliers:
    kind: sweep
    factor: outlier_ratio
    values: [0.0, 0.2, 0.4]
    families: [dome, manhattan]
    seeds: 1
    params: {n_nodes: 100}
  bench_symmetry:
    kind: sweep
    factor: symmetry_confusability
    values: [0.35]
    cases: symmetric
    seeds: 1
    params: {n_nodes: 100, outlier_ratio: 0.0}

  # A grid repeats each family or case `seeds` times.
  bench_topology:
    kind: grid
    families: all
    seeds: 1
    params: {n_nodes: 100}
  bench_twoview:
    kind: grid
    families: [orbit, corridor, crowd]
    seeds: 1
    params: {n_nodes: 60, noise_model: twoview}
