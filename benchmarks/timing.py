"""Timing that the benchmarks share."""

from collections.abc import Callable, Hashable, Mapping
from statistics import median
from time import perf_counter
from typing import TypeVar

Key = TypeVar("Key", bound=Hashable)


def interleaved(tasks: Mapping[Key, Callable[[], object]], rounds: int) -> dict[Key, float]:
    """The median seconds of each task, after one untimed call.

    The tasks take turns, so that a change in the machine's load falls on all of them alike.
    """
    for task in tasks.values():
        task()
    seconds: dict[Key, list[float]] = {key: [] for key in tasks}
    for _ in range(rounds):
        for key, task in tasks.items():
            start = perf_counter()
            task()
            seconds[key].append(perf_counter() - start)
    return {key: median(times) for key, times in seconds.items()}


def least_seconds(task: Callable[[], object], budget: float) -> float:
    """The fastest of up to three calls, which go on while they add up to less than `budget`."""
    times: list[float] = []
    while len(times) < 3 and sum(times) < budget:
        start = perf_counter()
        task()
        times.append(perf_counter() - start)
    return min(times)
