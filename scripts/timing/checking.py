"""`vgb validate` and `vgb stats` beside the peer's commands, on the same folder, start-up included.

`validate` reads the first 400 graphs of `test_wild` with their g2o files, and `stats` the first 2,000. The peer uses
one worker unless told otherwise, and we use all cores, so both are timed by default and with equal workers.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

from timing.build import generate, measure
from timing.harness import print_header, print_row


def run() -> None:
    print_header("command", "graphs", "workers", "vgf seconds", "vgb seconds", "times faster", "by CPU time")
    with TemporaryDirectory() as temporary:
        data, tables = Path(temporary, "data"), Path(temporary, "tables")
        for command, count, made_with, flags in (
            ("validate", 400, [], []),
            ("stats", 2000, ["--no-g2o"], ["--out", tables]),
        ):
            generate("full", data, "--splits", "test_wild", "--limit", count, "--no-parquet", *made_with)
            call = (command, "--data", data, *flags)
            measure("vgb", *call)  # compiles, and fills the file cache for both
            peer = {workers: measure("vgf", *call, "--workers", workers) for workers in (1, 2)}
            for name, theirs, ours in (
                ("defaults", peer[1], measure("vgb", *call)),
                ("1", peer[1], measure("vgb", *call, "--workers", 1)),
                ("2", peer[2], measure("vgb", *call, "--workers", 2)),
            ):
                ratios = theirs.seconds / ours.seconds, theirs.cpu_seconds / ours.cpu_seconds
                print_row(command, count, name, theirs.seconds, ours.seconds, *ratios)
