"""Writing the truth-free inputs of a dataset, for methods that run elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Literal

from baselines.evaluation.benchmark.exchange import write_input
from baselines.evaluation.benchmark.graphs import GraphFile, list_graphs
from baselines.evaluation.benchmark.methods import with_variant
from baselines.evaluation.tasks import TASKS, find_task
from vgb_core import InputError, MissingArrayError
from vgb_core.errors import unknown_name
from vgb_core.io.atomic import make_output_folder
from vgb_core.io.folder import path_inside
from vgb_core.io.npz import read_arrays
from vgb_core.jobs import Pool
from vgb_core.progress import track

DEFAULT_VARIANT = "l1_irls"  # true rotations would give away the answer of the rotation task


@dataclass(frozen=True)
class _Job:
    file: GraphFile
    settings: list[tuple[str, str | None]]  # tasks, each with its variant
    out: Path
    suffix: str


def write_inputs(
    data: str | PathLike[str],
    out: str | PathLike[str],
    *,
    splits: Sequence[str] | None = None,
    tasks: Sequence[str] | None = None,
    file_format: Literal["npz", "json"] = "npz",
    workers: int | None = None,
) -> tuple[int, list[str]]:
    """Write `out/TASK/SPLIT/CODE.npz`. Returns the number of files, and a line about each graph that failed."""
    settings = [_setting(name) for name in tasks or TASKS]
    with Pool(workers) as pool:
        graphs, problems = list_graphs(Path(data), splits)
        make_output_folder(Path(out))
        jobs = [_Job(file, settings, Path(out).resolve(), f".{file_format}") for file in graphs]
        outcomes = list(track(pool.run(_write_graph, jobs), "writing inputs", len(jobs)))
    problems += [f"{outcome.job.file.name}: {outcome.error}" for outcome in outcomes if outcome.error]
    written = sum(outcome.value or 0 for outcome in outcomes)
    if not written and not problems:
        raise InputError(f"no graph of {data} has the measurements for {', '.join(tasks or TASKS)}")
    return written, problems


def _setting(name: str) -> tuple[str, str | None]:
    task_name, _, variant = name.lower().partition("@")
    task = find_task(task_name)
    if variant and variant not in task.variants:
        raise InputError(unknown_name(f"variant of the {task.name} task", variant, task.variants))
    return task.name, (variant or DEFAULT_VARIANT) if task.variants else None


def _write_graph(job: _Job) -> int:
    graph, written = job.file.read(), 0
    for task, variant in job.settings:
        try:
            measurements = TASKS[task].measurements(graph)
        except MissingArrayError:
            continue
        path = path_inside(job.out, f"{with_variant(task, variant)}/{job.file.split}/{job.file.code}{job.suffix}")
        if path.exists() and job.suffix == ".npz" and not read_arrays(path, only=["n_nodes"]):  # a prediction
            raise InputError(f"{path} is not an input file, and would be replaced; choose another --out")
        path.parent.mkdir(parents=True, exist_ok=True)
        write_input(measurements, TASKS[task].further_inputs(graph, variant), path)
        written += 1
    return written
