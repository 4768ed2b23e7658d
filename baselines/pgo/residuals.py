"""The residuals of a relative pose, with their Jacobians.

Each function returns (m, rows, 10): a residual's derivatives by the baseline `C_j - C_i`, by the step of camera i's
rotation and by that of camera j's (`R <- R exp(x)`), and last the residual itself. The rotation has the last 3 rows.
"""

import numpy as np

from vgb_core.arrays import Array
from vgb_core.compiled import inline, kernel
from vgb_core.geometry.quaternions import Quat, conjugate, matrix_rows, multiply, quat_at, rotate, to_rotvec
from vgb_core.geometry.vectors import Vec, add, cross, dot, norm, scale, sub, vec_at

_ZERO = (0.0, 0.0, 0.0)
_AXES = ((1.0, 0.0, 0.0), (0.0, 1.0, 0.0), (0.0, 0.0, 1.0))


@kernel
def twist_residuals(i: Array, j: Array, q_ij: Array, t_ij: Array, q_wc: Array, centers: Array) -> Array:
    """The SE(3) logarithm of `T_ij T_i T_j^-1`: the error of GTSAM and, to first order, of g2o and `edge_info`."""
    rows, shift = np.empty((len(i), 6, 10)), np.empty((1, 3, 10))
    for e in range(len(i)):
        q_predicted = multiply(quat_at(q_ij, e), quat_at(q_wc, i[e]))
        baseline = sub(vec_at(centers, j[e]), vec_at(centers, i[e]))
        for k, axis in enumerate(matrix_rows(q_predicted)):
            _put_row(shift, 0, k, axis, cross(baseline, axis), _ZERO, dot(axis, baseline) + t_ij[e, k])
        r, c, c_slope = _put_rotation(rows, e, q_predicted, quat_at(q_wc, j[e]))
        t = shift[0, 0, 9], shift[0, 1, 9], shift[0, 2, 9]
        for column in range(10):  # of `t - r x t / 2 + c r x (r x t)`, by the product rule
            dt = shift[0, 0, column], shift[0, 1, column], shift[0, 2, column]
            dr = (rows[e, 3, column], rows[e, 4, column], rows[e, 5, column]) if column < 9 else _ZERO
            once = add(cross(r, dt), cross(dr, t))
            twice = add(cross(r, once), cross(add(dr, scale(r, c_slope * dot(r, dr) / c)), cross(r, t)))
            rows[e, 0, column], rows[e, 1, column], rows[e, 2, column] = add(sub(dt, scale(once, 0.5)), scale(twice, c))
    return rows


@kernel
def polar_residuals(i: Array, j: Array, q_ij: Array, t_ij: Array, q_wc: Array, centers: Array) -> Array:
    """The difference of the unit directions in frame j, the log ratio of the lengths, and the rotation."""
    rows = np.empty((len(i), 7, 10))
    for e in range(len(i)):
        q_j, measured = quat_at(q_wc, j[e]), norm(vec_at(t_ij, e)) + 1e-100
        baseline = sub(vec_at(centers, j[e]), vec_at(centers, i[e]))
        length = norm(baseline) + 1e-12 * measured
        direction = scale(baseline, 1.0 / length)
        for k, axis in enumerate(matrix_rows(q_j)):
            along = dot(axis, direction)
            sideways = scale(sub(axis, scale(direction, along)), 1.0 / length)
            _put_row(rows, e, k, sideways, _ZERO, cross(direction, axis), along + t_ij[e, k] / measured)
        _put_row(rows, e, 3, scale(direction, 1.0 / length), _ZERO, _ZERO, np.log(length / measured))
        _put_rotation(rows, e, multiply(quat_at(q_ij, e), quat_at(q_wc, i[e])), q_j)
    return rows


@inline
def _put_rotation(rows: Array, e: int, q_predicted: Quat, q_j: Quat) -> tuple[Vec, float, float]:
    """`r = log(R_ij R_i R_j^T)`, whose derivative by `x_i - x_j` is `(I + [r] / 2 + c [r]^2) R_j`.

    It returns r, c, and the derivative of c by the angle, over the angle.
    """
    error = to_rotvec(multiply(q_predicted, conjugate(q_j)))
    angle = max(norm(error), 1e-2)  # below that c is constant to six digits, and its formula would lose them all
    cotangent = 1.0 / np.tan(0.5 * angle)
    c = (1.0 - 0.5 * angle * cotangent) / angle**2
    for k, axis in enumerate(_AXES):
        turned = cross(error, axis)
        slope = rotate(conjugate(q_j), add(sub(axis, scale(turned, 0.5)), scale(cross(error, turned), c)))
        _put_row(rows, e, rows.shape[1] - 3 + k, _ZERO, slope, scale(slope, -1.0), error[k])
    return error, c, (0.25 * (1.0 + cotangent**2) - 0.5 * cotangent / angle - 2.0 * c) / angle**2


@inline
def _put_row(rows: Array, e: int, row: int, by_baseline: Vec, by_i: Vec, by_j: Vec, residual: float) -> None:
    for k in range(3):
        rows[e, row, k], rows[e, row, 3 + k], rows[e, row, 6 + k] = by_baseline[k], by_i[k], by_j[k]
    rows[e, row, 9] = residual
