"""The peak memory of a process, from Linux's /proc."""

import ctypes
import sys
from contextlib import suppress
from pathlib import Path
from subprocess import DEVNULL, Popen
from tempfile import TemporaryFile
from time import perf_counter, sleep
from typing import NamedTuple

MB = 1e6


def resident(field: str, process: int | str = "self") -> int:
    """One of the kernel's counts for a process, in bytes. "VmHWM" is the peak."""
    return 1024 * int(Path(f"/proc/{process}/status").read_text().split(f"{field}:")[1].split()[0])


def reset_peak() -> int:
    """Start the peak afresh, and return the bytes that it starts from."""
    ctypes.CDLL(None).malloc_trim(0)  # Freed memory that a fit could reuse would hide its needs.
    Path("/proc/self/clear_refs").write_text("5")
    return resident("VmRSS")


class Run(NamedTuple):
    seconds: float
    held: float
    """The peak of the memory that the process cannot give back, in MB."""
    mapped: float
    """That of the pages of files, libraries included."""


def measured(command: str, folder: Path) -> Run:
    """Run a command of ours in a fresh process. The time includes Python's start."""
    words, start, peaks = (
        [sys.executable, "-m", "quasisecant", *command.split()],
        perf_counter(),
        [0, 0],
    )
    with TemporaryFile() as said, Popen(words, cwd=folder, stdout=DEVNULL, stderr=said) as process:
        while process.poll() is None:
            with suppress(OSError, IndexError):  # It has just ended.
                now = [resident(field, process.pid) for field in ("RssAnon", "RssFile")]
                peaks = list(map(max, peaks, now))
            sleep(0.02)
        if process.returncode:
            said.seek(0)
            sys.exit(said.read().decode())
    return Run(perf_counter() - start, peaks[0] / MB, peaks[1] / MB)
