import json

import numpy as np
import pytest

from vgb_cli.app import main
from vgb_core import InputError
from vgb_gen import generate_graph
from vgb_gen.simulate.graph import DisconnectedError
from vgb_gen.simulate.options import CAMERA_OPTIONS, SCENE_OPTIONS
from vgb_gen.simulate.params import SCENES_OF, GraphParams


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"pixel_nois": 1}, r"unknown key 'pixel_nois' \(did you mean 'pixel_noise'\?\); choose from family, scene"),
        ({"scene_params": {"fold": 2}}, "scene_params: unknown key 'fold'.* choose from distinct_fraction, symmetry_"),
        ({"camera_params": {"step": 1}}, "camera_params: unknown key 'step'"),
        ({"family": "orbt"}, "unknown family 'orbt'.*choose from orbit, dome"),
        ({"scene": "moon"}, "unknown scene 'moon'.*choose from object, plaza"),
        ({"family": "walk", "scene": "plaza"}, "family 'walk' does not fit scene 'plaza'; its scenes are room"),
        ({"outlier_ratio": 1.5}, "outlier_ratio: should be less than or equal to 1, not 1.5"),
        ({"pixel_noise": float("nan")}, "pixel_noise: should be a finite number"),
        ({"pixel_noise": True}, "pixel_noise: is not a switch, so it cannot be True"),
        ({"hfov_deg": True}, "hfov_deg: is not a switch"),
        ({"family": "crowd", "scene_params": {"monument_fold": True}}, "monument_fold: is not a switch"),
        ({"n_nodes": 10.5}, "n_nodes: should be a valid integer"),
        ({"n_nodes": 10**6 + 1}, "n_nodes: should be less than or equal to 1000000"),
        ({"noise_model": "exact"}, "noise_model: should be 'analytic' or 'twoview', not 'exact'"),
        ({"hfov_deg": [80, 40]}, r"hfov_deg: should be \[low, high\]"),
        ({"family": "crowd", "scene_params": {"monument_fold": 3}}, "monument_fold: should be 0, 1, 2 or 4, not 3"),
        ({"family": "lawnmower", "scene_params": {"extent": 1e6}}, "points, above the limit of 200,000,000"),
        ({"n_nodes": 10**6, "retrieval_k": 10_000}, r"needs about \d+\.\d GB"),
    ],
)
def test_bad_parameters_get_one_line_with_the_cause(params, message):
    with pytest.raises(InputError, match=message) as error:
        generate_graph(params)
    assert "\n" not in str(error.value)


def test_a_seed_is_a_whole_number():
    assert generate_graph({"n_nodes": 20}, np.uint32(3)).meta == generate_graph({"n_nodes": 20}, 3).meta
    with pytest.raises(InputError, match="seed: should be a whole number"):
        generate_graph({}, 1.5)


@pytest.mark.parametrize("params", [{"min_matches": 5000}, {"max_depth_abs": 0.1}, {"n_nodes": 3}])
def test_too_few_connected_cameras_is_an_error(params):
    with pytest.raises(DisconnectedError, match="fewer than three"):
        generate_graph({"n_nodes": 30} | params)


def test_a_corridor_with_more_segments_than_points_still_has_its_points():
    params = {"family": "corridor", "n_nodes": 30, "n_points": 3000, "scene_params": {"segment_length": 0.01}}
    assert generate_graph(params).meta["stats"]["n_scene_points"] == 3000


def test_letter_case_and_numbers_as_text_do_not_matter():
    typed = {"Family": " Crowd", "pixel_noise": "1e-2", "outlier_mode": "BOTH", "scene_params": {"Radius": "30"}}
    clean = {"family": "crowd", "pixel_noise": 0.01, "outlier_mode": "both", "scene_params": {"radius": 30}}
    assert GraphParams.parse(typed) == GraphParams.parse(clean)
    assert typed["scene_params"] == {"Radius": "30"}


CHANGED = {
    "size": [8, 8, 4],
    "n_modules": 6,
    "length": 120,
    "extent": 200,
    "n_buildings": 20,
    "altitude": 90,
    "n_strips": 3,
    "step": 0.2,
    "azimuth_range": [0, 1],
    "tower_fold": 2,
    "monument_fold": 2,
    "twin_buildings": 3,
    "curvature": 0.5,
    "side_look_fraction": 0.2,
    "block_segments": 2,
}
REPEATING = {"object": "symmetry_fold", "corridor": "periodic", "urban": "tower_fold", "plaza": "monument_fold"}


def changed(name, default):
    if name in CHANGED:
        return CHANGED[name]
    if isinstance(default, tuple):
        return [0.8 * end for end in default]
    return not default if isinstance(default, bool) else default + 1 if isinstance(default, int) else 0.6 * default


@pytest.mark.parametrize(
    ("group", "owner", "name"),
    [
        (group, owner, name)
        for group, table in (("scene_params", SCENE_OPTIONS), ("camera_params", CAMERA_OPTIONS))
        for owner, options in table.items()
        for name in options.model_fields
    ],
)
def test_every_option_has_an_effect_and_is_documented(group, owner, name, checkout):
    base = {"n_nodes": 50, "retrieval_k": 3, "store_observations": False, "family": owner}
    if group == "scene_params":
        base |= {"family": next(family for family in SCENES_OF if owner in SCENES_OF[family]), "scene": owner}
    given = (
        {REPEATING[owner]: 1 if owner == "corridor" else 2}
        if name in ("distinct_fraction", "block_segments") and owner in REPEATING
        else {}
    )
    default = (SCENE_OPTIONS if group == "scene_params" else CAMERA_OPTIONS)[owner].model_fields[name].default
    before, after = (generate_graph(base | {group: given | more}, 1) for more in ({}, {name: changed(name, default)}))
    assert any(
        not np.array_equal(before[a], after[a])
        for a in ("node_K", "node_q_wc", "node_center", "points_xyz", "points_module")
    )
    assert f"`{name}`" in (checkout / "docs" / "simulator.md").read_text(encoding="utf-8")


def test_every_parameter_is_documented(checkout):
    page = (checkout / "docs" / "simulator.md").read_text(encoding="utf-8")
    assert [name for name in GraphParams.model_fields if f"`{name}`" not in page] == []


def test_calibrate_prints_its_table_and_writes_a_report(tmp_path, capsys):
    assert main(["calibrate", "--families", "walk", "dome", "--seeds", "1", "--out", str(tmp_path / "fit.json")]) == 0
    assert "predicted_dir" in capsys.readouterr().out
    report = json.loads((tmp_path / "fit.json").read_text())
    assert sum(row["edges"] for row in report["by_ratio"]) == report["n_edges"]
    assert main(["calibrate", "--families", "drone"]) == 2
    assert "unknown family 'drone'" in capsys.readouterr().err
