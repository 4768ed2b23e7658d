"""Running a build."""

import errno
import shutil
import sys
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import takewhile
from operator import methodcaller
from os import PathLike
from typing import Any

from vgb_core.errors import InputError
from vgb_core.jobs import Pool
from vgb_core.progress import track
from vgb_gen.dataset.build import catalog
from vgb_gen.dataset.build.estimate import combine, estimate_split
from vgb_gen.dataset.build.tasks import SUFFIXES, GraphTask, ShardTask, stem_of
from vgb_gen.dataset.build.work import Work, plan_work
from vgb_gen.dataset.clean import remove_partial_files
from vgb_gen.dataset.design import Config
from vgb_gen.dataset.guard import locked
from vgb_gen.dataset.layout import SHARDS_DIR, files_under
from vgb_gen.dataset.shards import shards_by_split

_DISK_FULL = f"[Errno {errno.ENOSPC}]"
_DISK_FULL_LIMIT = 10  # failures, after which the rest is not tried
_WORKER_BYTES = 250e6  # before it has a graph
_LONG_PLANNING = 5000  # graphs


@dataclass
class BuildReport:
    n_made: int = 0  # graphs made in this run
    n_graphs: int = 0  # in the folder now
    failures: list[str] = field(default_factory=list)  # one line for each graph or shard that could not be made
    splits: list[str] = field(default_factory=list)  # those with graphs
    sharded_splits: list[str] = field(default_factory=list)  # those that the stock `load_dataset` reads


def build_dataset(
    config: Config | Mapping[str, Any] | str | PathLike[str],
    out: str | PathLike[str],
    *,
    splits: str | Sequence[str] | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    limit: int | None = None,
    overwrite: bool = False,
    max_memory_gb: float | None = None,
    g2o: bool = True,
    parquet: bool = True,
) -> BuildReport:
    """Make the graphs of `config` that `out` lacks or holds damaged, with their shards, index, manifest and card.

    `splits` takes shell-style patterns, and `limit` stops after that many more graphs. A folder whose graphs came
    from other parameters is refused, unless `overwrite`, which makes the selected splits afresh.
    """
    work = plan_work(
        config,
        out,
        splits=splits,
        limit=limit,
        overwrite=overwrite,
        max_memory_gb=max_memory_gb,
        g2o=g2o,
        parquet=parquet,
    )
    _warn_of_disk_space(work)
    order = _largest_first(work)
    with Pool(work.worker_count(workers), scheduler) as pool, locked(work.folder):
        if work.journal.is_outdated():
            raise InputError(f"{out}: another build changed this folder just now; run the command again")
        pool.prepare(len(order))
        remove_partial_files(work.folder)
        if not catalog.has_current_catalog(work):
            catalog.discard_splits(work)
            work.journal.save()  # before the manifest changes, since the journal may know its checksums from there
            catalog.write_catalog(work)
        with work.journal.recording():
            return _Build(work, pool).run(order)


def _warn_of_disk_space(work: Work) -> None:
    needed = combine([estimate_split(work, split) for split in work.missing]).disk_bytes
    free = shutil.disk_usage(next(path for path in (work.folder, *work.folder.parents) if path.exists())).free
    if needed > free:
        print(
            f"warning: this build takes about {needed / 1e9:.3g} GB, and {free / 1e9:.3g} GB are free", file=sys.stderr
        )


def _largest_first(work: Work) -> list[tuple[str, int]]:
    """(split, index) of the graphs to make, and then of those to check."""
    keys = [(split, index) for split, indices in work.missing.items() for index in indices]
    planning = track(keys, "planning", len(keys)) if len(keys) > _LONG_PLANNING else keys
    seconds = {(split, k): work.affordable_cost(work.plans[split].plan(k)).seconds for split, k in planning}
    keys.sort(key=lambda key: -seconds[key])
    return keys + [(split, index) for split, indices in work.doubtful.items() for index in indices]


class _Build:
    def __init__(self, work: Work, pool: Pool) -> None:
        self.work, self.pool, self.journal = work, pool, work.journal
        self.report = BuildReport()
        self.disk_full = 0

    def run(self, order: list[tuple[str, int]]) -> BuildReport:
        work, journal, report = self.work, self.journal, self.report
        journal.log(f"started: {len(order)} graphs to make or check")
        self._run_tasks("graphs", (self._graph_task(split, index) for split, index in order), len(order))
        shard_tasks = self._shard_tasks()
        self._run_tasks("shards", shard_tasks, len(shard_tasks))
        try:
            listed = catalog.write_catalog(work)
            catalog.remove_superseded(work, listed)
            journal.save()
            report.sharded_splits = list(shards_by_split(listed))
        except OSError as error:
            self._fail("the index, manifest and card", str(error))
        report.n_graphs, report.splits = len(journal.graphs), sorted({split for split, _ in journal.graphs})
        journal.log(f"ended: {report.n_made} graphs made, {len(report.failures)} failures")
        return report

    def _graph_task(self, split: str, index: int) -> GraphTask:
        """Its old record goes, so that a graph which fails now is in no index."""
        work, record = self.work, self.journal.graphs.pop((split, index), None)
        plan = work.plans[split].plan(index, record.attempt if record else 0)
        paths = [stem_of(plan.source, index, plan.graph_id) + end for end in SUFFIXES]
        known = {path: checksum for path in paths if (checksum := self.journal.checksum(path))}
        return GraphTask(work.folder, plan, work.generation_of(split), known, plan.cost.memory_bytes)

    def _shard_tasks(self) -> list[ShardTask]:
        """A split that has shards keeps them up to date, even in a build that asks for none."""
        sharded = shards_by_split(files_under(self.work.folder, SHARDS_DIR))
        tasks = [
            ShardTask(self.work.folder, shard, self.journal.checksum(shard.path))
            for split, records in catalog.records_by_split(self.work).items()
            if self.work.generation_of(split).write_parquet or split in sharded
            for shard in catalog.planned_shards(self.work, split, records.values())
            if not self.journal.is_unchanged(shard.path)
        ]
        for task in tasks:
            self.journal.files.pop(task.shard.path, None)
        return sorted(tasks, key=lambda task: -sum(member.size for member in task.shard.members))

    def _run_tasks(self, what: str, tasks: Iterable[GraphTask | ShardTask], total: int) -> None:
        outcomes = self.pool.run(
            methodcaller("run"),
            takewhile(lambda _: self.disk_full < _DISK_FULL_LIMIT, tasks),
            memory_of=lambda task: _WORKER_BYTES + task.memory_bytes,
            memory_budget=self.work.memory_budget,
            share_cores=True,
        )
        for outcome in track(outcomes, what, total) if total else ():
            if outcome.value is None:
                self._fail(outcome.job.name, str(outcome.error))
            else:
                entry, was_made = outcome.value
                self.journal.add(entry)
                self.report.n_made += was_made

    def _fail(self, name: str, error: str) -> None:
        self.disk_full += _DISK_FULL in error
        self.report.failures.append(f"{name}: {error}")
        self.journal.log(f"failed: {name}: {error}")
        print(f"failed: {name}: {error}", file=sys.stderr)
