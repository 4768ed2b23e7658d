"""Rotations, rigid motions and the structure of a graph. Quaternions are (x, y, z, w)."""
