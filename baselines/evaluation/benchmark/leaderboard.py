"""From the results of single samples to rankings and sweeps."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from baselines.evaluation.benchmark.methods import FLOOR
from baselines.evaluation.benchmark.suite import Suite
from baselines.evaluation.benchmark.trial import FAILURES, Status
from baselines.evaluation.benchmark.view_graphs import VIEW_GRAPHS
from baselines.evaluation.tasks import Table
from vgb_core.arrays import Array

_RESAMPLES = 2000
_MOST_RESAMPLED = 5000  # samples
_SWEEP_COLUMNS = ("task", "metric", "split", "factor", "value", "method", "mean", "median", "std", "count")


def leaderboard(results: pd.DataFrame, suite: Suite = VIEW_GRAPHS) -> pd.DataFrame:
    """A row for each table, split and method, from best to worst. The floor comes last and has no rank.

    Nor has a method that was scored on fewer samples than the others: its mean may be over the easy ones.
    """
    boards = []
    for task, table, split, rows in _tables(results, suite):
        if rows[[table.metric, table.tie_break or table.metric]].isna().all(axis=None) and not _too_large(rows):
            continue  # the split has no truth for it
        board = pd.DataFrame(
            {"task": task, "metric": table.metric, "split": split, "method": method} | _summary(table, graphs)
            for method, graphs in rows.groupby("method", sort=False)
        )
        boards.append(_ranked(board, table).rename(columns={"scored": suite.plural}))
    return pd.concat(boards, ignore_index=True) if boards else pd.DataFrame(columns=["task", "metric", "split"])


def sweeps(results: pd.DataFrame, suite: Suite) -> pd.DataFrame:
    """Each headline metric at each level of a split's swept factor, or every figure by each of the suite's factors."""
    summaries = []
    for task, table, split, rows in _tables(results, suite):
        metrics = [table.metric, *table.beside, *table.medians, "seconds"] if suite.factors else [table.metric]
        for levels in _by_factor(rows, suite.factors):
            groups = levels.astype(dict.fromkeys(metrics, float)).groupby(["factor", "value", "method"], sort=False)
            for metric in metrics:
                figures = groups[metric].agg(["mean", "median", "std", "count"]).query("count > 0")
                summaries += [(task, metric, split, *row) for row in figures.reset_index().itertuples(index=False)]
    return pd.DataFrame(summaries, columns=list(_SWEEP_COLUMNS))


def _by_factor(rows: pd.DataFrame, factors: tuple[str, ...]) -> Iterator[pd.DataFrame]:
    if not factors and "factor" in rows:
        yield rows
    for factor in factors:
        yield rows.assign(factor=factor, value=rows[factor]).sort_values("value", kind="stable")


def _tables(results: pd.DataFrame, suite: Suite) -> Iterator[tuple[str, Table, Any, pd.DataFrame]]:
    for task in suite.tasks.values() if len(results) else ():
        for table in task.tables:
            columns = list(dict.fromkeys([*results.columns, table.metric, *table.beside, *table.medians]))
            for split, rows in (
                results[results["task"] == task.name].reindex(columns=columns).groupby("split", sort=False)
            ):
                yield task.name, table, split, rows


def _too_large(rows: pd.DataFrame) -> int:
    return int((rows["status"] == Status.TOO_LARGE).sum())


def _summary(table: Table, graphs: pd.DataFrame) -> dict[str, Any]:
    values = graphs[table.metric].dropna().astype(float)
    bound = np.nan if table.collapsed_at is None else table.collapsed_at
    collapsed = values < bound if table.higher_is_better else values > bound
    ci_low, ci_high = _bootstrap_interval(values.to_numpy())
    scored = int(graphs["status"].isin([Status.OK, *FAILURES]).sum())
    return {
        "value": values.mean(),
        "ci_low": ci_low,
        "ci_high": ci_high,
        "median": values.median(),
        "collapsed": np.nan if table.collapsed_at is None else collapsed.mean(),
        "failures": int(graphs["status"].isin(FAILURES).sum()),
        "seconds": graphs["seconds"].dropna().astype(float).median(),
        "scored": scored,
        "left_out": len(graphs) - scored,
        "too_large": _too_large(graphs),
        **{name: graphs[name].astype(float).mean() for name in table.beside},
        **{name: graphs[name].dropna().astype(float).median() for name in table.medians},
    }


def _ranked(board: pd.DataFrame, table: Table) -> pd.DataFrame:
    """Equal headlines are told apart by failures, so that no method gains by failing where the headline is blind."""
    is_floor = board["method"] == FLOOR
    is_partial = board["scored"] < max(board["scored"].max(), 1)
    keys = {
        "floor": is_floor,
        "partial": is_partial,
        "value": -board["value"] if table.higher_is_better else board["value"],
        "tie_break": board[table.tie_break] if table.tie_break else 0,
        "failures": board["failures"],
    }
    rank = pd.DataFrame(keys).fillna(np.inf).apply(tuple, axis="columns").rank(method="min").astype("Int64")
    board.insert(4, "rank", rank.mask(is_floor | is_partial))
    return board.loc[rank.sort_values(kind="stable").index]


def _bootstrap_interval(values: Array) -> tuple[float, float]:
    """The 95 % percentile interval of the mean."""
    if len(values) < 2:
        return np.nan, np.nan
    if len(values) > _MOST_RESAMPLED:  # then the resampled means are normal, and their table would be large
        spread = 1.96 * values.std() / len(values) ** 0.5
        return max(values.mean() - spread, values.min()), min(values.mean() + spread, values.max())
    low, high = np.percentile(_resampling_weights(len(values)) @ values, [2.5, 97.5])
    return float(low), float(high)


@lru_cache(maxsize=1)
def _resampling_weights(n_graphs: int) -> Array:
    """The same resamples for every method and every run."""
    return np.random.default_rng(0).multinomial(n_graphs, np.full(n_graphs, 1 / n_graphs), _RESAMPLES) / n_graphs
