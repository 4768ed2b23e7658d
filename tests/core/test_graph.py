import gc
import weakref

import numpy as np
import pytest

from vgb_core import InputError, Measurements, MissingArrayError, ViewGraph
from vgb_core.arrays import ARRAYS, ESTIMATES, Role, markdown_table
from vgb_gen import generate_graph

BARE = {"edge_i": [0, 3], "edge_j": [1, 1], "edge_q_meas": [[0, 0, 0, 1], [0, 0, 1, 0]]}


def test_three_arrays_make_a_graph():
    graph = ViewGraph(BARE)
    assert (graph.n_nodes, graph.n_edges, graph.edges.tolist()) == (4, 2, [[0, 1], [3, 1]])
    np.testing.assert_allclose(graph.R_meas[1], np.diag([-1, -1, 1]))
    assert np.isnan(graph.outlier_labels()).all()
    with pytest.raises(MissingArrayError, match="edge_tdir_meas"):
        _ = graph.measurements().tdir_meas


def test_measurements_count_cameras_that_only_the_truth_mentions():
    assert ViewGraph(BARE | {"node_center": np.zeros((7, 3))}).measurements().n_nodes == 7


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"edge_j": [1]}, "edge_j has 1 rows, but edge_i has 2"),
        ({"edge_q_meas": np.zeros((2, 3))}, r"edge_q_meas has shape \(2, 3\), but must be \(m, 4\)"),
        ({"edge_i": [0, -1]}, "edge_i holds -1"),
        ({"edge_i": [0, 0.5]}, "edge_i holds values that do not fit int32"),
        ({"edge_i": [0, 2**40]}, "edge_i holds values that do not fit int32"),
        ({"edge_i": [0, 2**30]}, "edge_i holds 1073741824"),
        ({"edge_i": ["a", "b"]}, "edge_i holds str"),
        ({"node_center": np.zeros((3, 3))}, "edge_i holds 3, but cameras are numbered from 0 to 2"),
    ],
)
def test_malformed_arrays_are_named(change, message):
    with pytest.raises(InputError, match=message):
        ViewGraph(BARE | change)


@pytest.mark.parametrize(
    ("options", "roles"),
    [({}, {Role.IN}), ({"metric": True}, {Role.IN, Role.METRIC}), ({"tracks": True}, {Role.IN, Role.TRACKS})],
)
def test_measurements_hold_their_roles_and_no_way_back(options, roles):
    graph = generate_graph({"n_nodes": 30})
    measurements = graph.measurements(**options)
    assert set(measurements) == {name for name in graph if ARRAYS[name].role in roles}
    assert all(array.base is None and array is not graph[name] for name, array in measurements.arrays.items())
    assert not hasattr(measurements, "meta")
    reference = weakref.ref(graph)
    del graph
    gc.collect()
    assert reference() is None


def test_measurements_refuse_the_truth():
    with pytest.raises(InputError, match="cannot hold edge_baseline"):
        Measurements(BARE | {"edge_baseline": [1.0, 2.0]})


def test_the_docs_show_the_array_table(checkout):
    page = (checkout / "docs" / "format.md").read_text(encoding="utf-8")
    assert markdown_table() in page and markdown_table(ESTIMATES) in page
