"""The kinds of method. Each gives its result for one case, in a worker, and a version for the cache."""

import inspect
import sys
import uuid
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from importlib import import_module, metadata
from operator import attrgetter
from pathlib import Path
from pkgutil import resolve_name
from typing import Any, Protocol

from baselines.evaluation.benchmark.clock import Clock
from baselines.evaluation.benchmark.exchange import RESULT_SUFFIXES, read_result
from baselines.evaluation.benchmark.samples import Sample
from baselines.evaluation.benchmark.versions import digest, file_notes, package_digest
from baselines.evaluation.tasks import Task
from vgb_core import InputError
from vgb_core.arrays import Array


@dataclass(frozen=True)
class Case:
    """One method's task on one sample. The method itself gets only `measurements` and `further`."""

    task: Task
    file: Sample
    measurements: Any
    further: dict[str, Array]
    clock: Clock
    cache_folder: Path
    scratch: Path

    def timed(self, function: Callable[..., Any], **options: object) -> Any:
        with self.clock.running():
            return function(self.measurements, *self.further.values(), **options)


class Call(Protocol):
    def run(self, case: Case) -> Any: ...

    def version(self) -> str:
        """Changes with whatever decides the results, apart from the sample and this project's own code."""


@dataclass(frozen=True)
class Baseline:
    name: str
    target: str  # its `module:function`

    def run(self, case: Case) -> Any:
        function = resolve_name(self.target)  # imported before the clock starts
        return (
            case.timed(resolve_name(case.task.solver), method=self.name) if case.task.solver else case.timed(function)
        )

    def version(self) -> str:
        return ""


@dataclass(frozen=True)
class Floor:
    def run(self, case: Case) -> Any:
        assert case.task.floor
        with case.clock.running():
            return case.task.floor(case.file.read(), case.measurements)

    def version(self) -> str:
        return ""


@dataclass(frozen=True)
class Extra:
    """A function of this project that needs a further library."""

    target: str
    library: str

    def run(self, case: Case) -> Any:
        return case.timed(resolve_name(self.target))

    def version(self) -> str:
        return digest(package_digest(self.target.partition(".")[0]), metadata.version(self.library))


@dataclass(frozen=True)
class UserFunction:
    module: str
    attribute: str
    folder: Path  # searched for the module first
    cwd: Path

    def run(self, case: Case) -> Any:
        with chdir(self.cwd), file_notes(case.cache_folder).taking():
            return case.timed(self._load())

    def version(self) -> str:
        """The files that it reads are noted as it runs."""
        return digest(sys.path)

    def check(self, cache_folder: Path, arguments: list[str]) -> None:
        file_notes(cache_folder).note_named(self.folder / f"{self.module.replace('.', '/')}.py", self.cwd)
        with chdir(self.cwd), file_notes(cache_folder).taking():
            function = self._load()
        try:
            inspect.signature(function).bind(*arguments)
        except TypeError as error:
            raise InputError(f"it must be callable as {self.attribute}({', '.join(arguments)}): {error}") from error
        except ValueError:  # a compiled function, which has no signature to check
            pass

    def _load(self) -> Any:
        sys.dont_write_bytecode = True  # Python would miss an edit within the same second that keeps the file's size
        if str(self.folder) not in sys.path[:1]:
            sys.path.insert(0, str(self.folder))
        return attrgetter(self.attribute)(import_module(self.module))


@dataclass(frozen=True)
class Predictions:
    """Results made elsewhere. They are scored again in every run, which costs no more than their checksums would."""

    folder: Path

    def run(self, case: Case) -> Any:
        case.clock.seconds = float("nan")
        folder = self.folder / case.file.split
        for name in (case.file.code, case.file.name):
            for suffix in RESULT_SUFFIXES:
                if (path := folder / f"{name}{suffix}").is_file():
                    return read_result(path, case.task)
        raise InputError(f"no prediction {case.file.code} or {case.file.name} in {self.folder.name}/{folder.name}")

    def version(self) -> str:
        return uuid.uuid4().hex
