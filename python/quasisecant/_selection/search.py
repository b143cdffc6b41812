"""A search: score every candidate, choose one, and fit it to all rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from quasisecant import _loss
from quasisecant._data import matrix
from quasisecant._fitting import progress
from quasisecant._fitting.fit import Fit, fit
from quasisecant._fitting.model import LinearModel
from quasisecant._fitting.settings import Settings
from quasisecant._fitting.training_set import TrainingSet
from quasisecant._labels import calibration
from quasisecant._selection.folds import Fold, HeldOutLabels, held_out_labels
from quasisecant._selection.grid import Grid
from quasisecant._selection.path import Trial, has_many_rows
from quasisecant._selection.trials import Table, run_trials

# The scores on some rows of several trials, each at its temperature.
Scorer = Callable[[list[Trial], list[float], NDArray[np.intp]], list[float]]


@dataclass(frozen=True)
class Search:
    final: Fit
    """The chosen candidate, fitted to all rows."""
    temperature: float
    chosen: list[Trial]
    table: Table
    results: dict[str, Any]
    """The table as ``cv_results_``."""
    folds: list[Fold]
    labels: HeldOutLabels


def search(
    data: TrainingSet,
    folds: list[Fold],
    base: Settings,
    grid: Grid,
    *,
    scorer: Scorer | None,
    start: LinearModel | None,
    verbose: bool,
) -> Search:
    """Without a scorer, the score is accuracy. Only the final fit uses `start`."""
    steps = len(grid.losses) * len(grid.lams) * len(folds)
    with progress.bar(verbose, "cross-validating", steps) as advance:
        table = run_trials(data, folds, base, grid, advance)
    labels = held_out_labels(data, folds, base.class_weight)
    if scorer is not None:
        table = _rescored(table, scorer, folds, labels)
    results = _results(table)
    # A tie goes to the earlier loss, and then to the larger λ.
    tied = np.flatnonzero(results["rank_test_score"] == 1)
    chosen = table[min(tied, key=lambda i: (i // len(grid.lams), -table[i][0].lam))]
    with progress.display(verbose) as report:
        final = _refit(data, base, chosen[0], start, report)
    return Search(final, temperature_of(chosen, labels), chosen, table, results, folds, labels)


def contiguous(data: TrainingSet) -> TrainingSet:
    """With dense rows in C order, so that they are copied once and not in every fit."""
    return data if matrix.is_sparse(data.X) else replace(data, X=np.ascontiguousarray(data.X))


def held_out_scores(trials: list[Trial]) -> NDArray[np.float64]:
    return np.concatenate([trial.held_out for trial in trials])


def temperature_of(trials: list[Trial], labels: HeldOutLabels) -> float:
    return calibration.temperature(held_out_scores(trials), *labels)


def _rescored(table: Table, scorer: Scorer, folds: list[Fold], labels: HeldOutLabels) -> Table:
    """Replace the accuracies. The scorer sees calibrated models, so any loss has a log loss."""
    temperatures = [temperature_of(trials, labels) for trials in table]
    rescored: Table = [[] for _ in table]
    for number, fold in enumerate(folds):
        of_fold = [trials[number] for trials in table]
        test, train = (scorer(of_fold, temperatures, rows) for rows in (fold.test, fold.train))
        for i, trials in enumerate(table):
            rescored[i].append(replace(trials[number], train_score=train[i], test_score=test[i]))
    return rescored


def _refit(
    data: TrainingSet,
    base: Settings,
    trial: Trial,
    start: LinearModel | None,
    report: progress.Report | None,
) -> Fit:
    settings = replace(base, loss=trial.loss, lam=trial.lam)
    final = fit(data, settings, start, report)
    if _loss.get(trial.loss).convex or not has_many_rows(data):
        return final
    # The folds came along a path, and may hold a lower minimum than a fresh start finds.
    from_fold = fit(data, settings, trial.fit.model, report)
    return from_fold if from_fold.diagnostics.objective < final.diagnostics.objective else final


def _results(table: Table) -> dict[str, Any]:
    params = [{"loss": trials[0].loss, "lam": trials[0].lam} for trials in table]
    results: dict[str, Any] = {
        "params": params,
        "param_loss": np.array([each["loss"] for each in params], dtype=object),
        "param_lam": np.array([each["lam"] for each in params]),
    }
    for name in "fit_time", "test_score", "train_score":
        values = np.array([[getattr(trial, name) for trial in trials] for trials in table])
        if name != "fit_time":
            results |= {f"split{i}_{name}": column for i, column in enumerate(values.T)}
        results |= {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}
    means = results["mean_test_score"]
    if np.isnan(means).all():
        raise ValueError("scoring gave NaN for every lam; a test fold may lack a class")
    ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min")
    return results | {"rank_test_score": ranks.astype(np.int32)}
