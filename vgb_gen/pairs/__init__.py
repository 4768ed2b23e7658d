"""Truth from scenes in the layout of ETH3D: landmarks for a pair of photographs, and a labelled view graph."""
