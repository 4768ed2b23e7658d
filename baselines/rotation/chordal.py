"""Rotations from one linear system."""

import numpy as np

from baselines.rotation.fit import rotation_fit, rotation_residuals
from baselines.rotation.l1_irls import CAUCHY_WIDTH, MAX_STEPS
from baselines.rotation.spanning_tree import spanning_tree
from baselines.solving.blocks import BlockMatrix
from baselines.solving.kernels import cauchy
from baselines.solving.linear import LinearSolver, pinned
from baselines.solving.minimize import minimize
from baselines.solving.subgraph import Estimate, Subgraph
from vgb_core.geometry.connectivity import degrees
from vgb_core.geometry.quaternions import conjugate, from_rotvec
from vgb_core.geometry.so3 import matrix_to_quat, quat_to_matrix


def chordal_l2(graph: Subgraph) -> Estimate:
    """The least sum of `|R_j - R_ij R_i|^2` over all 3 x 3 matrices with camera 0 fixed, then the nearest rotations.

    Martinec and Pajdla 2007. It assumes that no edge is wrong.
    """
    # The unknowns are X = R_tree^T R. That changes no solution, and neighbours' X are alike, as coarsening expects.
    q_tree = spanning_tree(graph).q_wc
    loops, _ = rotation_residuals(graph.i, graph.j, graph.q_ij, q_tree)
    coupling = quat_to_matrix(np.stack(conjugate(from_rotvec(loops.T)), axis=-1))
    matrix = BlockMatrix(graph, degrees(graph.n, graph.i, graph.j)[:, None, None] * np.eye(3), coupling)
    first = np.zeros((graph.n, 3, 3))
    first[0] = np.eye(3)
    rhs = -(matrix @ first)
    rhs[0] = matrix.diagonal[0]
    u, _, vt = np.linalg.svd(LinearSolver(pinned(matrix)).solve(rhs, tolerance=1e-9))
    u[:, :, 2] *= np.linalg.det(u @ vt)[:, None]
    return Estimate(matrix_to_quat(quat_to_matrix(q_tree) @ u @ vt))


def chordal_irls(graph: Subgraph) -> Estimate:
    """`chordal_l2`, then reweighted steps in the tangent space under a Cauchy kernel of 5 degrees."""
    fit, _ = minimize(rotation_fit(graph, chordal_l2(graph).q_wc), cauchy(CAUCHY_WIDTH), MAX_STEPS)
    return Estimate(fit.state)
