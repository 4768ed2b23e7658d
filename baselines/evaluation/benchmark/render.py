"""The leaderboard as Markdown and LaTeX. Names come from users, and stay text in both."""

import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from baselines.evaluation.benchmark.methods import FLOOR
from baselines.evaluation.benchmark.suite import Suite
from baselines.evaluation.benchmark.view_graphs import VIEW_GRAPHS
from baselines.evaluation.tasks import Table
from vgb_core.io.tables import markdown_table
from vgb_core.wording import count_of

_LATEX_SPLITS = 3  # columns that fit across a page
_LATEX_ESCAPES = {c: "\\" + c for c in "#$%&_{}"} | {c: rf"\symbol{{{ord(c)}}}" for c in '\\^~<>|"`'}


def markdown(board: pd.DataFrame, preamble: list[str], notes: list[str], suite: Suite = VIEW_GRAPHS) -> str:
    parts = ["# Leaderboard", *preamble]
    for table, rows in _tables(board, suite):
        parts.append(f"## {table.title}")
        for split, ranking in rows.groupby("split", sort=False):
            first = ranking.iloc[ranking["left_out"].argmin()]
            counts = f"{count_of(first[suite.plural], suite.noun)}, {first['left_out']} left out"
            counts += f" ({first['too_large']} by the size limit)" if first["too_large"] else ""
            parts += [f"### {markdown_name(split)}: {counts}", _markdown_ranking(table, ranking)]
    if notes:
        parts += [f"## Failures and {suite.plural} left out", "\n".join(f"- {note}" for note in notes)]
    return "\n\n".join(parts) + "\n"


def markdown_name(name: object) -> str:
    """As code if it is plain, and otherwise with a character reference for all that could be markup."""
    text = " ".join(str(name).split())
    if re.fullmatch(r"[^<>&|`\\]+", text):
        return f"`{text}`"
    return re.sub(r"[^\w ,;'-]|_", lambda found: f"&#{ord(found[0])};", text)


def latex(board: pd.DataFrame, source: str, suite: Suite = VIEW_GRAPHS) -> str:
    """A float for each table and every few splits. It needs no package."""
    floats = []
    for table, rows in _tables(board, suite):
        splits = list(rows["split"].unique())
        for start in range(0, len(splits), _LATEX_SPLITS):
            columns = rows[rows["split"].isin(splits[start : start + _LATEX_SPLITS])]
            floats.append(_latex_table(table, columns, source, suite.plural))
    return "\n".join(floats)


def _tables(board: pd.DataFrame, suite: Suite) -> Iterator[tuple[Table, pd.DataFrame]]:
    for task in suite.tasks.values():
        for table in task.tables:
            if len(rows := board[(board["task"] == task.name) & (board["metric"] == table.metric)]):
                yield table, rows


def _number(value: float, table: Table | None = None) -> str:
    if pd.isna(value):
        return "-"
    return f"{value:.3f}" if table and table.higher_is_better else f"{value:.3g}" if value < 999 else f"{value:.0f}"


def _interval(row: Any, table: Table) -> str:
    return "" if pd.isna(row["ci_low"]) else f"[{_number(row['ci_low'], table)}, {_number(row['ci_high'], table)}]"


def _markdown_ranking(table: Table, ranking: pd.DataFrame) -> str:
    spread = [] if table.collapsed_at is None else ["median", "collapsed"]
    common = ranking["left_out"].min()
    partial = ["not applicable"] if (ranking["left_out"] > common).any() else []
    further = [*table.beside.values(), *table.medians.values()]
    lines = [["#", "method", "mean", "95 %", *spread, *further, "failures", *partial, "seconds"]]
    for row in ranking.to_dict("records"):
        is_floor = row["method"] == FLOOR
        collapsed = "-" if pd.isna(row["collapsed"]) else f"{100 * row['collapsed']:.3g} %"
        lines.append(
            [
                "" if pd.isna(row["rank"]) else str(row["rank"]),
                "*floor (given the truth)*" if is_floor else markdown_name(row["method"]),
                _number(row["value"], table),
                _interval(row, table),
                *([_number(row["median"], table), collapsed] if spread else []),
                *(_number(row[name], table) for name in table.beside),
                *(_number(row[name]) for name in table.medians),
                str(row["failures"]),
                *([str(row["left_out"] - common)] if partial else []),
                _number(row["seconds"]),
            ]
        )
    return markdown_table(lines, 1)


def _latex_name(name: object) -> str:
    return rf"\texttt{{{' '.join(str(name).split()).translate(str.maketrans(_LATEX_ESCAPES))}}}"


def _latex_cell(row: Any, table: Table) -> str:
    value = _number(row["value"], table)
    value = rf"\textbf{{{value}}}" if pd.notna(row["rank"]) and row["rank"] == 1 else value
    return (
        value
        + (f"$^{{({row['failures']})}}$" if row["failures"] else "")
        + rf" {{\scriptsize {_interval(row, table)}}}"
    )


def _latex_table(table: Table, rows: pd.DataFrame, source: str, plural: str) -> str:
    firsts = rows.loc[rows.groupby("split", sort=False)["left_out"].idxmin()].to_dict("records")
    lines = [["method", *(_latex_name(row["split"]) for row in firsts)]]
    for method, results in rows.groupby("method", sort=False):
        name = r"\emph{floor (given the truth)}" if method == FLOOR else _latex_name(method)
        lines.append([name, *(_latex_cell(row, table) for row in results.to_dict("records"))])
    lines.append([f"{plural} (left out)", *(f"{row[plural]} ({row['left_out']})" for row in firsts)])
    header, *body, counts = (" & ".join(cells) + r" \\" for cells in lines)
    caption = (
        table.title.replace("%", r"\%") + rf". Mean over {plural}, its 95\,\% interval and, raised, the failures. "
        f"Generator: {_latex_name(source)}."
    )
    start = [r"\begin{table}", r"\centering", rf"\caption{{{caption}}}", rf"\begin{{tabular}}{{l{'r' * len(firsts)}}}"]
    rule = r"\hline"
    return "\n".join([*start, rule, header, rule, *body, rule, counts, rule, r"\end{tabular}", r"\end{table}", ""])
