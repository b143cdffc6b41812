"""Fitting the candidates of a search on every fold, in parallel."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import contextmanager
from threading import Event

from quasisecant._selection.path import Path, Trial

# Takes each path to its next λ.
Step = Callable[[Sequence[Path]], list[Trial]]


@contextmanager
def stepper(workers: int, threads: int, advance: Callable[[], None]) -> Iterator[Step]:
    """Give a function that fits up to `workers` paths at once. They share out the threads."""
    cancelled = Event()

    # Only the main thread hears of Ctrl-C, so the others look for its word whenever they report.
    def report(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    def step(paths: Sequence[Path]) -> list[Trial]:
        def run(number: int) -> Trial:
            report()
            # The last fits of a step are fewer than the workers, and take over their threads.
            together = min(workers, len(paths) - number // workers * workers)
            trial = paths[number].step(-(-threads // together), report)
            advance()
            return trial

        return list(pool.map(run, range(len(paths))))

    with ThreadPoolExecutor(workers) as pool:
        try:
            yield step
        finally:
            cancelled.set()
