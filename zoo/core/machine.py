"""How much of the machine this process may use. A container or a cluster's job sees its host, but gets only a share."""

import math
import os
import sys
from collections.abc import Iterator
from pathlib import Path

# By their numbers in malloc.h: M_TRIM_THRESHOLD, M_TOP_PAD and M_MMAP_THRESHOLD.
# The last is the most that an older glibc takes.
_MALLOC_SETTINGS = {-1: 64 << 20, -2: 64 << 20, -3: 32 << 20}


def cores(root: Path = Path("/")) -> int:
    own = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    shares = [*_limits(root, "cpu.max"), *_limits(root, "cpu.cfs_quota_us", "cpu.cfs_period_us")]
    return min([own, *(math.ceil(quota / period) for quota, period in shares)])


def free_memory(root: Path = Path("/")) -> int:
    """In bytes."""
    import psutil  # Imported late: only measuring needs it.

    shares = [*_limits(root, "memory.max"), *_limits(root, "memory.limit_in_bytes")]
    return min([int(psutil.virtual_memory().available), *(limit for (limit,) in shares)])


def _limits(root: Path, *names: str) -> Iterator[list[int]]:
    """The numbers in these files, for each control group around this process that sets a limit in them."""
    listing = root / "proc/self/cgroup"
    for line in listing.read_text().splitlines() if listing.exists() else ():
        _, controller, group = line.split(":", 2)
        for level in (own := Path(group.lstrip("/")), *own.parents):
            files = [root / "sys/fs/cgroup" / controller / level / name for name in names]
            if all(os.access(file, os.R_OK) for file in files):
                words = [word for file in files for word in file.read_text().split()]
                if words and all(map(str.isdigit, words)):
                    yield list(map(int, words))


def keep_freed_memory() -> None:
    """glibc hands each photograph's memory back to the system, and taking it anew costs a sixth of the time."""
    if sys.platform == "linux":
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):  # musl has none.
            for setting, size in _MALLOC_SETTINGS.items():
                mallopt(setting, size)
