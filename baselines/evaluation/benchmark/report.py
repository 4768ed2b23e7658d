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
from baselines.evaluation.benchmark.exhibits import ESTIMATES_FILE, SCORES_FILE
from baselines.evaluation.benchmark.leaderboard import leaderboard, sweeps
from baselines.evaluation.benchmark.privacy import without_folders
from baselines.evaluation.benchmark.render import markdown_name
from baselines.evaluation.benchmark.suite import Suite
from baselines.evaluation.benchmark.trial import FAILURES, Status
from baselines.evaluation.benchmark.view_graphs import VIEW_GRAPHS
from vgb_core import InputError
from vgb_core.io.atomic import make_output_folder, write_text
from vgb_core.io.tables import csv_text
from vgb_core.wording import count_of

FILES = ("results.csv", "leaderboard.csv", "leaderboard.md", "leaderboard.tex", "sweeps.csv", "run.json")


@dataclass(frozen=True)
class Report:
    folder: Path
    results: pd.DataFrame  # a row for each sample and method; columns that start with `_` are not written
    leaderboard: pd.DataFrame
    markdown: str
    facts: dict[str, Any]  # as in run.json


def output_folder(data: Path, out: str | PathLike[str] | None, suite: Suite = VIEW_GRAPHS) -> Path:
    """Made if need be. Results of another program, such as the published ones in a dataset, are never replaced."""
    if out is None:
        default = (data.parent if data.is_file() else data) / "benchmarks"
        out = default / "vgb" if _foreign_file(default, suite) else default
    folder = Path(out).resolve()
    if file := _foreign_file(folder, suite):
        raise InputError(f"{file} was not written by `{suite.command}` and would be replaced; choose another --out")
    make_output_folder(folder, CACHE_FOLDER)
    return folder


def write_report(folder: Path, results: pd.DataFrame, facts: dict[str, Any], suite: Suite) -> Report:
    board = leaderboard(results, suite)
    facts = facts | {"unreadable": list(map(without_folders, facts["unreadable"]))}
    if len(results):
        results = results.assign(error=results["error"].map(without_folders, na_action="ignore"))
        damaged = results.loc[results["status"] == Status.UNREADABLE, "error"].unique()
        facts = facts | {"unreadable": [*facts["unreadable"], *damaged]}
    facts = facts | {"failures": int(results["status"].isin(FAILURES).sum()) if len(results) else 0}
    made_by = ", ".join(f"{markdown_name(name)} ({count})" for name, count in facts["generators"].items())
    source = f"{suite.plural.capitalize()} of {markdown_name(facts['data'])}"
    preamble = [f"{source}, by generator: {made_by or '-'}.\n{suite.how_to_read}"]
    if waiting := facts[f"{suite.plural}_not_yet_run"]:
        preamble.append(f"**Incomplete:** {count_of(waiting, suite.noun)} still to run.")
    notes = [f"not read: {markdown_name(problem)}" for problem in facts["unreadable"]] + _notes(results, suite)
    markdown = render.markdown(board, preamble, notes, suite)
    texts = (
        csv_text(results.filter(regex="^[^_]")),
        csv_text(board),
        markdown,
        render.latex(board, ", ".join(facts["generators"]), suite),
        csv_text(sweeps(results, suite)),
        json.dumps(facts, indent=2) + "\n",
    )
    for name, text in reversed(list(zip(FILES, texts, strict=True))):  # run.json first: it marks the others as ours
        write_text(folder / name, text)
    return Report(folder, results, board, markdown, facts)


def is_ours(folder: Path, suite: Suite = VIEW_GRAPHS) -> bool:
    """Whether the folder holds results of this benchmark."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        facts = json.loads((folder / "run.json").read_bytes())
        return "viewgraphbench" in facts["versions"] and suite.plural in facts
    return False


def _foreign_file(folder: Path, suite: Suite) -> Path | None:
    if is_ours(folder, suite):
        return None
    names = (*FILES, ESTIMATES_FILE, SCORES_FILE, *suite.files)
    return next((folder / name for name in names if (folder / name).exists()), None)


def _notes(results: pd.DataFrame, suite: Suite) -> list[str]:
    notes = []
    for task, rows in results.groupby("task", sort=False) if len(results) else ():
        keys, is_unfit = ["split", suite.id_column], rows["status"] == Status.NOT_APPLICABLE
        for_all = is_unfit.groupby([rows[key] for key in keys]).transform("all")
        if len(unfit := rows[for_all].drop_duplicates(keys)):
            notes.append(f"{task}: {count_of(len(unfit), suite.noun)} cannot be scored. {_first_error(unfit, suite)}")
        for method, graphs in rows.groupby("method", sort=False):
            name = f"{task}, {markdown_name(method)}"
            if len(failed := graphs[graphs["status"].isin(FAILURES)]):
                notes.append(f"{name}: failed on {count_of(len(failed), suite.noun)}. {_first_error(failed, suite)}")
            if len(own := graphs[(is_unfit & ~for_all)[graphs.index]]):
                notes.append(f"{name}: does not apply to {count_of(len(own), suite.noun)}. {_first_error(own, suite)}")
            if "missing_cameras" in graphs and (
                n := graphs.loc[graphs["status"] == Status.OK, "missing_cameras"].sum()
            ):
                notes.append(f"{name}: left {count_of(n, 'camera')} without a pose, which scores the worst value.")
    return notes


def _first_error(rows: pd.DataFrame, suite: Suite) -> str:
    first = rows.iloc[0]
    return f"First {markdown_name(first[suite.id_column])}: {markdown_name(first['error'])}"
