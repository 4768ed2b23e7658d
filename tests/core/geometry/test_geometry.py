import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components, minimum_spanning_tree
from scipy.spatial.transform import Rotation

from vgb_core.geometry import quaternions, se3, so3, vectors
from vgb_core.geometry.connectivity import components, spanning_forest

seeds = st.integers(0, 2**32 - 1)
angles = st.sampled_from([0.0, 1e-7, 1e-3, 1.0, 3.0, np.pi - 1e-7])


def turns(seed, angle, count=8):
    axes = np.random.default_rng(seed).normal(size=(count, 3))
    return angle * axes / np.linalg.norm(axes, axis=1, keepdims=True)


@given(seeds, angles)
def test_exponential_and_logarithm_agree_with_scipy(seed, angle):
    rotvecs = turns(seed, angle)
    q = np.stack(quaternions.from_rotvec(rotvecs.T), axis=1)
    np.testing.assert_allclose(q, Rotation.from_rotvec(rotvecs).as_quat(), atol=1e-15)
    for sign in (1, -1):
        np.testing.assert_allclose(np.stack(quaternions.to_rotvec(sign * q.T), axis=1), rotvecs, rtol=1e-12)


@given(seeds, angles)
def test_matrices_round_trip(seed, angle):
    rotations = Rotation.from_rotvec(turns(seed, angle))
    np.testing.assert_allclose(so3.quat_to_matrix(-3 * rotations.as_quat()), rotations.as_matrix(), atol=1e-14)
    np.testing.assert_allclose(so3.matrix_to_quat(rotations.as_matrix()), rotations.as_quat(canonical=True), atol=1e-14)


@given(seeds, angles)
def test_errors_are_exact_down_to_tiny_angles(seed, angle):
    base = Rotation.random(8, rng=seed)
    moved = Rotation.from_rotvec(turns(seed, angle)) * base
    np.testing.assert_allclose(so3.rotation_error_deg(moved.as_quat(), base.as_quat()), np.degrees(angle), atol=1e-12)
    x, y = base.apply([1, 0, 0]), base.apply([np.cos(angle), np.sin(angle), 0])
    np.testing.assert_allclose(vectors.angle_between(x.T, y.T), angle, atol=1e-14)


@given(seeds)
def test_a_relative_pose_maps_camera_i_to_camera_j(seed):
    rng = np.random.default_rng(seed)
    (R_i, R_j), (C_i, C_j, X) = Rotation.random(2, rng=rng), rng.normal(size=(3, 3))
    q, t = se3.relative_pose(R_i.as_quat(), C_i, R_j.as_quat(), C_j)
    np.testing.assert_allclose(np.add(quaternions.rotate(q, R_i.apply(X - C_i)), t), R_j.apply(X - C_j), atol=1e-13)
    q_loop, t_loop = se3.compose(*se3.invert(q, t), q, t)
    np.testing.assert_allclose([*q_loop, *t_loop], [0, 0, 0, 1, 0, 0, 0], atol=1e-13)


@pytest.mark.parametrize("n", [(0.0, 0.0, 1.0), (0.0, 0.0, -1.0), (1.0, 0.0, 0.0), (0.6, -0.48, -0.64)])
def test_a_tangent_basis_is_right_handed(n):
    frame = np.array([*vectors.tangent_basis(n), n])
    np.testing.assert_allclose(frame @ frame.T, np.eye(3), atol=1e-15)
    assert np.linalg.det(frame) > 0


def sparse_graph(seed, n=40, m=45):
    rng = np.random.default_rng(seed)
    pairs = rng.permuted(rng.choice(np.transpose(np.triu_indices(n, 1)), m, replace=False), axis=1)
    return n, *np.ascontiguousarray(pairs.T, np.int32), rng.uniform(1, 2, m)


@given(seeds)
def test_components_agree_with_scipy_and_fall_in_size(seed):
    n, i, j, weight = sparse_graph(seed)
    ours, (_, theirs) = components(n, i, j), connected_components(coo_array((weight, (i, j)), (n, n)), directed=False)
    assert np.array_equal(ours[:, None] == ours, theirs[:, None] == theirs)
    assert (np.diff(np.bincount(ours)) <= 0).all()


@given(seeds)
def test_chaining_the_heaviest_forest_recovers_exact_poses(seed):
    n, i, j, weight = sparse_graph(seed)
    forest = spanning_forest(n, i, j, weight)
    heaviest = -minimum_spanning_tree(coo_array((-weight, (i, j)), (n, n))).sum()
    assert weight[forest.parent_edge[forest.parent_edge >= 0]].sum() == pytest.approx(heaviest)

    def relative(q, centers):
        pose = se3.relative_pose(q[i].T, centers[i].T, q[j].T, centers[j].T)
        return [np.stack(part, axis=1) for part in pose]

    q_ij, t_ij = relative(Rotation.random(n, rng=seed).as_quat(), np.random.default_rng(seed).normal(size=(n, 3)))
    q_wc, t_wc = se3.chain_poses(forest, i, j, q_ij, t_ij)
    chained = relative(q_wc, se3.invert_poses(q_wc, t_wc)[1])
    np.testing.assert_allclose(np.hstack(chained), np.hstack([q_ij, t_ij]), atol=1e-11)
