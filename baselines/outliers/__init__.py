"""Outlier detection. A detector takes a connected `Subgraph` and returns `EdgeScores`."""
