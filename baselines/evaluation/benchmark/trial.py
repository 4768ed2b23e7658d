"""One method on one sample. This is what a worker runs."""

from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import Any

from baselines.evaluation.benchmark.calls import Case, UserFunction
from baselines.evaluation.benchmark.clock import Clock
from baselines.evaluation.benchmark.learned import Checkpoint
from baselines.evaluation.benchmark.methods import Method
from baselines.evaluation.benchmark.samples import Sample
from baselines.evaluation.tasks import FAILED, Task
from vgb_core import InputError
from vgb_core.errors import NotApplicableError
from vgb_core.jobs import Outcome

Record = dict[str, Any]  # status, error, seconds and the metrics


class Status(StrEnum):
    OK = "ok"
    FAILED = "failed"
    TIMED_OUT = "timed_out"
    NOT_APPLICABLE = "not_applicable"  # the task, or a method that says so and then has no rank
    TOO_LARGE = "too_large"
    UNREADABLE = "unreadable"


FAILURES = (Status.FAILED, Status.TIMED_OUT)


@dataclass(frozen=True)
class Trial:
    method: Method
    task: Task
    file: Sample
    time_limit: float
    cache_folder: Path
    scratch: Path


def run_trial(trial: Trial) -> Record:
    """A method's error is left to the pool, which reports it as it does a crash."""
    if (left_out := _worst_record(trial))["status"] != Status.FAILED:
        return left_out
    task, graph, clock = trial.task, trial.file.read(), Clock(trial.time_limit)
    inputs = task.measurements(graph), task.further_inputs(graph, trial.method.variant)
    try:
        prediction = trial.method.call.run(Case(task, trial.file, *inputs, clock, trial.cache_folder, trial.scratch))
    except NotApplicableError as error:
        return {"status": Status.NOT_APPLICABLE, "error": str(error)[:500]}
    record = {"status": Status.OK, "seconds": clock.seconds} | task.score(graph, prediction)
    return record | dict(task.keep(graph, prediction, trial.cache_folder) if task.keep else {})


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
    assert isinstance(trial.method.call, UserFunction | Checkpoint)
    trial.method.call.check(trial.cache_folder, [trial.task.first_argument, *trial.task.further])


def _worst_record(trial: Trial) -> Record:
    """What a failure scores, or why this sample cannot be part of the task."""
    task = trial.task
    try:
        graph = trial.file.read()
    except InputError as error:
        return {"status": Status.UNREADABLE, "error": str(error)}
    try:
        task.check_measurements(graph)
        return {"status": Status.FAILED} | task.score(graph, FAILED)
    except InputError as error:
        return {"status": Status.NOT_APPLICABLE, "error": str(error)}
