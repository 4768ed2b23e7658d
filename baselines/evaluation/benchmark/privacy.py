"""A benchmark's tables are published with the dataset, so they do not say where a user keeps her files."""

import re

_START = r"(?<![^\s'\"=(\[])(?:[A-Za-z]:)?[/\\]"
_FOLDERS = re.compile(rf"(?<=['\"]){_START}[^'\"]*[/\\]|{_START}[^\s'\"]*[/\\]")  # in quotes they may hold spaces


def without_folders(text: str, mark: str = ".../") -> str:
    """The text with each absolute path cut down to `mark` and its last part."""
    return _FOLDERS.sub(mark, text)
