"""Where PnP solvers break down: curves over outliers, noise, field of view and scene."""

import pandas as pd
from matplotlib.figure import Figure

from baselines.evaluation.benchmark.methods import FLOOR
from vgb_viz.curves import sweep_curves
from vgb_viz.style import new_figure, panels, styled

_SUCCESS = "success", "share of successes"
_CLEAN = "outlier_ratio == 0"
_FOV_ORDER = {"narrow": 0, "normal": 1, "wide": 2, "fisheye": 3}


@styled
def breakdown_figure(results: pd.DataFrame) -> Figure:
    """From the results of `vgb pnp benchmark`. A sweep holds the other factors of the condition fixed."""
    figure = new_figure(13, 9.5, "Where PnP solvers break down")
    rows = (
        results[results["task"] == "pnp"]
        .dropna(subset="success")
        .sort_values("fov_class", key=_fov_order, kind="stable")
    )
    methods = list(results.loc[results["task"] == "pnp", "method"].unique())
    uniform = rows.query("outlier_type == 'uniform' and not quantize")
    sigma = uniform.query(f"not {_CLEAN}")["noise_sigma"].mode().max()
    outliers = uniform[uniform["noise_sigma"] == sigma]
    sweeps = (
        (outliers, "outlier_ratio", "share of uniform outliers", _SUCCESS),
        (outliers, "outlier_ratio", "share of uniform outliers", ("recall", "inlier recall")),
        (outliers, "outlier_ratio", "share of uniform outliers", ("seconds", "mean seconds")),
        (
            uniform.query(f"{_CLEAN} and noise_sigma > 0"),
            "noise_sigma",
            "noise, pixels",
            ("rot_deg", "mean error, degrees"),
        ),
        (rows, "fov_class", "field of view, over all conditions", _SUCCESS),
        (rows, "scene_type", "scene, over all conditions", _SUCCESS),
    )
    for axes, (part, factor, x_label, (metric, y_label)) in zip(panels(figure, len(sweeps), 3), sweeps, strict=True):
        trials = pd.DataFrame({"method": part["method"], "level": part[factor], "value": part[metric]})
        log_y = metric in ("seconds", "rot_deg")
        sweep_curves(axes, trials, x_label=x_label, y_label=y_label, log_y=log_y, floor=FLOOR, methods=methods)
    return figure


def _fov_order(classes: pd.Series) -> pd.Series:
    return classes.map(_FOV_ORDER)
