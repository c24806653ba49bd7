"""The CPUs and memory available to this process, including the limits of its control groups."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from mlpcli.common.diagnostics import Message, MlpError

_CGROUP_ROOT = Path("/sys/fs/cgroup")
_CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def get_cpu_count(threads: int | None = None) -> int:
    """Return the number of usable CPUs, at most `threads`. Affinity, PYTHON_CPU_COUNT and a CPU quota all apply."""
    if threads is not None and threads < 1:
        raise MlpError("invalid thread count", expected="1 or more", found=str(threads))
    return min([os.process_cpu_count() or 1, *_read_cpu_quotas(), *([threads] if threads else [])])


def get_memory_limit() -> float:
    """Return the smallest of the physical memory, the control groups' limits and the resource limits, in bytes."""
    limits = [math.inf]
    with suppress(AttributeError, ValueError):
        limits.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    for directory in _list_cgroup_directories("memory"):
        limits += _read_integers(directory, "memory.max", "memory.limit_in_bytes")
    with suppress(ImportError):
        import resource

        limits += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return min(limit for limit in limits if limit > 0)


def check_memory(required_bytes: float, location: Message, hint: Message) -> None:
    """Raise an error if `required_bytes` exceeds the memory limit."""
    if required_bytes > (limit := get_memory_limit()):
        raise MlpError(
            "too large to train on in memory",
            location=location,
            expected=f"at most the {limit / 2**30:,.1f} GB available",
            found=f"about {required_bytes / 2**30:,.1f} GB required",
            hint=hint,
        )


@cache
def _read_cpu_quotas() -> list[int]:
    quotas = []
    for directory in _list_cgroup_directories("cpu"):
        match _read_integers(directory, "cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"):
            case [quota, period]:
                quotas.append(math.ceil(quota / period))
    return quotas


def _list_cgroup_directories(controller: str) -> Iterator[Path]:
    """Yield this process's group and its ancestors, in cgroup v1 and v2."""
    with suppress(OSError):
        for line in _CGROUP_MEMBERSHIP.read_text().splitlines():
            _, controllers, group = line.split(":", 2)
            if not controllers or controller in controllers.split(","):
                relative = Path(group.lstrip("/"))
                yield from (_CGROUP_ROOT / controllers / path for path in (relative, *relative.parents))


def _read_integers(directory: Path, *names: str) -> list[int]:
    """An unlimited value is written `max` or `-1`, and is omitted."""
    paths = filter(Path.is_file, map(directory.joinpath, names))
    return [int(word) for path in paths for word in path.read_text().split() if word.isdigit()]
