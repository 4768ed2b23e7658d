"""Pictures of graphs. A `scene`, by truth or `placement`, has its `drawing` in `galleries`, `sheets`, `comparison`."""
