"""Choosing the loss and λ by cross-validation."""

import warnings
from collections.abc import Sequence
from copy import copy
from dataclasses import replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.stats import rankdata
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics import get_scorer

from quasisecant import _calibration, _folds, _grid, _matrix, _progress, losses
from quasisecant._folds import Fold, Tested, Trial
from quasisecant._grid import LossLike
from quasisecant._linear import LinearClassifier
from quasisecant._targets import TrainingSet
from quasisecant._trainer import Trainer, seed

# What a search takes over from its final fit.
_REFITTED = (
    *("coef_", "intercept_", "classes_", "n_features_in_", "_multilabel"),
    *("objective_", "n_iter_", "n_passes_", "converged_", "history_"),
)


class _Search(NamedTuple):
    """The fit on all rows, the chosen candidate's trials, and those of every candidate."""

    final: Trainer
    chosen: list[Trial]
    table: list[list[Trial]]
    folds: list[Fold]
    tested: Tested


class TrainerCV(LinearClassifier):
    """A `Trainer` whose λ, and loss if several are given, are chosen by cross-validation.

    The folds' held-out scores also calibrate its probabilities, and tell which training labels
    are in doubt.

    Parameters
    ----------
    loss : str, Loss or a list of them, default="ramp"
    lams : list of float or None, default=None
        The values of λ to try. None fits a list to the scale of the columns.
    cv : int, splitter or iterable of (train, test), default=5
        As in scikit-learn. A number gives stratified folds, which keep `groups` whole.
    scoring : str, callable or None, default=None
        A scikit-learn scorer. None is accuracy under the sample and class weights.
    fit_intercept, class_weight, solver, init, tol, max_iter, n_jobs, random_state, verbose
        As for `Trainer`.
    warm_start : bool, default=False
        Whether the final fit goes on from the last model. The folds never do.

    Attributes
    ----------
    lam_, loss_
        The choice. A tie goes to the earlier loss, and then to the larger λ.
    cv_results_ : dict
        As in ``GridSearchCV``, with training scores.
    suspicion_ : array of shape (rows,)
        The held-out probability that a training row belongs to another class than its label's.
        NaN for a row that no fold held out.
    coef_, intercept_, classes_, objective_, n_iter_, n_passes_, converged_, history_
        Those of the final fit, on all rows.
    """

    coef_: NDArray[np.float64]
    history_: dict[str, NDArray[Any]]

    def __init__(
        self,
        loss: LossLike | Sequence[LossLike] = "ramp",
        lams: ArrayLike | None = None,
        *,
        cv: Any = 5,
        scoring: Any = None,
        fit_intercept: bool = True,
        class_weight: dict[Any, float] | str | None = None,
        solver: str = "auto",
        init: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 10_000,
        warm_start: bool = False,
        n_jobs: int | None = None,
        random_state: int | np.random.RandomState | None = 0,
        verbose: bool = False,
    ) -> None:
        self.loss = loss
        self.lams = lams
        self.cv = cv
        self.scoring = scoring
        self.fit_intercept = fit_intercept
        self.class_weight = class_weight
        self.solver = solver
        self.init = init
        self.tol = tol
        self.max_iter = max_iter
        self.warm_start = warm_start
        self.n_jobs = n_jobs
        self.random_state = random_state
        self.verbose = verbose

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
    ) -> Self:
        """Search on the folds, and then train on all rows. `groups` goes to the splitter."""
        with self._restored_on_failure():
            X = _matrix.checked(X, self, reset=True)
            data = TrainingSet.of(X, y, sample_weight, self.n_jobs)
            search = self._search(data, groups)
            self._audit(search, data)
        if unfinished := sum(not trial.model.converged_ for trial in search.chosen):
            warnings.warn(
                f"At the chosen lam, {unfinished} of {len(search.folds)} folds did not converge. "
                "Raise max_iter or tol, or scale the columns.",
                ConvergenceWarning,
                stacklevel=2,
            )
        search.final._warn()
        return self

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each class, under the class weights. It agrees with `predict`."""
        logits = self.decision_function(X) / self._temperature
        return _calibration.probabilities(logits, self._multilabel)

    def _search(self, data: TrainingSet, groups: Any) -> _Search:
        """Fit checked data without a warning."""
        if not _matrix.is_sparse(data.X):
            data = replace(data, X=np.ascontiguousarray(data.X))  # Once, and not in every fit.
        loss_list, lams = _grid.loss_list(self.loss), _grid.lam_list(self.lams, data)
        scorer, base = self._scorer(), self._trainer()
        start = self._start(*data.layout)
        folds = _folds.split(self.cv, data.X, data.targets, groups)
        steps = len(loss_list) * len(lams) * len(folds)
        with _progress.bar(self.verbose, "cross-validating", steps) as advance:
            table = _folds.run(base, loss_list, lams, data, folds, advance)
        tested = _folds.tested(data, folds, self.class_weight)
        if scorer is not None:
            self._rescore(scorer, table, data, folds, tested)
        self.cv_results_ = _results(table)
        tied = np.flatnonzero(self.cv_results_["rank_test_score"] == 1)
        trials = table[min(tied, key=lambda i: (i // len(lams), -lams[i % len(lams)]))]
        self.loss_, self.lam_ = trials[0].model.loss, trials[0].model.lam
        final = self._refit(base.set_params(loss=self.loss_, lam=self.lam_), data, start, trials)
        self._take(final, _calibrate(trials, tested))
        return _Search(final, trials, table, folds, tested)

    def _audit(self, search: _Search, data: TrainingSet) -> None:
        """Judge the labels by held-out probabilities."""
        if _folds.has_many_rows(data):
            judge, temperature = search.chosen, self._temperature
        else:  # Accuracy on few rows is too coarse to tell which candidate ranks them best.
            judge, temperature = _best_calibrated(search.table, search.tested)
        self._judge_lam = judge[0].model.lam
        self._held_out_logits = _pooled(judge, search.folds, data.X.shape[0]) / temperature
        self.suspicion_ = _calibration.suspicion(self._held_out_logits, data.targets.codes)

    def _scorer(self) -> Any:
        if not (self.scoring is None or isinstance(self.scoring, str) or callable(self.scoring)):
            raise ValueError(f"scoring must be None, one name or a callable, got {self.scoring!r}")
        return get_scorer(self.scoring)

    def _trainer(self) -> Trainer:
        """A `Trainer` with the shared parameters, and one seed for all of its fits."""
        shared = {name: getattr(self, name) for name in vars(Trainer()).keys() - {"loss", "lam"}}
        trainer = Trainer(**shared).set_params(random_state=seed(self.random_state))
        trainer._compiled()
        return trainer

    def _take(self, model: Trainer, temperature: float) -> Self:
        vars(self).update({name: getattr(model, name) for name in _REFITTED})
        self._temperature = temperature
        return self

    def _rescore(
        self,
        scorer: Any,
        table: list[list[Trial]],
        data: TrainingSet,
        folds: list[Fold],
        tested: Tested,
    ) -> None:
        """Replace the accuracies. The scorer sees calibrated models, so any loss has a log loss."""
        temperatures = [_calibrate(trials, tested) for trials in table]
        labels, view = data.targets.labels, TrainerCV(n_jobs=self.n_jobs)
        for number, fold in enumerate(folds):
            for rows, field in zip(fold, ("train_score", "test_score"), strict=True):
                given = data.X[rows], labels[rows]
                weights = {} if data.weights is None else {"sample_weight": data.weights[rows]}
                for trials, temperature in zip(table, temperatures, strict=True):
                    model = view._take(trials[number].model, temperature)
                    setattr(trials[number], field, float(scorer(model, *given, **weights)))

    def _refit(
        self,
        trainer: Trainer,
        data: TrainingSet,
        start: NDArray[np.float64] | None,
        trials: list[Trial],
    ) -> Trainer:
        with _progress.display(self.verbose) as report:
            final = copy(trainer)._train(data, start, report)
            if losses.get(trainer.loss).convex or not _folds.has_many_rows(data):
                return final
            # The folds came along a path, and may hold a lower minimum than a fresh start finds.
            rival = copy(trainer)._train(data, trials[0].model._model(), report)
        return rival if rival.objective_ < final.objective_ else final


def _held_out(trials: list[Trial]) -> NDArray[np.float64]:
    return np.concatenate([trial.held_out for trial in trials])


def _calibrate(trials: list[Trial], tested: Tested) -> float:
    return _calibration.temperature(_held_out(trials), *tested)


def _best_calibrated(table: list[list[Trial]], tested: Tested) -> tuple[list[Trial], float]:
    """The candidate whose held-out probabilities have the least error, and its temperature."""
    calibrated = ((trials, _calibrate(trials, tested)) for trials in table)
    return min(calibrated, key=lambda c: _calibration.brier(_held_out(c[0]) / c[1], *tested))


def _pooled(trials: list[Trial], folds: list[Fold], rows: int) -> NDArray[np.float64]:
    """Each row's mean held-out scores, or NaN."""
    total, count = np.zeros((rows, *trials[0].held_out.shape[1:])), np.zeros(rows)
    for trial, fold in zip(trials, folds, strict=True):
        total[fold.test] += trial.held_out
        count[fold.test] += 1
    return np.asarray((total.T / np.where(count > 0, count, np.nan)).T)


def _results(table: list[list[Trial]]) -> dict[str, Any]:
    params = [{"loss": trials[0].model.loss, "lam": trials[0].model.lam} for trials in table]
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
