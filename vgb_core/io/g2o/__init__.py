"""g2o pose graphs: a file's `records` and its `dialect`, and how to `read` and `write` a graph with them."""
