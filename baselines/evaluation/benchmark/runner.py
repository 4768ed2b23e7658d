"""Running every method on every graph, from where an earlier run stopped."""

import platform
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from importlib import metadata
from os import PathLike
from pathlib import Path

import pandas as pd
from filelock import FileLock, Timeout

from baselines.evaluation.benchmark.cache import CACHE_FOLDER, RowCache, current_folder
from baselines.evaluation.benchmark.calls import Call, Extra, Predictions, UserFunction
from baselines.evaluation.benchmark.clock import UNCOUNTED_SECONDS
from baselines.evaluation.benchmark.graphs import GraphFile, list_graphs
from baselines.evaluation.benchmark.methods import Method, choose_methods
from baselines.evaluation.benchmark.report import Report, output_folder, write_report
from baselines.evaluation.benchmark.trial import Record, Status, Trial, check_function, record_of, run_trial
from baselines.evaluation.benchmark.versions import LIBRARIES
from baselines.evaluation.tasks import find_task
from vgb_core import InputError
from vgb_core.jobs import Outcome, Pool
from vgb_core.progress import track

MAX_NODES = 3000
MAX_NODES_PGO = 1500
TIME_LIMIT = 300.0

_LONGEST_TIME_LIMIT = 1e6


def run_benchmark(
    data: str | PathLike[str],
    out: str | PathLike[str] | None = None,
    *,
    splits: Sequence[str] | None = None,
    tasks: Sequence[str] | None = None,
    methods: Sequence[str] | None = None,
    predictions: Sequence[str | PathLike[str]] | None = None,
    max_nodes: int = MAX_NODES,
    max_nodes_pgo: int = MAX_NODES_PGO,
    time_limit: float = TIME_LIMIT,
    limit: int | None = None,
    fresh: bool = False,
    workers: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Do what `vgb benchmark` does. The arguments are its options."""
    started = time.monotonic()
    if not 0 < time_limit <= _LONGEST_TIME_LIMIT:
        raise InputError(f"time limit: should be above 0 and at most {_LONGEST_TIME_LIMIT:.0f} s, not {time_limit:g}")
    for name, count in (("max nodes", max_nodes), ("max nodes pgo", max_nodes_pgo), ("limit", limit or 0)):
        if count < 0:
            raise InputError(f"{name}: should be 0 or more, not {count}")
    chosen = [find_task(name) for name in dict.fromkeys(name.lower() for name in _listed(tasks))]
    rows = choose_methods(chosen or None, _listed(methods), _listed(predictions))
    size_limits = {row.task: min(max_nodes, max_nodes_pgo) if row.task == "pgo" else max_nodes for row in rows}
    with Pool(workers, scheduler):  # refuses a wrong count or address before any work is done
        graphs, unreadable = list_graphs(Path(data), splits)
    folder = output_folder(Path(data), out)
    try:
        lock = FileLock(folder / CACHE_FOLDER / "lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"another benchmark is writing to {folder}; wait for it, or choose another --out") from None
    with lock, tempfile.TemporaryDirectory(prefix="vgb-", ignore_cleanup_errors=True) as scratch:
        folders = {call: current_folder(folder, call) for call in {row.call for row in rows}}
        forget = {file.checksum for file in graphs} if fresh else set()
        caches = {row: RowCache(folders[row.call], row, forget) for row in rows}
        run = _Run(caches, size_limits, time_limit, Path(scratch), workers, scheduler)
        covered = run.covered(graphs, limit)
        n_run = run.complete(covered)
        libraries = {"viewgraphbench", *LIBRARIES} | {row.call.library for row in rows if isinstance(row.call, Extra)}
        facts = {
            "data": Path(data).resolve().name,
            "generators": dict(Counter(file.generator for file in covered)),
            "graphs": dict(Counter(file.split for file in covered)),
            "graphs_not_yet_run": len(graphs) - len(covered),
            "unreadable": unreadable,
            "methods": {task: [row.name for row in rows if row.task == task] for task in size_limits},
            "max_nodes": size_limits,
            "time_limit": time_limit,
            "results_computed": n_run,
            "seconds": round(time.monotonic() - started, 1),
            "versions": {name: metadata.version(name) for name in sorted(libraries)},
            "python": sys.version.split()[0],
            "platform": platform.platform(),
        }
        return write_report(folder, run.results(covered), facts)


def _listed(values: Sequence[str | PathLike[str]] | None) -> list[str]:
    return [str(values)] if isinstance(values, str | PathLike) else list(map(str, values or ()))


@dataclass(frozen=True)
class _Run:
    caches: Mapping[Method, RowCache]
    size_limits: Mapping[str, int]
    time_limit: float
    scratch: Path
    workers: int | None
    scheduler: str | None

    def covered(self, graphs: list[GraphFile], limit: int | None) -> list[GraphFile]:
        """The graphs that all methods have been tried on, and `limit` more. All rows are over the same graphs."""
        solvers = [row for row in self.caches if not isinstance(row.call, Predictions)]
        new = [
            file.path
            for file in graphs
            if any(self._fits(row, file) and file.checksum not in self.caches[row] for row in solvers)
        ]
        postponed = set() if limit is None else set(new[limit:])
        return [file for file in graphs if file.path not in postponed]

    def complete(self, graphs: list[GraphFile]) -> int:
        """Run what the cache lacks. A user's method has workers of its own, so it cannot disturb another's row."""
        batches: dict[Call | None, list[Trial]] = {}
        for file in graphs:
            for row, cache in self.caches.items():
                if self._fits(row, file) and not cache.holds(file.checksum, self.time_limit):
                    trial = Trial(row, file, self.time_limit, cache.folder, self.scratch)
                    batches.setdefault(row.call if row.runs_users_code else None, []).append(trial)
        total = sum(map(len, batches.values()))
        users_first = [batches[call] for call in sorted(batches, key=lambda call: call is None)]
        with closing(self._outcomes(users_first)) as outcomes:
            for outcome in track(outcomes, "running methods", total):
                self.caches[outcome.job.method].add(outcome.job.file.checksum, record_of(outcome))
        return total

    def results(self, graphs: list[GraphFile]) -> pd.DataFrame:
        """One row for each graph and method."""
        frames = []
        for row, cache in self.caches.items():
            names = {"task": row.task, "method": row.name, "status": Status.TOO_LARGE, "error": None, "seconds": None}
            records = (cache[file.checksum] if self._fits(row, file) else {} for file in graphs)
            frames.append(
                pd.DataFrame(
                    {"split": file.split, "graph_id": file.graph_id} | file.columns | names | record
                    for file, record in zip(graphs, records, strict=True)
                )
            )
        return pd.concat(frames, ignore_index=True)

    def _fits(self, row: Method, file: GraphFile) -> bool:
        return file.n_nodes <= self.size_limits[row.task]

    def _outcomes(self, batches: list[list[Trial]]) -> Generator[Outcome[Trial, Record]]:
        for trials in batches:
            with Pool(self.workers, self.scheduler) as pool:
                functions = {t.method.task: t for t in trials if isinstance(t.method.call, UserFunction)}
                for check in pool.run(check_function, functions.values(), time_limit=UNCOUNTED_SECONDS):
                    if check.error:
                        raise InputError(f"cannot use the method {check.job.method.base_name}: {check.error}")
                yield from pool.run(run_trial, trials, time_limit=max(UNCOUNTED_SECONDS, self.time_limit))
