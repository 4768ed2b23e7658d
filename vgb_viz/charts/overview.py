"""What a dataset is made of."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from vgb_core import InputError
from vgb_viz.style import BLUE, log_axis, new_figure, number, panels, shortened, styled

_MOST_BARS = 20
_COUNTED = {"split": "Splits", "family": "Families of cameras"}
_MEASURED = {  # the title, the axis, and whether that is logarithmic
    "n_nodes": ("Size", "cameras", True),
    "mean_degree": ("Density", "edges at a camera, mean", False),
    "outlier_ratio": ("Outliers", "share of the edges", False),
    "inlier_err_rot_deg_median": ("Noise", "median rotation error of the inliers, degrees", True),
}


@styled
def composition(index: pd.DataFrame) -> Figure:
    """The graphs of `read_index` by split, family, size, density, outliers and noise, as far as it has those."""
    if index.empty or "split" not in index:
        raise InputError("the index lists no graph")
    counted = [name for name in _COUNTED if name in index and index[name].notna().any()]
    numbers = index.filter(list(_MEASURED)).apply(pd.to_numeric, errors="coerce").astype(float)
    measured = {name: numbers[name][np.isfinite(numbers[name]) & (numbers[name] >= 0)] for name in numbers}
    measured = {name: values for name, values in measured.items() if len(values)}
    count = len(counted) + len(measured)
    figure = new_figure(max(4 * min(count, 3), 6), 3.3 * -(-count // 3) + 0.3, f"The dataset's {len(index):,} graphs")
    grid = iter(panels(figure, count, 3))
    for name in counted:
        _counts(next(grid), index[name].value_counts(), _COUNTED[name])
    for column, values in measured.items():
        _histogram(next(grid), values, *_MEASURED[str(column)])
    return figure


def _counts(axes: Axes, counts: pd.Series, title: str) -> None:
    if len(counts) > _MOST_BARS:
        rest = counts.iloc[_MOST_BARS - 1 :]
        counts = pd.concat([counts.iloc[: _MOST_BARS - 1], pd.Series({f"{len(rest)} others": rest.sum()})])
    bars = axes.barh(np.arange(len(counts)), counts, color=BLUE, alpha=0.75)
    axes.bar_label(bars, list(map(number, counts)), padding=3, fontsize=7.5)
    axes.set_yticks(np.arange(len(counts)), [shortened(name, 26) for name in counts.index], fontsize=8)
    axes.set(title=title, xlabel="graphs", xlim=(0, 1.25 * counts.max()), ylim=(len(counts) - 0.4, -0.6))
    axes.locator_params("x", nbins=5, integer=True)
    axes.grid(False, axis="y")


def _histogram(axes: Axes, values: pd.Series, title: str, label: str, logarithmic: bool) -> None:
    if logarithmic and values.min() > 0:
        bins = np.geomspace(values.min() / 1.1, values.max() * 1.1, 31)
        log_axis(axes.xaxis, bins[0], bins[-1])
    else:
        bins = np.linspace(0, values.max() or 1, 31)
    axes.stairs(*np.histogram(values, bins), fill=True, color=BLUE, alpha=0.75)
    axes.set(title=title, xlabel=label, ylabel="graphs")
    axes.locator_params("y", integer=True)
