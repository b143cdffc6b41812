"""Fitting the candidates of a search on every fold, in parallel."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from quasisecant._display.progress import OnIteration
from quasisecant._search.path import Path, Trial
from quasisecant._trainer.side_by_side import side_by_side

# Takes each path to its next λ.
Step = Callable[[Sequence[Path]], list[Trial]]


@contextmanager
def stepper(workers: int, threads: int, advance: Callable[[], None]) -> Iterator[Step]:
    """Give a function that fits up to `workers` paths at once. They share out the threads."""

    def step(path: Path, own_threads: int, report: OnIteration) -> Trial:
        trial = path.step(own_threads, report)
        advance()
        return trial

    with side_by_side(workers, threads) as run:
        yield lambda paths: run([partial(step, path) for path in paths])
