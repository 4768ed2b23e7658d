"""The benchmark: choose graphs and methods, run each method on each graph in a worker, and rank the results."""
