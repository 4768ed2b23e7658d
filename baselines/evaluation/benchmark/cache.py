"""The results of earlier runs: a folder for each method, in it a file for each of its rows, and a line a sample."""

import json
import shutil
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from baselines.evaluation.benchmark.calls import Call
from baselines.evaluation.benchmark.methods import Method, with_variant
from baselines.evaluation.benchmark.trial import Record, Status
from baselines.evaluation.benchmark.versions import digest, noted_files_changed, project_digest
from vgb_core.io.atomic import write_text

CACHE_FOLDER = ".vgb-cache"


def current_folder(out: Path, call: Call, libraries: Mapping[str, str]) -> Path:
    """The method's folder, emptied if the method or this project has changed since it was filled."""
    folder = out / CACHE_FOLDER / digest(call)
    stamp = folder / f"version-{digest(project_digest(), libraries, call.version())}"
    if folder.exists() and (not stamp.exists() or noted_files_changed(folder)):
        shutil.rmtree(folder)
    folder.mkdir(parents=True, exist_ok=True)
    stamp.touch()
    return folder


class RowCache:
    """The records of one row of the tables, by the sample's checksum."""

    def __init__(self, folder: Path, method: Method, forget: set[str]) -> None:
        self.folder = folder
        self._path = folder / f"{with_variant(method.task, method.variant)}.jsonl"
        self._lines: dict[str, str] = {}  # as text, in a tenth of the memory
        for line in self._path.read_text("utf-8", errors="replace").splitlines() if self._path.exists() else ():
            with suppress(ValueError, TypeError):  # a line that a killed run cut short
                checksum, _ = json.loads(line)
                if checksum not in forget:
                    self._lines[checksum] = line + "\n"
        write_text(self._path, "".join(self._lines.values()))

    def __contains__(self, checksum: str) -> bool:
        return checksum in self._lines

    def __getitem__(self, checksum: str) -> Record:
        return json.loads(self._lines[checksum])[1]

    def add(self, checksum: str, record: Record) -> None:
        self._lines[checksum] = json.dumps([checksum, record]) + "\n"
        with self._path.open("a", encoding="utf-8") as file:
            file.write(self._lines[checksum])

    def holds(self, checksum: str, time_limit: float) -> bool:
        """Whether a run under this limit would give the same record. An error may have had a cause outside the
        method, such as a full memory or a missing package, so it is tried again."""
        if checksum not in self:
            return False
        record = self[checksum]
        if record["status"] == Status.OK:
            return not record["seconds"] > time_limit
        if record["status"] == Status.TIMED_OUT:
            return bool(record["seconds"] >= time_limit)
        return bool(record["status"] == Status.NOT_APPLICABLE)
