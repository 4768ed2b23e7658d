"""The errors that name a user's mistake. The command line prints each as one line and exits with 2."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from pathlib import Path


class InputError(ValueError):
    """A file, key or value that is refused. The message names it and the cause."""


class MissingArrayError(InputError):
    """The graph lacks an array that the caller needs."""


class NotApplicableError(InputError):
    """A method is not meant for this kind of input. A benchmark shows that, and counts no failure."""


class FileError(InputError):
    """Its message starts with the file."""


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Puts the file that is being read before a refusal, unless an inner block has named another."""
    try:
        yield
    except FileError:
        raise
    except InputError as error:
        raise FileError(f"{path}: {error}") from error
    except OSError as error:
        raise FileError(f"{path}: {error.strerror or error}") from error


def unknown_name(kind: str, name: object, valid: Iterable[str]) -> str:
    """A message that names what was not found, the nearest valid name and all the others."""
    choices = list(valid)
    nearest = get_close_matches(str(name).lower(), choices, n=1)
    hint = f" (did you mean {nearest[0]!r}?)" if nearest else ""
    return f"unknown {kind} {name!r}{hint}; choose from {', '.join(choices) or 'nothing'}"
