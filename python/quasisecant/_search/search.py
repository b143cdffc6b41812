"""The search for λ: score the candidates on the folds, and choose one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from scipy.stats import rankdata

from quasisecant import _core
from quasisecant._data import matrix
from quasisecant._data.folds import Fold
from quasisecant._data.types import Indices
from quasisecant._display import progress
from quasisecant._search.candidate import Candidate, Record
from quasisecant._search.grid import Grid
from quasisecant._search.held_out import HeldOutLabels, held_out_labels
from quasisecant._search.leaders import Leaders, may_not_rank, ranks_better
from quasisecant._search.path import MODELS_KEPT, Path, Route, Trial, has_many_rows, plan
from quasisecant._search.stopping import has_levelled, has_peaked, has_turned
from quasisecant._search.trials import stepper
from quasisecant._trainer import auto_lam, calibration, memory
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses import _loss

# The score on some rows of a trial, under a calibration.
Scorer = Callable[[Trial, Calibration, Indices], float]
# The held-out log likelihood of a candidate on each fold.
Likelihood = Callable[[Candidate], list[float]]
# A fit that only has its AUC measured is solved to this tolerance.
_PROBE_TOLERANCE = 1e-3


@dataclass(frozen=True)
class Search:
    data: TrainingSet
    """The rows that were searched. Further fits on them share its covariance."""
    settings: Settings
    """Those of the chosen candidate."""
    chosen: Candidate
    judge: Candidate
    """The candidate whose held-out probabilities judge the labels."""
    results: dict[str, Any]
    """As ``cv_results_``."""
    folds: list[Fold]
    path: list[Record]
    """Those of the chosen loss and `l1_ratio`."""
    convex: Candidate | None = None
    """The candidate from which a search under flips went on."""
    by_fold: Sequence[TrainingSet] = ()
    """If each fold has features of its own, those. `data` is then the first fold's."""

    @property
    def data_of_folds(self) -> Sequence[TrainingSet]:
        """For each fold, all rows in the features that its model reads."""
        return self.by_fold or [self.data] * len(self.folds)

    @property
    def start_for_more_rows(self) -> LinearModel:
        """A bounded loss gives up a class that a sample hardly shows, and could not win it back."""
        return (self.convex or self.chosen).trials[0].fit.model

    def lam_as_good_near(self, usual: float) -> float:
        """Of the λ that score within a standard error of the best, the nearest to the usual one.

        A score such as the AUC can be flat over decades of λ, where chance picks the best.
        """
        best = next(record for record in self.path if record.lam == self.chosen.lam)
        losses = np.array([np.subtract(best.test_score, each.test_score) for each in self.path])
        errors = losses.std(axis=1) / np.sqrt(max(len(self.folds) - 1, 1))
        as_good = zip(self.path, losses.mean(axis=1) <= errors, strict=True)
        lams = [best.lam, *(record.lam for record, is_as_good in as_good if is_as_good)]
        return min(lams, key=lambda lam: max(lam / usual, usual / lam))

    def on_first_fold(self) -> "Search":
        """With the held-out scores of that fold alone."""
        labels = self.chosen.labels.first(len(self.folds[0].test))
        chosen = replace(self.chosen, trials=self.chosen.trials[:1], labels=labels)
        return replace(self, chosen=chosen, judge=chosen, folds=self.folds[:1])


def search(
    data: TrainingSet,
    folds: list[Fold],
    base: Settings,
    grids: Sequence[Grid],
    *,
    scorer: Scorer | None = None,
    likelihood: Likelihood | None = None,
    fallback: Callable[[], Sequence[Grid]] | None = None,
    labels: HeldOutLabels | None = None,
    for_audit: bool = False,
    verbose: bool = False,
) -> Search:
    """The score is that of `scorer`, or the held-out `likelihood`, or else accuracy.

    If the choice may not rank the rows, `logistic` competes with it, on the grids of `fallback`.
    The judge is the chosen candidate, unless `for_audit` asks for the best probabilities.
    `labels` are those of the folds' test rows.
    """
    shared = replace(data, covariance=data.covariance or _core.Covariance())
    criterion = _Criterion(scorer, likelihood)
    held_out = labels or held_out_labels(data, folds, base.class_weight)
    # Accuracy on few rows is too coarse to tell which candidate ranks them best.
    by_brier = for_audit and not (likelihood or has_many_rows(data))
    leaders, of_logistic = (
        Leaders(by_brier, by_accuracy=scorer is None and likelihood is None) for _ in range(2)
    )
    lines: list[_Line] = []

    def explore(grids: Sequence[Grid], contest: Leaders) -> None:
        first = len(lines)
        for grid in grids:
            each = (replace(base, loss=loss, penalty=grid.penalty) for loss in grid.losses)
            lines.extend(_Line(settings, grid, {}) for settings in each)
        for number, candidate, record in _walk(
            shared, folds, held_out, lines[first:], criterion, verbose
        ):
            contest.offer(first + number, candidate, record)
            if contest is leaders and _loss.is_built_in(candidate.loss, "logistic"):
                of_logistic.offer(first + number, candidate, record)

    def probe() -> Candidate:
        """`logistic` at one value of λ, which costs a small part of a search."""
        penalty = leaders.chosen.penalty
        lam = auto_lam.in_memory(data, base.class_weight, penalty.l1_ratio)
        settings = replace(base, loss="logistic", penalty=penalty, tol=_PROBE_TOLERANCE)
        line = _Line(settings, Grid(["logistic"], [lam], None, penalty), {})
        ((_, candidate, _),) = _walk(shared, folds, held_out, [line], _Criterion(), verbose=False)
        return candidate

    explore(grids, leaders)
    if fallback is not None and may_not_rank(leaders.chosen, probe):
        if not hasattr(of_logistic, "chosen"):
            explore(fallback(), of_logistic)
        if ranks_better(of_logistic.chosen, leaders.chosen):
            leaders = of_logistic

    chosen, line = leaders.chosen, lines[leaders.chosen_line]
    results = _results([record for each in lines for record in each.path])
    settings = replace(line.settings, lam=chosen.lam)
    return Search(shared, settings, chosen, leaders.judge, results, folds, line.path)


def refitted(found: Search, settings: Settings, starts: Sequence[LinearModel]) -> Search:
    """With the folds fitted under other settings, each from its start."""
    route, paths = Route([settings.lam], settings.loss, rough=True), []
    for data, fold, start in zip(found.data_of_folds, found.folds, starts, strict=True):
        own = replace(settings, penalty=settings.penalty.widened(data.X.shape[1]))
        paths.append(Path(data, fold, own, route, start=start))
    workers = _workers(found.data, found.folds, [settings])
    with stepper(workers, settings.threads, lambda: None) as step:
        chosen = Candidate(settings.loss, settings.lam, step(paths), found.chosen.labels)
    return replace(found, settings=settings, chosen=chosen, judge=chosen)


def contiguous(data: TrainingSet) -> TrainingSet:
    """With dense rows in C order, so that they are copied once and not in every fit."""
    return data if matrix.is_sparse(data.X) else replace(data, X=np.ascontiguousarray(data.X))


class _Criterion(NamedTuple):
    """What the candidates are scored by. With neither, it is accuracy."""

    scorer: Scorer | None = None
    likelihood: Likelihood | None = None


class _Line(NamedTuple):
    """One loss under one shape of the penalty, and its values of λ."""

    settings: Settings
    grid: Grid
    records: dict[float, Record]
    """By λ, in the order of their fits."""

    @property
    def path(self) -> list[Record]:
        """The records in the order of the grid."""
        return [self.records[lam] for lam in self.grid.lams if lam in self.records]


def _workers(data: TrainingSet, folds: list[Fold], each: list[Settings]) -> int:
    paths, held_out = len(each) * len(folds), sum(len(fold.test) for fold in folds)
    # The two leaders, those of `logistic` beside another loss, and for each loss the candidate that
    # is fitted and the one before it.
    candidates = (4 if len(each) > 1 else 2) + 2 * len(each)
    return memory.parallel_fits(
        data,
        each,
        wanted=min(each[0].threads, paths),
        models=candidates * len(folds) + MODELS_KEPT * paths,
        rows=(candidates + calibration.COPIES) * held_out,
    )


def _walk(
    data: TrainingSet,
    folds: list[Fold],
    labels: HeldOutLabels,
    lines: list[_Line],
    criterion: _Criterion,
    verbose: bool,
) -> Iterator[tuple[int, Candidate, Record]]:
    """Each candidate with the number of its line. All paths advance together, one λ at a time."""
    base, paths = lines[0].settings, {}
    for number, (settings, grid, _) in enumerate(lines):
        route = plan(data, folds, settings, grid)
        is_alone = len(lines) * len(folds) == 1 and settings.is_joint(data.layout)
        paths[number] = [Path(data, fold, settings, route, is_alone) for fold in folds]
    steps = sum(len(set(line.grid.lams)) for line in lines) * len(folds)
    with (
        progress.bar(verbose, "cross-validating", steps) as advance,
        stepper(
            _workers(data, folds, [line.settings for line in lines]), base.threads, advance
        ) as step,
    ):
        while paths:
            trials = iter(step([path for of_loss in paths.values() for path in of_loss]))
            for number in list(paths):
                own, (_, grid, records) = [next(trials) for _ in folds], lines[number]
                candidate = Candidate(own[0].loss, own[0].lam, own, labels)
                records[candidate.lam] = _record(candidate, folds, criterion)
                yield number, candidate, records[candidate.lam]
                left = len(set(grid.lams)) - len(records)
                if not left or _may_stop(list(records.values()), grid, labels, criterion):
                    del paths[number]
                    for _ in range(left * len(folds)):
                        advance()


def _may_stop(path: list[Record], grid: Grid, labels: HeldOutLabels, criterion: _Criterion) -> bool:
    if grid.typical is None:
        return False
    if criterion.likelihood is not None:
        return has_peaked(path, grid.typical, grid.patience, labels.entropy)
    return has_turned(path, len(labels.codes), grid.typical, grid.patience) or has_levelled(
        path, grid.typical, grid.patience, labels.base_error
    )


def _record(candidate: Candidate, folds: list[Fold], criterion: _Criterion) -> Record:
    """The scorer sees calibrated models, so any loss has a log loss."""
    trials = candidate.trials
    train, test = [each.train_accuracy for each in trials], [each.test_accuracy for each in trials]
    accuracies = candidate.train_accuracy, candidate.accuracy
    if criterion.likelihood is not None:
        train, test = [np.nan] * len(trials), criterion.likelihood(candidate)
    elif (scorer := criterion.scorer) is not None:
        for i, (trial, fold) in enumerate(zip(trials, folds, strict=True)):
            test[i] = scorer(trial, candidate.calibration, fold.test)
            train[i] = scorer(trial, candidate.calibration, fold.train)
    seconds = [each.fit_time for each in trials]
    kept = [int(np.count_nonzero(each.fit.model.coef.any(axis=0))) for each in trials]
    ratio = candidate.penalty.l1_ratio
    coef = candidate.mean_coef() if ratio else None
    return Record(
        candidate.loss, candidate.lam, seconds, train, test, *accuracies, ratio, kept, coef
    )


def _results(records: list[Record]) -> dict[str, Any]:
    params = [{"loss": record.loss, "lam": record.lam} for record in records]
    if any(record.l1_ratio for record in records):
        params = [each | {"l1_ratio": r.l1_ratio} for each, r in zip(params, records, strict=True)]
    results: dict[str, Any] = {
        "params": params,
        "param_loss": np.array([each["loss"] for each in params], dtype=object),
        "param_lam": np.array([each["lam"] for each in params]),
        "param_l1_ratio": np.array([record.l1_ratio for record in records]),
    }
    for name in "fit_time", "test_score", "train_score", "columns_kept":
        values = np.array([getattr(record, name) for record in records])
        if name.endswith("score"):
            results |= {f"split{i}_{name}": column for i, column in enumerate(values.T)}
        results |= {f"mean_{name}": values.mean(axis=1), f"std_{name}": values.std(axis=1)}
    means = results["mean_test_score"]
    if np.isnan(means).all():
        raise ValueError("scoring gave NaN for every lam; a test fold may lack a class")
    ranks = rankdata(-np.where(np.isnan(means), -np.inf, means), method="min")
    return results | {"rank_test_score": ranks.astype(np.int32)}
