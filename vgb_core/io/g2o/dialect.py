"""What the information matrix of an edge weighs, on which programs differ."""

from typing import Literal

import numpy as np

from vgb_core.arrays import Array
from vgb_core.errors import InputError, unknown_name

Dialect = Literal["gtsam", "g2o"]

PLANAR_BLOCK = np.s_[:, [[0], [1], [5]], [0, 1, 5]]  # what a planar file holds of ours: x, y and the turn about z

# GTSAM and SE-Sync weigh the angle of a rotation error. g2o itself weighs half of it.
_ANGLE_FACTOR = {"gtsam": 1.0, "g2o": 2.0}


def information_factors(dialect: Dialect) -> Array:
    """(6, 6) from our information matrices to the dialect's."""
    if dialect not in _ANGLE_FACTOR:
        raise InputError(unknown_name("g2o dialect", dialect, _ANGLE_FACTOR))
    factor = np.repeat([1.0, _ANGLE_FACTOR[dialect]], 3)
    return np.outer(factor, factor)
