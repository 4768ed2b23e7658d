"""Pose-graph optimisation. A solver takes a connected `Subgraph` and returns an `Estimate`."""
