"""The front end of global Structure-from-Motion, without images. `graph.generate_graph` runs the stages in order.

- Before: `params` with their `options`, and what they `cost`.
- Stages: `scenes` (a `layout` of `surfaces`), `cameras`, `visibility` (kept as `sight`), `retrieval`, `matching` (with
  `lookalikes`), `noise` (or `correspondences` for the `twoview` estimator), `outliers`, `flaws`.
- After: `records` and `tracks` make the arrays.
- For the kernels: `keyed` randomness, a tree of `boxes`, `selection`, and `machine` instructions.
"""
