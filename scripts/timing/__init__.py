"""The sections of `speed.py`. Each module says what it measures, and its `run()` prints Markdown tables."""
