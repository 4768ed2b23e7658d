"""Clocks and tables for the sections."""

import multiprocessing
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import psutil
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


def in_new_process(prepare: Callable[[], Callable[[], object]], threads: int) -> tuple[float, float]:
    """Seconds and gigabytes of the work that `prepare` returns. Memory is the peak above what `prepare` left."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_seconds_and_gigabytes, prepare, threads).result()


def _seconds_and_gigabytes(prepare: Callable[[], Callable[[], object]], threads: int) -> tuple[float, float]:
    work = prepare()
    held = [psutil.Process().memory_info().rss]

    def watch() -> None:
        while True:
            held.append(psutil.Process().memory_info().rss)
            time.sleep(0.01)

    threading.Thread(target=watch, daemon=True).start()
    with threadpool_limits(threads), thread_limit(threads):
        return seconds(work), (max(held) - held[0]) / 1e9


def print_header(*names: str) -> None:
    print()
    print_row(*names)
    print_row(*["---"] * len(names))


def print_row(*cells: object) -> None:
    texts = [(f"{c:.3g}" if abs(c) < 1000 else f"{c:.0f}") if isinstance(c, float) else str(c) for c in cells]
    print("|", " | ".join(texts), "|", flush=True)
