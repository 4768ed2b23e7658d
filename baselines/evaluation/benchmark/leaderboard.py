"""From the results of single graphs to rankings and sweeps."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from baselines.evaluation.benchmark.methods import FLOOR
from baselines.evaluation.benchmark.trial import FAILURES, Status
from baselines.evaluation.tasks import TASKS, Table
from vgb_core.arrays import Array

_RESAMPLES = 2000
_SWEEP_COLUMNS = ("task", "metric", "split", "factor", "value", "method", "mean", "median", "std", "count")


def leaderboard(results: pd.DataFrame) -> pd.DataFrame:
    """A row for each table, split and method, from best to worst. The floor comes last and has no rank."""
    boards = []
    for task, table, split, rows in _tables(results):
        if rows[[table.metric, table.tie_break or table.metric]].isna().all(axis=None) and not _too_large(rows):
            continue  # the split has no truth for it
        board = pd.DataFrame(
            {"task": task, "metric": table.metric, "split": split, "method": method} | _summary(table, graphs)
            for method, graphs in rows.groupby("method", sort=False)
        )
        boards.append(_ranked(board, table))
    return pd.concat(boards, ignore_index=True) if boards else pd.DataFrame(columns=["task", "metric", "split"])


def sweeps(results: pd.DataFrame) -> pd.DataFrame:
    """Each headline metric at each level of a split's swept factor."""
    summaries = []
    for task, table, split, rows in _tables(results):
        for (factor, level, method), values in rows.groupby(["factor", "value", "method"], sort=False)[table.metric]:
            if values.count():
                figures = (values.mean(), values.median(), values.std(), values.count())
                summaries.append((task, table.metric, split, factor, level, method, *figures))
    return pd.DataFrame(summaries, columns=list(_SWEEP_COLUMNS))


def _tables(results: pd.DataFrame) -> Iterator[tuple[str, Table, Any, pd.DataFrame]]:
    for task in TASKS.values() if len(results) else ():
        for table in task.tables:
            columns = list(dict.fromkeys([*results.columns, table.metric, *table.beside]))
            for split, rows in (
                results[results["task"] == task.name].reindex(columns=columns).groupby("split", sort=False)
            ):
                yield task.name, table, split, rows


def _too_large(rows: pd.DataFrame) -> int:
    return int((rows["status"] == Status.TOO_LARGE).sum())


def _summary(table: Table, graphs: pd.DataFrame) -> dict[str, Any]:
    values = graphs[table.metric].dropna().astype(float)
    collapsed = values < table.collapsed_at if table.higher_is_better else values > table.collapsed_at
    ci_low, ci_high = _bootstrap_interval(values.to_numpy())
    scored = int(graphs["status"].isin([Status.OK, *FAILURES]).sum())
    return {
        "value": values.mean(),
        "ci_low": ci_low,
        "ci_high": ci_high,
        "median": values.median(),
        "collapsed": collapsed.mean(),
        "failures": int(graphs["status"].isin(FAILURES).sum()),
        "seconds": graphs["seconds"].dropna().astype(float).median(),
        "graphs": scored,
        "left_out": len(graphs) - scored,
        "too_large": _too_large(graphs),
    } | {name: graphs[name].astype(float).mean() for name in table.beside}


def _ranked(board: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Equal headlines are told apart by failures, so that no method gains by failing where the headline is blind."""
    is_floor = board["method"] == FLOOR
    keys = {
        "floor": is_floor,
        "value": -board["value"] if table.higher_is_better else board["value"],
        "tie_break": board[table.tie_break] if table.tie_break else 0,
        "failures": board["failures"],
    }
    rank = pd.DataFrame(keys).fillna(np.inf).apply(tuple, axis="columns").rank(method="min").astype("Int64")
    board.insert(4, "rank", rank.mask(is_floor | (board["graphs"] == 0)))
    return board.loc[rank.sort_values(kind="stable").index]


def _bootstrap_interval(values: Array) -> tuple[float, float]:
    """The 95 % percentile interval of the mean."""
    if len(values) < 2:
        return np.nan, np.nan
    low, high = np.percentile(_resampling_weights(len(values)) @ values, [2.5, 97.5])
    return float(low), float(high)


@lru_cache(maxsize=1)
def _resampling_weights(n_graphs: int) -> Array:
    """The same resamples for every method and every run."""
    return np.random.default_rng(0).multinomial(n_graphs, np.full(n_graphs, 1 / n_graphs), _RESAMPLES) / n_graphs
