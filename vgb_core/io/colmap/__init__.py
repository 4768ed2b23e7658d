"""COLMAP's files. A `database` gives edges, by `two_view` geometry and `focal` lengths from its `library`.

A `model` holds poses, and needs no extra.
"""
