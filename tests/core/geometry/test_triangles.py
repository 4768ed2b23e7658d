import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from vgb_core.compiled import thread_limit
from vgb_core.geometry.triangles import edge_triangles


def random_graph(seed, n=14, m=70):
    """With repeated pairs, loops and edges stored either way."""
    rng = np.random.default_rng(seed)
    i, j = rng.integers(n, size=(2, m), dtype=np.int32)
    return n, i, j, Rotation.random(m, rng=rng).as_quat()


def plain_triangles(i, j, q, e):
    R = Rotation.from_quat(q).as_matrix()

    def leaving(camera):
        forward = [(edge, j[edge], R[edge]) for edge in np.flatnonzero(i == camera)]
        return forward + [(edge, i[edge], R[edge].T) for edge in np.flatnonzero(j == camera)]

    return {
        (a, b): Rotation.from_matrix(R_ik.T @ R_jk @ R[e]).magnitude()
        for a, k, R_ik in leaving(i[e])
        for b, other, R_jk in leaving(j[e])
        if k == other and len({i[e], j[e], k}) == 3
    }


def found_on(triangles, e):
    count = triangles.count[e]
    return dict(zip(map(tuple, triangles.legs[e, :count]), triangles.closure[e, :count], strict=True))


@pytest.mark.parametrize("limit", [1, 3, 200])
@pytest.mark.parametrize("seed", range(3))
def test_matches_a_plain_search(seed, limit):
    n, i, j, q = random_graph(seed)
    triangles = edge_triangles(n, i, j, q, limit)
    assert triangles.count.sum() > 30
    for e, count in enumerate(triangles.count):
        expected, found = plain_triangles(i, j, q, e), found_on(triangles, e)
        assert count == len(found) == min(limit, len(expected))
        assert found == pytest.approx({legs: expected[legs] for legs in found}, abs=1e-6)
        assert (triangles.legs[e, count:] == -1).all() and np.isnan(triangles.closure[e, count:]).all()


@pytest.mark.parametrize("seed", range(5))
def test_the_choice_ignores_numbering_order_and_direction(seed):
    n, i, j, q = random_graph(seed, m=150)
    rng = np.random.default_rng(seed)
    number, order, flip = rng.permutation(n).astype(np.int32), rng.permutation(len(i)), rng.random(len(i)) < 0.5
    new_i, new_j = number[np.where(flip, j, i)], number[np.where(flip, i, j)]
    new_q = np.where(flip[:, None], q * [-1, -1, -1, 1], -2 * q)
    before, after = edge_triangles(n, i, j, q, 4), edge_triangles(n, new_i[order], new_j[order], new_q[order], 4)
    np.testing.assert_allclose(after.closure, before.closure[order], atol=1e-6)


def test_tiny_closures_are_exact():
    q = Rotation.from_rotvec([[0, 0, 1.0], [0, 0, 0.5], [0, 0, 1.5 + 1e-7]]).as_quat()
    triangles = edge_triangles(3, np.array([0, 1, 0], np.int32), np.array([1, 2, 2], np.int32), q)
    np.testing.assert_allclose(triangles.closure[:, 0], 1e-7, rtol=1e-6)


def test_no_edges():
    none = np.zeros(0, np.int32)
    assert edge_triangles(4, none, none, np.zeros((0, 4)), 5).legs.shape == (0, 5, 2)


def test_threads_share_a_long_strip():
    n = 60_000
    i = np.concatenate([np.arange(n - 1), np.arange(n - 2)], dtype=np.int32)
    j = np.concatenate([np.arange(1, n), np.arange(2, n)], dtype=np.int32)
    R = Rotation.random(n, rng=0)
    with thread_limit(3):
        triangles = edge_triangles(n, i, j, (R[j] * R[i].inv()).as_quat(), 3)
    np.testing.assert_array_equal(triangles.count, [1, *[2] * (n - 3), 1, *[1] * (n - 2)])
    assert np.nanmax(triangles.closure) < 1e-12
