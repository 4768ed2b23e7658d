import csv
import io

import numpy as np
import pandas as pd
import pytest
from markdown_it import MarkdownIt
from scipy import stats

from baselines.evaluation.benchmark import render
from baselines.evaluation.benchmark.leaderboard import leaderboard
from baselines.evaluation.benchmark.methods import choose_methods
from baselines.evaluation.tasks import TASKS
from vgb_cli.benchmark import print_markdown
from vgb_core.io.tables import csv_text

NAMES = ["=1+1", "@SUM(A1)", "<script>alert(1)</script>", "a|b", "**bold** [x](y)", "`a` &amp; _b_", r"\input{x}%$#^~"]


def results_of(errors):
    common = {"task": "rotation", "split": "s", "status": "ok", "seconds": 1.0}
    return pd.DataFrame(common | {"method": name, "rot_median_deg": e} for name in errors for e in errors[name])


def test_the_summary_of_a_split():
    errors = np.random.default_rng(0).lognormal(size=200)
    board = leaderboard(results_of({"floor": errors / 4, "worse": errors * 2, "better": errors}))
    assert board["method"].tolist() == ["better", "worse", "floor"]
    best, interval = board.iloc[0], stats.bootstrap([errors], np.mean, method="percentile", rng=1).confidence_interval
    expected = [errors.mean(), np.median(errors), np.mean(errors > 5), 200]
    assert best[["value", "median", "collapsed", "graphs"]].tolist() == pytest.approx(expected)
    assert best[["ci_low", "ci_high"]].tolist() == pytest.approx(list(interval), rel=0.02)


def test_a_split_that_is_wholly_too_large_is_still_counted():
    board = leaderboard(results_of({"a": [np.nan] * 3}).assign(status="too_large"))
    assert "0 graphs, 3 left out (3 by the size limit)" in render.markdown(board, [], [])
    assert "0 (3)" in render.latex(board, "us")


@pytest.fixture(scope="module")
def board():
    return leaderboard(results_of({name: [k, k + 1.0] for k, name in enumerate(NAMES)}))


def test_names_stay_text_in_markdown(board):
    tokens = MarkdownIt("commonmark").enable("table").parse(render.markdown(board, [], []))
    cells = [tokens[k + 5].children for k, token in enumerate(tokens) if token.type == "tr_open"][1:]
    assert ["".join(part.content for part in cell) for cell in cells] == NAMES
    assert {part.type for cell in cells for part in cell} <= {"text", "code_inline"}


def test_names_stay_text_in_csv(board):
    names = [row["method"] for row in csv.DictReader(io.StringIO(csv_text(board)))]
    assert names == ["'=1+1", "'@SUM(A1)", *NAMES[2:]]


def test_names_stay_text_in_latex(board):
    text = render.latex(board, "a_b")
    assert r"\texttt{\symbol{92}input\{x\}\%\$\#\symbol{94}\symbol{126}}" in text
    assert {line.replace(r"\&", "").count("&") for line in text.splitlines() if line.endswith(r"\\")} == {1}


@pytest.mark.parametrize(
    ("specs", "names"),
    [
        (["LUD"], ["lud@gt_rot", "lud@l1_irls", "lud@robust"]),
        (["l*@gt_rot"], ["linear_cross@gt_rot", "lud@gt_rot"]),
        (["floor", "=1+1=a.b:c"], ["=1+1@gt_rot", "=1+1@l1_irls", "=1+1@robust"]),
    ],
)
def test_rows_from_what_is_typed(specs, names):
    assert [row.name for row in choose_methods([TASKS["translation"]], specs, [])] == [*names, "floor"]


def test_a_users_method_stands_beside_the_built_in_ones_by_default():
    assert {"a:b", "l1_irls", "robust"} < {row.name for row in choose_methods([TASKS["rotation"]], ["a:b"], [])}


@pytest.mark.parametrize("terminal", [True, False])
def test_a_terminal_shows_an_error_as_it_was(terminal, capsys, monkeypatch):
    error = "TypeError: '<' is not `>`"
    monkeypatch.setattr("sys.stdout.isatty", lambda: terminal)
    print_markdown(render.markdown_name(error))
    assert (capsys.readouterr().out == error) == terminal
