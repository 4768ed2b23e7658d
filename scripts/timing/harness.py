"""Clocks and tables for the sections."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits

from vgb_core.compiled import thread_limit


@contextmanager
def one_thread() -> Iterator[None]:
    with threadpool_limits(1), thread_limit(1):
        yield


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The least wall time of `repeats` calls."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    texts = [(f"{c:.3g}" if abs(c) < 1000 else f"{c:.0f}") if isinstance(c, float) else str(c) for c in cells]
    print("|", " | ".join(texts), "|", flush=True)
