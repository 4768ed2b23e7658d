"""`vgb pnp generate --config full` on two workers, as a whole command. It writes 6.7 GB, which it deletes again.

Memory is the peak of the command and its workers together.
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

from timing.build import folder_bytes, measure
from timing.harness import print_header, print_row


def run() -> None:
    with TemporaryDirectory() as temporary:
        measure("vgb", "pnp", "generate", "--out", Path(temporary, "smoke"))  # compiles the kernels
        out = Path(temporary, "full")
        usage = measure("vgb", "pnp", "generate", "--config", "full", "--out", out, "--workers", 2)
        total = json.loads((out / "stats/summary.json").read_text())["total"]
        print_header("samples", "correspondences", "seconds", "CPU seconds", "GB of memory", "GB on disk")
        print_row(
            total["samples"], total["correspondences"], *usage[:2], usage.total_bytes / 1e9, folder_bytes(out) / 1e9
        )
        print_header("deviation", "largest", "bound")
        for name, figures in json.loads((out / "validation_report.json").read_text())["deviations"].items():
            print_row(name, figures["largest"], figures["bound"])
