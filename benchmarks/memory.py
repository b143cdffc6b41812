"""The peak memory of this process, from Linux's /proc."""

import ctypes
from pathlib import Path

MB = 1e6


def resident(field: str) -> int:
    """One of the kernel's counts for this process, in bytes. "VmHWM" is the peak."""
    return 1024 * int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0])


def reset_peak() -> int:
    """Start the peak afresh, and return the bytes that it starts from."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that a fit could reuse would hide its needs.
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS")
