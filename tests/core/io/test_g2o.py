import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vgb_core import InputError, read_graph, write_graph
from vgb_core.io import text as text_files

PLANAR = "VERTEX_SE2 0 1 2 0.5\nVERTEX_SE2 1 0 0 0\nEDGE_SE2 0 1 2 0.25 -3 10 1 2 20 3 30\nFIX 0\n"
EDGE = "EDGE_SE3:QUAT 0 1 0.24 0 0 0 0 0 1"
INFORMATION = " 1 0 0 0 0 0 1 0 0 0 0 1 0 0 0 1 0 0 1 0 1"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("g2o") / "graph.g2o"

    def read_text(text, **options):
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_graph(path, **options)

    return read_text


def test_edges_and_vertices_have_our_conventions(world, g2o_text, read):
    graph = read(g2o_text())
    i, j = np.transpose(world.pairs)
    assert graph.edges.tolist() == list(map(list, world.pairs)) and graph.ids.tolist() == world.ids.tolist()
    np.testing.assert_allclose(graph.R_meas, (world.turns[j].inv() * world.turns[i]).as_matrix(), atol=1e-12)
    t_ij = world.turns[j].inv().apply(world.centers[i] - world.centers[j])
    np.testing.assert_allclose(graph["edge_t_meas"], t_ij, atol=1e-12)
    np.testing.assert_allclose(graph["node_q_est"], world.turns.inv().as_quat(canonical=True), atol=1e-12)
    np.testing.assert_array_equal(graph["node_center_est"], world.centers)


def test_huge_ids_and_repeated_pairs_survive_npz_and_g2o(world, g2o_text, read, tmp_path):
    ids = 8430738502437568512 + np.arange(12)
    graph = read(g2o_text([(0, 1), (1, 0), (0, 1), (5, 5)], ids=ids))
    write_graph(graph, tmp_path / "a.npz")
    write_graph(read_graph(tmp_path / "a.npz"), tmp_path / "b.g2o")
    again = read_graph(tmp_path / "b.g2o")
    assert again.ids.tolist() == ids.tolist() and again.edges.tolist() == [[0, 1], [1, 0], [0, 1], [5, 5]]
    for name in set(graph) - {"edge_tdir_meas"}:
        np.testing.assert_allclose(again[name], graph[name], atol=1e-11, rtol=0)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.replace(" ", "\t"),
        lambda text: "\ufeff" + text.replace("EDGE", "\ufeffEDGE", 1),
        lambda text: "# made by hand\n" + text.replace("\n", " # 0,24 \xe9\n\n  "),
        lambda text: ("# caf\xe9\n" + text).encode("cp1252"),
        lambda text: text.replace(" ", "   ").lower().rstrip(),
        lambda text: text.replace(" 10000.0", " +1E+4"),
        lambda text: "PARAMS_SE3OFFSET 0 0 0 0 0 0 0 1\nEDGE_SE3_TRACKXYZ 2 99 0 1 2 3 1 0 0 1 0 1\nThe end\n" + text,
    ],
)
def test_files_as_people_save_them_read_the_same(g2o_text, read, save):
    plain, saved = read(g2o_text()), read(save(g2o_text()))
    assert saved.keys() == plain.keys() and all(np.array_equal(saved[name], plain[name]) for name in plain)


def test_blocks_change_neither_the_graph_nor_a_line_number(g2o_text, read, monkeypatch):
    text, whole = g2o_text().replace("\n", "\r\n"), read(g2o_text())
    monkeypatch.setattr(text_files, "_BLOCK_BYTES", 501)
    assert all(np.array_equal(read(text)[name], whole[name]) for name in whole)
    with pytest.raises(InputError, match="line 79: EDGE_SE3:QUAT has no information"):
        read(text + EDGE)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (EDGE + INFORMATION[:-8], "line 3: EDGE_SE3:QUAT takes 9 or 30 numbers, but has 26: the line is cut short"),
        (EDGE, "line 3: .* no information matrix, though others do"),
        ("EDGE_SE3:Q", "line 3: .* cut short"),
        ((EDGE + INFORMATION) * 2, "line 3: .* two have run together"),
        (INFORMATION, "line 3: .* broken in two"),
        (EDGE.replace(".", ",") + INFORMATION, "line 3: '0,24' is not a number; write decimals with a point"),
        ((EDGE + INFORMATION).replace(" ", ","), "line 3: .* must have spaces"),
        (EDGE.replace("0.24", "nan") + INFORMATION, "line 3: 'nan' is not a finite number"),
        (EDGE.replace(" 0 1 ", " 0 1.5 ") + INFORMATION, "line 3: the id '1.5' is not a whole number"),
        (EDGE.replace(" 0 1 ", f" 0 {2**63} ") + INFORMATION, "line 3: the id .* below 2\\^63"),
        (EDGE[:-1] + "0" + INFORMATION, "line 3: the quaternion is zero"),
        (EDGE[1:] + INFORMATION, "line 3: 'DGE_SE3:QUAT' is not a record"),
        ("// " + EDGE + INFORMATION, "line 3: '//' is not a record"),
        ("EDGE_SIM3:EXPMAP 0 1 0 0 0 0 0 0 0", "line 3: 'EDGE_SIM3:EXPMAP' is not a record that can be read"),
        ("EDGE3 0 1 0 0 0 0 0 0", "line 3: 'EDGE3' is a record of TORO"),
        ("VERTEX_SE2 7 0 0 0", "line 3: planar .* and spatial"),
    ],
)
def test_a_bad_line_is_named_with_its_cause(read, line, cause):
    with pytest.raises(InputError, match=f"graph.g2o: {cause}"):
        read(f"{EDGE}{INFORMATION}\n\n{line}\n{EDGE}{INFORMATION}\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("VERTEX_SE2 0 0 0 0\n", "no edges between poses .* only 1 VERTEX_SE2"),
        ("VERTEX_XYZ 1 0 0 0\nEDGE_PROJECT_P2MC 1 0 391 128\n", "not a pose graph but a bundle-adjustment problem"),
        (EDGE.encode("utf-16"), "UTF-16"),
        (b"\x1f\x8b\x08\0", "it is compressed"),
    ],
)
def test_a_file_without_a_graph_is_refused(read, text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_EDGES"])
def test_the_limits_are_enforced(g2o_text, read, monkeypatch, limit):
    monkeypatch.setattr(text_files, limit, 10)
    with pytest.raises(InputError, match="limit"):
        read(g2o_text())


def test_a_planar_file_lies_in_z_0_and_is_written_as_it_was(read, tmp_path):
    graph = read(PLANAR)
    np.testing.assert_allclose(graph.R_meas[0].T @ [1, 0, 0], [np.cos(-3), np.sin(-3), 0])
    np.testing.assert_allclose(-graph.R_meas[0].T @ graph["edge_t_meas"][0], [2, 0.25, 0])
    assert graph["edge_info"][0][np.ix_([0, 1, 5], [0, 1, 5])].tolist() == [[10, 1, 2], [1, 20, 3], [2, 3, 30]]
    write_graph(graph, tmp_path / "again.g2o")
    assert (tmp_path / "again.g2o").read_text() == PLANAR


def test_the_g2o_dialect_weighs_half_the_angle(read, tmp_path):
    graph = read(EDGE + INFORMATION, dialect="g2o")
    assert np.diag(graph["edge_info"][0]).tolist() == [1, 1, 1, 0.25, 0.25, 0.25]
    write_graph(graph, tmp_path / "again.g2o", dialect="g2o")
    assert (tmp_path / "again.g2o").read_text().endswith(EDGE + INFORMATION + "\n")


def test_gtsam_and_we_read_each_other_with_21_distinct_entries(tmp_path):
    gtsam = pytest.importorskip("gtsam")
    root = np.random.default_rng(0).normal(size=(6, 6))
    information = root @ root.T + np.eye(6)  # in GTSAM's order: rotation first
    pose, values, factors = gtsam.Pose3.Expmap([0.1, 0.2, 0.3, 4, 5, 6]), gtsam.Values(), gtsam.NonlinearFactorGraph()
    values.insert(3, gtsam.Pose3())
    values.insert(7, pose)
    factors.add(gtsam.BetweenFactorPose3(3, 7, pose, gtsam.noiseModel.Gaussian.Information(information)))
    gtsam.writeG2o(factors, values, str(tmp_path / "theirs.g2o"))
    graph = read_graph(tmp_path / "theirs.g2o")
    np.testing.assert_allclose(graph["edge_info"][0], np.roll(information, 3, (0, 1)), rtol=1e-5)
    np.testing.assert_allclose(graph["edge_t_meas"][0], pose.inverse().translation(), atol=1e-4)
    write_graph(graph, tmp_path / "ours.g2o")
    factors, values = gtsam.readG2o(str(tmp_path / "ours.g2o"), True)
    np.testing.assert_allclose(factors.at(0).noiseModel().information(), information, rtol=1e-5)
    assert factors.at(0).measured().equals(pose, 1e-4) and values.atPose3(7).equals(pose, 1e-4)


@given(st.data(), st.booleans())
def test_a_damaged_file_is_refused_or_gives_every_edge_left_in_it(g2o_text, damage, read, data, planar):
    content = damage(data, (PLANAR * 3 if planar else g2o_text([(0, 1), (1, 2), (2, 3)] * 3)).encode())
    try:
        graph = read(content)
    except InputError as error:
        assert "graph.g2o: " in str(error)
    else:
        assert graph.n_edges == sum(b"EDGE_SE" in line.partition(b"#")[0] for line in content.splitlines())
        assert all(np.isfinite(graph[name]).all() for name in graph if name.startswith("edge_"))
