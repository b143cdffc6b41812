"""The memory that this process can still take."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil  # type: ignore[import-untyped, unused-ignore]

_MEMBERSHIP = Path("/proc/self/cgroup")
_CGROUPS = Path("/sys/fs/cgroup")
# By controller, which version 2 leaves blank: the files of the limit and of the use, and the
# prefix of the statistics that include the groups below.
_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


class Room(NamedTuple):
    size: int
    where: str
    """What sets the bound, as it ends a sentence."""


def shortfall(need: int) -> Room | None:
    """The tightest bound, if there is one that `need` more bytes would pass."""
    free = psutil.virtual_memory().available
    if free < need:
        free += psutil.swap_memory().free
    tightest = min([Room(free, "on this machine"), *_resource_limits(), *_control_groups()])
    return tightest if tightest.size < need else None


def _resource_limits() -> Iterator[Room]:
    process = psutil.Process()
    for name, counter in ("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data"):
        if hasattr(psutil, name):  # Only on the systems that enforce it.
            limit = process.rlimit(getattr(psutil, name))[0]
            if limit != psutil.RLIM_INFINITY:
                used = getattr(process.memory_info(), counter)
                yield Room(max(0, limit - used), f"under {name}")


def _control_groups() -> Iterator[Room]:
    """The room in this process's group and in each above it. psutil does not read them."""
    try:
        lines = _MEMBERSHIP.read_text().splitlines()
    except OSError:
        return
    for _, controller, name in (line.split(":", 2) for line in lines):
        if controller in _FILES:
            own = Path(name.lstrip("/"))
            for group in own, *own.parents:
                # A group may be hidden from a container, or have the limit "max".
                with suppress(OSError, ValueError):
                    yield _room_in(_CGROUPS / controller / group, *_FILES[controller])


def _room_in(group: Path, limit: str, use: str, prefix: str) -> Room:
    room = int((group / limit).read_text()) - int((group / use).read_text())
    counts = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
    # Cached files count as used, but give way.
    cached = sum(int(counts.get(f"{prefix}{state}_file", 0)) for state in ("active", "inactive"))
    return Room(max(0, room + cached), "in this control group")
