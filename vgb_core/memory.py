"""How much memory this process may use."""

from functools import cache
from pathlib import Path

import psutil

_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")  # cgroups 2 and 1


@cache
def memory_bytes() -> int:
    """The machine's, or the container's where that is less."""
    texts = [path.read_text("ascii").strip() for path in map(Path, _CONTAINER_LIMITS) if path.is_file()]
    return min([psutil.virtual_memory().total, *(int(text) for text in texts if text.isdigit())])
