"""All that is particular to a task: what a method is given, how its result is scored, and what the tables show."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import lru_cache, partial
from pathlib import Path
from typing import Any

import numpy as np

import baselines
from baselines.evaluation import floor
from baselines.evaluation.evidence import keep_poses, keep_scores
from baselines.evaluation.metrics import MANY_POSITIVES, Metrics, outlier_metrics, position_metrics, rotation_metrics
from baselines.evaluation.predictions import (
    checked_centers,
    checked_rotations,
    checked_scores,
    reported_iterations,
)
from baselines.evaluation.truth import edge_labels, scored_groups, true_rotations
from vgb_core import InputError, Measurements, MissingArrayError, ViewGraph
from vgb_core.arrays import Array
from vgb_core.errors import unknown_name
from vgb_core.results import LABELS

FAILED = object()  # stands for the result of a method that gave none: it scores the worst value

TRUE_ROTATIONS = "gt_rot"
ROTATION_SOURCES = (TRUE_ROTATIONS, "l1_irls", "robust")


@dataclass(frozen=True)
class Table:
    """One ranking. Its headline is the mean over graphs of `metric`, and `beside` names further means to show."""

    title: str
    metric: str
    collapsed_at: float | None  # a graph has collapsed where the metric is worse; None shows no median or collapses
    beside: Mapping[str, str]
    higher_is_better: bool = False
    tie_break: str | None = None  # a metric that is better when lower
    medians: Mapping[str, str] = field(default_factory=dict)  # like `beside`


@dataclass(frozen=True)
class Task:
    """In the other benchmarks, the place of a `ViewGraph` is taken by whatever their samples read."""

    name: str
    solver: str | None  # the `module:function` that runs a built-in method by name; None if each is called itself
    floor: Callable[[Any, Any], Any] | None  # of the graph and its measurements
    score: Callable[[Any, Any], Metrics]  # raises MissingArrayError where the graph lacks the truth
    tables: tuple[Table, ...]
    from_columns: Callable[[Array], Any]  # the result that a text file's rows of numbers stand for
    needs: tuple[str, ...] = ()  # measurements without which the task cannot be set
    sees: Mapping[str, bool] = field(default_factory=dict)  # the options of `ViewGraph.measurements`
    first_argument: str = "measurements"  # as an error names it
    variants: tuple[str, ...] = ()  # a method has a row `name@variant` for each
    further: Mapping[str, Callable[[ViewGraph, str], Array]] = field(default_factory=dict)  # a variant's arguments
    covers: Callable[[Mapping[str, Any]], bool] | None = None  # by their columns, its samples, if those are not all
    keep: Callable[[Any, Any, Path], Mapping[str, Any]] | None = None  # saves a result in the method's cache folder

    def check_measurements(self, graph: ViewGraph) -> None:
        if missing := [name for name in self.needs if name not in graph]:
            raise MissingArrayError(f"the {self.name} task needs {', '.join(missing)}, which {graph!r} lacks")

    def measurements(self, graph: ViewGraph) -> Measurements:
        self.check_measurements(graph)
        return graph.measurements(**self.sees)

    def further_inputs(self, graph: ViewGraph, variant: str | None) -> dict[str, Array]:
        """Copies, like the measurements: they lead nowhere, and a method may change them."""
        return {name: np.array(make(graph, variant)) for name, make in self.further.items() if variant}


def find_task(name: str, tasks: Mapping[str, Task] | None = None) -> Task:
    tasks = tasks or TASKS
    if name.lower() not in tasks:
        raise InputError(unknown_name("task", name, tasks))
    return tasks[name.lower()]


@lru_cache(maxsize=len(ROTATION_SOURCES))  # a graph's methods run one after another
def _given_rotations(graph: ViewGraph, source: str) -> Array:
    if source == TRUE_ROTATIONS:
        return true_rotations(graph)
    return baselines.average_rotations(graph.measurements(), source).R_wc


def _score_rotations(graph: ViewGraph, prediction: Any) -> Metrics:
    groups, n = scored_groups(graph, "node_q_wc", 2), graph.n_nodes
    R_wc = np.full((n, 3, 3), np.nan) if prediction is FAILED else checked_rotations(prediction, n)
    return rotation_metrics(R_wc, graph["node_q_wc"], groups) | _count_missing(R_wc[:, 0], groups)


def _score_centers(graph: ViewGraph, prediction: Any, *, free_scale: bool) -> Metrics:
    groups, n = scored_groups(graph, "node_center", 2 + free_scale), graph.n_nodes
    if not any(np.ptp(graph.centers[group], axis=0).any() for group in groups):
        raise MissingArrayError(f"positions cannot be scored: all cameras of {graph!r} are at one place")
    centers = np.full((n, 3), np.nan) if prediction is FAILED else checked_centers(prediction, n)
    return position_metrics(centers, graph.centers, groups, free_scale=free_scale) | _count_missing(centers, groups)


def _count_missing(rows: Array, groups: list[Array]) -> Metrics:
    return {"missing_cameras": int(np.isnan(rows[np.concatenate(groups), 0]).sum())}


def _score_poses(graph: ViewGraph, prediction: Any) -> Metrics:
    rotations, centers = _score_rotations(graph, prediction), _score_centers(graph, prediction, free_scale=False)
    missing = max(rotations["missing_cameras"], centers["missing_cameras"])
    return rotations | centers | {"missing_cameras": missing, "iterations": reported_iterations(prediction)}


def _score_edges(graph: ViewGraph, prediction: Any) -> Metrics:
    labels = edge_labels(graph)
    if np.isnan(labels).all():
        raise MissingArrayError(f"outlier labels or node_q_wc are needed, but {graph!r} has neither")
    scores = 1 - labels if prediction is FAILED else checked_scores(prediction, graph.n_edges)
    metrics: Metrics = {}
    for label, column, truth in zip(LABELS, scores.T, labels.T, strict=True):
        known = ~np.isnan(truth)
        figures = outlier_metrics(column[known], truth[known] == 1)
        if prediction is FAILED:
            figures["ap"] *= 0  # NaN without positives
        metrics |= {f"{name}_{label}": value for name, value in figures.items()}
    return metrics


def _rotations_from(columns: Array) -> Array:
    return columns.reshape(-1, 3, 3) if columns.shape[1] == 9 else columns


def _poses_from(columns: Array) -> Mapping[str, Array]:
    return {"R_wc": _rotations_from(columns[:, :9]), "centers": columns[:, 9:]}


def _position_table(title: str, beside: Mapping[str, str]) -> Table:
    beside = {"pos_capped_mean_percent": "mean error", "pos_median_m": "metres", **beside}
    return Table(f"{title}: median position error, % of the diagonal", "pos_median_percent", 5.0, beside)


def _outlier_table(label: str, title: str) -> Table:
    beside = {"f1_many": f"F1, {MANY_POSITIVES}+", "precision": "precision", "recall": "recall", "ap": "AP"}
    beside = {f"{name}_{label}": heading for name, heading in (beside | {"false_alarm": "false alarms"}).items()}
    return Table(f"{title}: F1", f"f1_{label}", 0.5, beside, higher_is_better=True, tie_break=f"false_alarm_{label}")


_ROTATION_BESIDE = {"rot_mean_deg": "mean error", "rot_below_3deg": "below 3 deg"}

TASKS = {
    task.name: task
    for task in (
        Task(
            "rotation",
            "baselines:average_rotations",
            floor.rotation_floor,
            _score_rotations,
            (Table("Rotation averaging: median error, degrees", "rot_median_deg", 5.0, _ROTATION_BESIDE),),
            _rotations_from,
            keep=partial(keep_poses, ["q_wc"]),
        ),
        Task(
            "translation",
            "baselines:average_translations",
            floor.translation_floor,
            partial(_score_centers, free_scale=True),
            (_position_table("Translation averaging", {}),),
            np.asarray,
            needs=("edge_tdir_meas",),
            keep=partial(keep_poses, ["centers"]),
            variants=ROTATION_SOURCES,
            further={"R_wc": _given_rotations},
        ),
        Task(
            "pgo",
            "baselines:optimize_poses",
            floor.pgo_floor,
            _score_poses,
            (_position_table("Pose-graph optimisation", {"rot_median_deg": "degrees", "iterations": "iterations"}),),
            _poses_from,
            needs=("edge_t_meas",),
            keep=partial(keep_poses, ["q_wc", "centers"]),
            sees={"metric": True},
        ),
        Task(
            "outlier",
            "baselines:detect_outliers",
            floor.outlier_floor,
            _score_edges,
            tuple(map(_outlier_table, LABELS, ("Wrong rotations", "Wrong directions", "Outliers of any kind"))),
            np.asarray,
            keep=keep_scores,
        ),
        Task(
            "tracks",
            "baselines:global_positioning",
            floor.tracks_floor,
            partial(_score_centers, free_scale=True),
            (_position_table("Positions from tracks", {}),),
            np.asarray,
            needs=("obs_cam", "obs_point", "obs_xy"),
            keep=partial(keep_poses, ["centers"]),
            sees={"tracks": True},
            variants=ROTATION_SOURCES,
            further={"R_wc": _given_rotations},
        ),
    )
}
