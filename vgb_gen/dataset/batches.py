"""Spreading the reading of a folder's files over workers."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

from vgb_core.jobs import Pool, core_count
from vgb_core.progress import track

Item = TypeVar("Item")
Value = TypeVar("Value")

_BATCHES_PER_WORKER = 16
_MAX_BATCH = 64
_START_SECONDS = 3  # of work, which make it worth starting another process


def map_items(
    function: Callable[[Item], Value], items: Sequence[Item], description: str, workers: int | None, seconds: float
) -> Iterator[Value]:
    """`function(item)` for each item, in order. `seconds` is about the time that one core would take for all."""
    workers = min(core_count(), math.ceil(seconds / _START_SECONDS) or 1) if workers is None else workers
    yield from track(_values(function, items, workers), description, len(items))


def _values(function: Callable[[Item], Value], items: Sequence[Item], workers: int) -> Iterator[Value]:
    if workers == 1:
        yield from map(function, items)
        return
    with Pool(workers) as pool:
        size = min(len(items) // (workers * _BATCHES_PER_WORKER) + 1, _MAX_BATCH)
        batches = ((start, items[start : start + size]) for start in range(0, len(items), size))
        early: dict[int, list[Value]] = {}
        due = 0
        for outcome in pool.run(lambda batch: list(map(function, batch[1])), batches):
            if outcome.value is None:
                raise ChildProcessError(outcome.error)
            early[outcome.job[0]] = outcome.value
            while due in early:
                yield from early.pop(due)
                due += size
