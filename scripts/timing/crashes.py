"""`vgb generate` on `smoke` with two workers, killed twenty times without warning and then run to its end.

Each kill comes at a random moment of what an undisturbed build takes. A build that finishes first is compared with the
undisturbed one, file by file, and the next starts afresh.
"""

import random
import shutil
import subprocess
from pathlib import Path
from tempfile import TemporaryDirectory

from timing.build import generate, measure, start
from timing.harness import print_header, print_row
from vgb_core.io.checksums import sha256_file
from vgb_gen.dataset.layout import LOG_FILE, STATE_DIR, files_under

_KILLS = 20


def run() -> None:
    with TemporaryDirectory() as temporary:
        calm, out = Path(temporary, "calm"), Path(temporary, "out")
        seconds = min(generate("smoke", calm, "--workers", 2).seconds for _ in range(2))
        command, moments, kills, verdicts = ("generate", "--out", out, "--workers", 2), random.Random(0), 0, []
        while kills < _KILLS:
            with start("vgb", *command) as build:
                try:
                    verdicts.append(build.wait(moments.uniform(0, seconds)) == 0 and _contents(out) == _contents(calm))
                    shutil.rmtree(out)
                except subprocess.TimeoutExpired:
                    build.kill()
                    kills += 1
        measure("vgb", *command)
        verdicts.append(_contents(out) == _contents(calm))
        print_header("kills", "builds finished", "with the undisturbed bytes")
        print_row(kills, len(verdicts), sum(verdicts))


def _contents(folder: Path) -> dict[str, str]:
    paths = (path for path in files_under(folder) if not path.startswith((STATE_DIR, LOG_FILE)))
    return {path: sha256_file(folder / path) for path in paths}
