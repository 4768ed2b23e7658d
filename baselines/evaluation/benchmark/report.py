"""The files that a benchmark leaves."""

import json
from contextlib import suppress
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import pandas as pd

from baselines.evaluation.benchmark import render
from baselines.evaluation.benchmark.cache import CACHE_FOLDER
from baselines.evaluation.benchmark.leaderboard import leaderboard, sweeps
from baselines.evaluation.benchmark.privacy import without_folders
from baselines.evaluation.benchmark.render import counted, markdown_name
from baselines.evaluation.benchmark.trial import FAILURES, Status
from vgb_core import InputError
from vgb_core.io.atomic import write_text

FILES = ("results.csv", "leaderboard.csv", "leaderboard.md", "leaderboard.tex", "sweeps.csv", "run.json")

_HOW_TO_READ = (
    "*Mean* is over graphs, with its bootstrap interval; *median* and *seconds* are medians over graphs.\n"
    "A failure scores the worst value. The *floor* is given the true inliers and start, and is not ranked."
)


@dataclass(frozen=True)
class Report:
    folder: Path
    results: pd.DataFrame  # a row for each graph and method
    leaderboard: pd.DataFrame
    markdown: str
    facts: dict[str, Any]  # as in run.json


def output_folder(data: Path, out: str | PathLike[str] | None) -> Path:
    """Made if need be. Results of another program, such as the published ones in a dataset, are never replaced."""
    if out is None:
        default = (data.parent if data.is_file() else data) / "benchmarks"
        out = default / "vgb" if _foreign_file(default) else default
    folder = Path(out).resolve()
    if file := _foreign_file(folder):
        raise InputError(f"{file} was not written by `vgb benchmark` and would be replaced; choose another --out")
    try:
        (folder / CACHE_FOLDER).mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"cannot write to {folder} ({error.strerror}); choose another --out") from error
    return folder


def write_report(folder: Path, results: pd.DataFrame, facts: dict[str, Any]) -> Report:
    board = leaderboard(results)
    facts = facts | {"unreadable": list(map(without_folders, facts["unreadable"]))}
    if len(results):
        results = results.assign(error=results["error"].map(without_folders, na_action="ignore"))
        damaged = results.loc[results["status"] == Status.UNREADABLE, "error"].unique()
        facts = facts | {"unreadable": [*facts["unreadable"], *damaged]}
    facts = facts | {"failures": int(results["status"].isin(FAILURES).sum()) if len(results) else 0}
    made_by = ", ".join(f"{markdown_name(name)} ({count})" for name, count in facts["generators"].items())
    preamble = [f"Graphs of {markdown_name(facts['data'])}, by generator: {made_by or '-'}.\n{_HOW_TO_READ}"]
    if facts["graphs_not_yet_run"]:
        preamble.append(f"**Incomplete:** {counted(facts['graphs_not_yet_run'], 'graph')} still to run.")
    notes = [f"not read: {markdown_name(problem)}" for problem in facts["unreadable"]] + _notes(results)
    markdown = render.markdown(board, preamble, notes)
    texts = (
        render.csv(results),
        render.csv(board),
        markdown,
        render.latex(board, ", ".join(facts["generators"])),
        render.csv(sweeps(results)),
        json.dumps(facts, indent=2) + "\n",
    )
    for name, text in reversed(list(zip(FILES, texts, strict=True))):  # run.json first: it marks the others as ours
        write_text(folder / name, text)
    return Report(folder, results, board, markdown, facts)


def _foreign_file(folder: Path) -> Path | None:
    with suppress(OSError, ValueError, LookupError, TypeError):
        if "viewgraphbench" in json.loads((folder / "run.json").read_bytes())["versions"]:
            return None
    return next((folder / name for name in FILES if (folder / name).exists()), None)


def _notes(results: pd.DataFrame) -> list[str]:
    notes = []
    for task, rows in results.groupby("task", sort=False) if len(results) else ():
        unfit = rows[rows["status"] == Status.NOT_APPLICABLE].drop_duplicates(["split", "graph_id"])
        if len(unfit):
            notes.append(f"{task}: {counted(len(unfit), 'graph')} cannot be scored. {_first_error(unfit)}")
        for method, graphs in rows.groupby("method", sort=False):
            name = f"{task}, {markdown_name(method)}"
            if len(failed := graphs[graphs["status"].isin(FAILURES)]):
                notes.append(f"{name}: failed on {counted(len(failed), 'graph')}. {_first_error(failed)}")
            if "missing_cameras" in graphs and (
                n := graphs.loc[graphs["status"] == Status.OK, "missing_cameras"].sum()
            ):
                notes.append(f"{name}: left {counted(n, 'camera')} without a pose, which scores the worst value.")
    return notes


def _first_error(rows: pd.DataFrame) -> str:
    first = rows.iloc[0]
    return f"First {markdown_name(first['graph_id'])}: {markdown_name(first['error'])}"
