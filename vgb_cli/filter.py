"""`vgb filter`."""

from pathlib import Path
from typing import Literal


def filter(
    file: Path,
    *,
    out: Path,
    method: Literal["robust", "gnn"] = "robust",
    weights: Path | None = None,
    model: str | None = None,
    threshold: float = 0.5,
    scores: Path | None = None,
    reference: Path | None = None,
    dialect: Literal["gtsam", "g2o"] = "gtsam",
    overwrite: bool = False,
) -> None:
    """Copy your own graph without its wrong edges, and leave all else in it as it is.

    Parameters
    ----------
    file
        An npz or g2o file, a COLMAP database, or 1DSfM's EGs.txt or its folder. It is never changed.
    out
        The copy, of the same kind as FILE.
    method
        Judge edges by their residuals after the robust solvers, or by the trained network.
    weights
        For gnn: a file from `vgb train`, in place of the shipped network.
    model
        For --weights of a model of your own: its module:Class or file.py:Class, as for `vgb train`.
    threshold
        Remove the edges whose outlier score, from 0 to 1, is above this.
    scores
        A CSV file for every edge's scores.
    reference
        True poses, only to report how right the choice was. As for `vgb solve`.
    dialect
        What a g2o file's information weighs: the angle (GTSAM, SE-Sync), or half of it (the g2o program).
    overwrite
        Replace the outputs if they exist.
    """
    from baselines.solution import solve
    from vgb_cli.graph_files import check_outputs, input_files, note, save_scores
    from vgb_cli.graph_report import describe_removal
    from vgb_core.errors import InputError, naming
    from vgb_core.io.sources import Source
    from vgb_core.progress import working

    if not 0 <= threshold <= 1:
        raise InputError(f"--threshold must be from 0 to 1, not {threshold:g}")
    if weights and method != "gnn":
        raise InputError("--weights is for --method gnn")
    if model and not weights:
        raise InputError("--model needs the --weights that it was trained to")
    source = Source.find(file)
    source.check_copy(out)
    inputs = input_files(source, reference) + ([weights] if weights else [])
    check_outputs(out, scores, inputs, overwrite, folder=file.is_dir())
    if method == "gnn":
        from vgb_torch import load_filter

        network = load_filter(weights, model=model)
    stored, places = source.read(dialect)
    graph = source.label(stored, reference)
    note(*graph.meta.get("notes", ()))
    with naming(file), working(f"judging {graph.n_edges:,} edges"):
        if method == "gnn":  # on a robot's chain, only the lengths show that the odometry is right
            is_pose_graph = source.kind == "g2o" and solve(graph.measurements(metric=True)).kind == "poses"
            verdict = network(graph.measurements(metric=is_pose_graph))
        else:
            verdict = solve(graph.measurements(metric=True)).scores
    removed = verdict.outlier > threshold
    with working(f"copying {file}"):
        source.copy_without(places[removed], out)
    note(f"wrote {out}")
    if scores:
        save_scores(graph, verdict, {"removed": removed}, scores)
    print(*describe_removal(graph, verdict, removed), sep="\n")
