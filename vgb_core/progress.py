"""The progress bar of every long job. It goes to stderr, which leaves stdout to results."""

import sys
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

Item = TypeVar("Item")

_LOG_LINE_SECONDS = 10


def track(items: Iterable[Item], description: str, total: int) -> Iterator[Item]:
    """Yield the items behind a bar or, where stderr is a file or a pipe, a line now and then."""
    if sys.stderr.isatty():
        from rich import progress
        from rich.console import Console

        with progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeElapsedColumn(),
            progress.TimeRemainingColumn(),
            console=Console(stderr=True),
            redirect_stdout=False,
        ) as bar:
            yield from bar.track(items, total=total, description=description)
        return
    reported = started = time.monotonic()
    for done, item in enumerate(items, 1):
        if done == total or time.monotonic() - reported > _LOG_LINE_SECONDS:
            reported = time.monotonic()
            print(f"{description}: {done}/{total} in {reported - started:.0f} s", file=sys.stderr)
        yield item


@contextmanager
def working(description: str) -> Iterator[None]:
    """For one long call, which has no steps to count: a line now and then while it runs."""
    done, started = threading.Event(), time.monotonic()

    def report() -> None:
        while not done.wait(_LOG_LINE_SECONDS):
            print(f"{description}: {time.monotonic() - started:.0f} s so far", file=sys.stderr)

    threading.Thread(target=report, daemon=True).start()
    try:
        yield
    finally:
        done.set()
