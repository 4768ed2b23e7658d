"""Translation averaging. A solver takes a connected `Subgraph` and its rotations, and returns an `Estimate`."""
