"""Fitting every candidate of a search on every fold, in parallel."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import replace
from threading import Event

from quasisecant._fitting import memory
from quasisecant._fitting.settings import Settings
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._selection import path
from quasisecant._selection.folds import Fold, require_classes
from quasisecant._selection.grid import Grid
from quasisecant._selection.path import Trial

# For each loss and then each λ, one trial a fold.
Table = list[list[Trial]]


def run_trials(
    data: TrainingSet,
    folds: Sequence[Fold],
    base: Settings,
    grid: Grid,
    advance: Callable[[], None],
) -> Table:
    """Follow a path for each loss and fold. The paths share out the threads."""
    for number, fold in enumerate(folds):
        require_classes(data, fold, number, base.class_weight)
    paths = [(replace(base, loss=loss), fold) for loss in grid.losses for fold in folds]
    workers = memory.parallel_fits(
        data,
        [replace(base, loss=loss) for loss in grid.losses],
        wanted=min(base.threads, len(paths)),
        models=len(paths) * len(grid.lams),
        rows=len(grid.lams) * sum(len(fold.test) for _, fold in paths),
    )
    cancelled = Event()
    finished: list[Fold] = []

    # Only the main thread hears of Ctrl-C, so the others look for its word whenever they report.
    def report(*_: object) -> None:
        if cancelled.is_set():
            raise CancelledError

    def threads() -> int:
        """The threads for one fit. The last paths take over those of the paths that have ended."""
        return -(-base.threads // min(workers, len(paths) - len(finished)))

    def follow(settings: Settings, fold: Fold) -> list[Trial]:
        by_lam = {}
        for trial in path.follow(data, fold, settings, grid.lams, threads, report):
            by_lam[trial.lam] = trial
            advance()
        finished.append(fold)
        return [by_lam[lam] for lam in grid.lams]

    with ThreadPoolExecutor(workers) as pool:
        try:
            done = list(pool.map(follow, *zip(*paths, strict=True)))
        finally:
            cancelled.set()
    by_loss = [done[i : i + len(folds)] for i in range(0, len(done), len(folds))]
    return [list(trials) for of_loss in by_loss for trials in zip(*of_loss, strict=True)]
