"""One method on one graph. This is what a worker runs."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from baselines.evaluation.benchmark.calls import Case, UserFunction
from baselines.evaluation.benchmark.clock import Clock
from baselines.evaluation.benchmark.graphs import GraphFile
from baselines.evaluation.benchmark.methods import Method
from baselines.evaluation.tasks import FAILED, TASKS
from vgb_core import InputError
from vgb_core.jobs import Outcome

Record = dict[str, Any]  # status, error, seconds and the metrics


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    # These depend on the graph and the task alone, so every method loses the same graphs.
    TOO_LARGE = "too_large"
    NOT_APPLICABLE = "not_applicable"
    UNREADABLE = "unreadable"


FAILURES = (Status.FAILED, Status.TIMED_OUT)


@dataclass(frozen=True)
class Trial:
    method: Method
    file: GraphFile
    time_limit: float
    cache_folder: Path
    scratch: Path


def run_trial(trial: Trial) -> Record:
    """Whatever the method raises is left to the pool, which reports it as it does a crash."""
    if (left_out := _worst_record(trial))["status"] != Status.FAILED:
        return left_out
    task, graph, clock = TASKS[trial.method.task], trial.file.read(), Clock(trial.time_limit)
    inputs = task.measurements(graph), task.further_inputs(graph, trial.method.variant)
    prediction = trial.method.call.run(Case(task, trial.file, *inputs, clock, trial.cache_folder, trial.scratch))
    return {"status": Status.OK, "seconds": clock.seconds} | task.score(graph, prediction)


def record_of(outcome: Outcome[Trial, Record]) -> Record:
    if outcome.value is not None:
        return outcome.value
    record = _worst_record(outcome.job)
    if record["status"] == Status.FAILED and outcome.timed_out:
        limit = outcome.job.time_limit
        return record | {"status": Status.TIMED_OUT, "error": f"over the time limit of {limit:g} s", "seconds": limit}
    return {"error": str(outcome.error)[:500]} | record


def check_function(trial: Trial) -> None:
    """Import a user's function, and see that it takes the task's arguments."""
    assert isinstance(trial.method.call, UserFunction)
    trial.method.call.check(trial.cache_folder, ["measurements", *TASKS[trial.method.task].further])


def _worst_record(trial: Trial) -> Record:
    """What a failure scores, or why this graph cannot be part of the task."""
    task = TASKS[trial.method.task]
    try:
        graph = trial.file.read()
    except InputError as error:
        return {"status": Status.UNREADABLE, "error": str(error)}
    try:
        task.check_measurements(graph)
        return {"status": Status.FAILED} | task.score(graph, FAILED)
    except InputError as error:
        return {"status": Status.NOT_APPLICABLE, "error": str(error)}
