"""pycolmap, which an extra installs."""

from collections.abc import Iterator
from contextlib import contextmanager

from vgb_core.extras import import_extra

pycolmap = import_extra("pycolmap", "colmap")


@contextmanager
def quiet() -> Iterator[None]:
    """Without COLMAP's log, which goes to stderr."""
    before, pycolmap.logging.minloglevel = pycolmap.logging.minloglevel, pycolmap.logging.FATAL.value
    try:
        yield
    finally:
        pycolmap.logging.minloglevel = before
