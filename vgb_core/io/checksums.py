"""The SHA-256 checksum of a file."""

import hashlib
from contextlib import suppress
from pathlib import Path


def sha256_file(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def sha256_if_readable(path: Path) -> str | None:
    """None if there is nothing to read. The system's ever-changing status files have size 0, and count as that."""
    with suppress(OSError):
        if path.is_file() and path.stat().st_size:
            return sha256_file(path)
    return None
