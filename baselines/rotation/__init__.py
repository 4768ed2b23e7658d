"""Rotation averaging. A solver takes a connected `Subgraph` and returns an `Estimate`."""
