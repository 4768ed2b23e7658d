"""The direct linear transformation (Hartley and Zisserman 2004, section 7.1). It needs six points off a plane."""

import numpy as np

from baselines.pnp.problem import Problem
from vgb_core import Resection
from vgb_core.arrays import Array


def dlt(problem: Problem) -> Resection:
    """The camera matrix of the rays, with its left block replaced by the nearest rotation."""
    problem.require_depth("dlt")
    P = camera_matrix(problem.ideal / problem.focal, problem.points)
    U, scales, Vt = np.linalg.svd(P[:, :3])
    return Resection(U @ Vt, P[:, 3] / scales.mean())


def camera_matrix(pixels: Array, points: Array) -> Array:
    """The (3, 4) matrix of least algebraic error, with a positive determinant on its left."""
    (image, to_image), (world, to_world) = _normalized(pixels), _normalized(points)
    zeros = np.zeros_like(world)
    equations = np.block([[world, zeros, -image[:, :1] * world], [zeros, world, -image[:, 1:2] * world]])
    P = np.linalg.solve(to_image, np.linalg.eigh(equations.T @ equations)[1][:, 0].reshape(3, 4) @ to_world)
    return P * np.sign(np.linalg.det(P[:, :3]))


def _normalized(points: Array) -> tuple[Array, Array]:
    """Homogeneous, around the origin and of unit spread, with the matrix that does this."""
    middle = points.mean(axis=0)
    scale = 1 / ((points - middle).std() or 1.0)
    transform = np.diag([*[scale] * len(middle), 1.0])
    transform[:-1, -1] = -scale * middle
    return np.column_stack([points, np.ones(len(points))]) @ transform.T, transform
