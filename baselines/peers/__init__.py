"""Other libraries' solvers as functions of `Measurements`, for comparison. Each module needs its library."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass


@dataclass
class Stopwatch:
    """Pass one to a peer to learn the time of its solve calls alone, without the building of their input."""

    clock: Callable[[], float] = time.perf_counter
    seconds: float = 0.0


@contextmanager
def timed(watch: Stopwatch | None) -> Iterator[None]:
    watch = watch or Stopwatch()
    started = watch.clock()
    yield
    watch.seconds += watch.clock() - started
