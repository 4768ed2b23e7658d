"""The curves of a training run."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from vgb_core import InputError
from vgb_core.results import LABELS
from vgb_viz.charts.curves import method_look
from vgb_viz.pages.output import open_output
from vgb_viz.style import new_figure, styled

Log = str | PathLike[str] | Sequence[Mapping[str, float]]

_KINDS = dict(zip(LABELS, ("wrong rotations", "wrong directions", "outliers of any kind"), strict=True))
_PANELS = {
    "loss": {"loss": "training", "val_loss": "validation"},
    "validation F1": {f"f1_{label}": name for label, name in _KINDS.items()},
    "validation average precision": {f"ap_{label}": name for label, name in _KINDS.items()},
}


@styled
def training_curves(log: Log) -> Figure:
    """From the folder of `vgb train --out`, its `metrics.csv`, or that file's rows."""
    table = _read_log(Path(log)) if isinstance(log, str | PathLike) else pd.DataFrame(log)
    if missing := [name for name in ("epoch", "loss") if name not in table]:
        raise InputError(f"the training log has no column {', '.join(missing)}; give the folder of `vgb train --out`")
    present = {label: {c: name for c, name in curves.items() if c in table} for label, curves in _PANELS.items()}
    present = {label: curves for label, curves in present.items() if curves}
    figure = new_figure(4 * len(present), 3.6, "Training")
    for axes, (label, curves) in zip(figure.subplots(1, len(present), squeeze=False)[0], present.items(), strict=True):
        for column, name in curves.items():
            look = method_look(column, list(curves)) | {"markevery": -(-(len(table) + 1) // 25)}
            axes.plot(table["epoch"], table[column], label=name, **look)
        axes.set(xlabel="epoch (0: untrained)", ylabel=label)
        axes.set_ylim(0, None if label == "loss" else 1.02)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend()
    return figure


def save_curves(log: Path, out: Path | None, pdf: bool) -> Path:
    """The figure alone, by default beside the log. Returns its PNG file."""
    figure = training_curves(log)
    output = open_output(out, log if log.is_dir() else log.parent, ["training"], pdf)
    output.add("training", figure)
    return output.folder / "training.png"


def _read_log(path: Path) -> pd.DataFrame:
    path = path / "metrics.csv" if path.is_dir() else path
    wanted = {"epoch", *(column for curves in _PANELS.values() for column in curves)}
    try:
        return pd.read_csv(path, usecols=wanted.__contains__, dtype=float).dropna(how="all")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error
    except ValueError as error:
        raise InputError(f"{path}: not a UTF-8 CSV file of numbers ({error})") from error
