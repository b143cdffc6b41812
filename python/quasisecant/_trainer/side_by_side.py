"""Several fits at once, which share out the threads."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event, Lock
from typing import Protocol, TypeVar

from quasisecant._display.progress import OnIteration

Result = TypeVar("Result")


class Run(Protocol):
    def __call__(self, jobs: Sequence[Callable[[int, OnIteration], Result]]) -> list[Result]:
        """Call each job with its number of threads and a function that it must report to."""


@contextmanager
def side_by_side(workers: int, threads: int, show: OnIteration | None = None) -> Iterator[Run]:
    """Give a function that runs up to `workers` jobs at once. `show` hears their reports."""
    cancelled = Event()

    # Only the main thread hears of Ctrl-C, so the others look for its word whenever they report.
    def report(stage: str, iteration: int, passes: float, objective: float) -> None:
        if cancelled.is_set():
            raise CancelledError
        if show is not None:
            show(stage, iteration, passes, objective)

    def run(jobs: Sequence[Callable[[int, OnIteration], Result]]) -> list[Result]:
        free, running, waiting, lock = threads, 0, len(jobs), Lock()

        def one(job: Callable[[int, OnIteration], Result]) -> Result:
            nonlocal free, running, waiting
            if cancelled.is_set():
                raise CancelledError
            with lock:  # The free threads are shared among the jobs that can start now.
                own = max(1, free // min(workers - running, waiting))
                free, running, waiting = free - own, running + 1, waiting - 1
            try:
                return job(own, report)
            finally:
                with lock:
                    free, running = free + own, running - 1

        return list(pool.map(one, jobs))

    with ThreadPoolExecutor(workers) as pool:
        try:
            yield run
        finally:
            cancelled.set()
