"""Positions from feature tracks. A solver takes a connected `Subgraph` and its rotations."""
