"""What a method's results depend on, so that the cache can tell when they are out of date."""

import hashlib
import json
import os
import re
import sys
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib import metadata
from importlib.util import find_spec, source_from_cache
from itertools import product
from pathlib import Path
from typing import Any

from vgb_core.io.checksums import sha256_if_readable

LIBRARIES = ("numpy", "scipy", "numba")

_WORD = re.compile(r"\$\w+|\{\w+\}|[\w./-]+")  # a variable or a placeholder is a word of its own
_WRITTEN = re.compile(r"""(>>|\s\d?>)\s*["']?[\w./-]+|["'][^"'\n]+["'](, ?|\)\.open\()["'][wa]b?["']""")  # no input
_LARGEST_SCRIPT = 200_000  # bytes
_NOTES_PATTERN = "files-*.jsonl"
_LISTINGS = ("os.listdir", "os.scandir")
_PATH_ARGUMENT = {"open": 0, "import": 1, "ctypes.dlopen": 0} | dict.fromkeys(_LISTINGS, 0)  # of Python's audit events


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:32]


@cache
def package_digest(package: str) -> str:
    """Of all files in a package, which is not imported. It stays the same if the package moves."""
    spec = find_spec(package)
    assert spec and spec.origin
    folder = Path(spec.origin).parent
    files = sorted(path for path in folder.rglob("*") if "__pycache__" not in path.parts)
    return digest([(path.relative_to(folder).as_posix(), sha256_if_readable(path)) for path in files])


@cache
def project_digest() -> str:
    """Of the code that reads graphs, solves and scores."""
    return digest(package_digest("vgb_core"), package_digest("baselines"), list(map(metadata.version, LIBRARIES)))


def command_digest(command: Sequence[str], cwd: Path) -> str:
    """Of the files and folders that a command names, and in turn of the files and modules that such a script names."""
    words = [*command, *_WORD.findall(" ".join(command[1:]))]
    versions: dict[Path, object] = {path: sha256_if_readable(path) for path in _files_behind(words, cwd)}
    for folder in (cwd / word for word in words if word.strip("/") and os.path.isdir(cwd / word)):  # noqa: PTH112
        files = (path for path in folder.rglob("*") if path.is_file() and "__pycache__" not in path.parts)
        versions[folder] = sorted((str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in files)
    return digest(sorted(versions.items()))


def _files_behind(words: Iterable[str], cwd: Path) -> set[Path]:
    found, waiting = set(), list(_named_files(words, {cwd}, ".py"))
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _named_files(_script_words(path), {cwd, path.parent}, path.suffix)
    return found


def _named_files(words: Iterable[str], folders: set[Path], suffix: str) -> Iterator[Path]:
    """A word may be a path, a path without its suffix, or a Python module or package. A log is no input."""
    for word, folder in product(set(words), folders):
        module = word.strip(".").replace(".", "/")
        for name in {word, word.lstrip("/"), word + suffix, module + suffix}:  # `$HERE/solver` has the word `/solver`
            if os.path.isfile(folder / name) and not name.endswith(".log"):  # noqa: PTH113 (Path raises on long words)
                yield (folder / name).resolve()
        if os.path.isfile(folder / module / "__init__.py"):  # noqa: PTH113
            yield from (folder / module).resolve().rglob("*.py")


def _script_words(path: Path) -> list[str]:
    with suppress(OSError, UnicodeDecodeError):
        if path.stat().st_size < _LARGEST_SCRIPT:
            return _WORD.findall(_WRITTEN.sub(" ", path.read_text("utf-8")))
    return []


def noted_files_changed(folder: Path) -> bool:
    """Whether a file that `FileNotes` noted in the folder has since been edited, made or removed."""
    lines = {line for notes in folder.glob(_NOTES_PATTERN) for line in notes.read_text("utf-8").splitlines()}
    try:
        notes = list(map(json.loads, lines))
        written = {name for use, name, _ in notes if use == "written"}
        inputs = ((name, state) for use, name, state in notes if use == "read" or name not in written)
        return any(_state(Path(name)) != state for name, state in inputs)
    except ValueError:
        return True


def _state(path: Path) -> str | None:
    """Of a file's content, or of the names in a folder, where a method may look for its newest weights."""
    with suppress(OSError):
        return digest(sorted(entry.name for entry in path.iterdir() if entry.name != "__pycache__"))
    return sha256_if_readable(path)


class FileNotes:
    """Notes each module, library and data file that a user's function reads, and each folder that it lists.

    The note is written before the file is read, so it outlasts a method that then hangs or crashes.
    """

    def __init__(self, folder: Path) -> None:
        self._notes = folder / _NOTES_PATTERN.replace("*", uuid.uuid4().hex)
        self._seen = {self._notes}
        self._active = False
        sys.addaudithook(self._hear)

    @contextmanager
    def taking(self) -> Iterator[None]:
        self._active = True
        try:
            yield
        finally:
            self._active = False

    def note_named(self, source: Path, cwd: Path) -> None:
        """Compiled code or another program may read these unheard. They count unless the function writes them."""
        for path in _files_behind([str(source)], cwd):
            self._note("named", path, _state(path))

    def _note(self, use: str, path: Path, state: str | None) -> None:
        with self._notes.open("a", encoding="utf-8") as notes:
            notes.write(json.dumps([use, str(path), state]) + "\n")

    def _hear(self, event: str, arguments: tuple[Any, ...]) -> None:
        if not self._active or event not in _PATH_ARGUMENT:
            return
        name = arguments[_PATH_ARGUMENT[event]]
        if not isinstance(name, str | bytes | os.PathLike):
            return
        name = os.fsdecode(name)
        if event == "os.listdir" and name in (*sys.path, *sys.path_importer_cache):  # an import, looking for a module
            return
        with suppress(ValueError):  # a compiled module stands for its source
            name = source_from_cache(name)
        path = Path(name).absolute()
        if path in self._seen or "__pycache__" in path.parts:
            return
        self._seen.add(path)
        if event == "open" and arguments[2] & (os.O_WRONLY | os.O_CREAT):
            self._note("written", path.resolve(), None)
        else:
            self._note("read", path, _state(path))


file_notes = cache(FileNotes)  # one in each process, since an audit hook cannot be removed
