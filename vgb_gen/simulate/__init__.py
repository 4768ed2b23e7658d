"""The front end of global Structure-from-Motion, without images. `graph.generate_graph` runs the stages in order."""
