"""One module for each file format, and the reading of a dataset folder."""
