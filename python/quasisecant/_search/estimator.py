"""`TrainerCV`, and the passage between its own attributes and plain values."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.utils.metadata_routing import MetadataRouter

from quasisecant._data import matrix
from quasisecant._data.types import FeatureNames, Floats, Indices
from quasisecant._display import progress
from quasisecant._search import routing
from quasisecant._search.audit import Audit, audit
from quasisecant._search.final import final_calibration, refit
from quasisecant._search.grid import Grid, grid_of, ratio_list
from quasisecant._search.held_out import require_classes
from quasisecant._search.inputs import Inputs
from quasisecant._search.path import Trial
from quasisecant._search.scoring import score, scorer_of
from quasisecant._search.search import Scorer, Search, contiguous, search
from quasisecant._trainer import advice, separation
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.fit import Fit
from quasisecant._trainer.linear import (
    LinearClassifier,
    set_fit,
    set_label_names,
    warm_start_of,
)
from quasisecant._trainer.penalty import ByColumn, Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses._loss import LossLike, compiled, loss_list


class TrainerCV(LinearClassifier):
    """A `Trainer` whose λ, and loss if several are given, are chosen by cross-validation.

    The folds' held-out scores also calibrate its probabilities, and tell which training labels
    are in doubt. Its other parameters and methods are those of `Trainer`, without soft labels.

    Parameters
    ----------
    loss : str, Loss or a list of them, default="ramp"
    lams : list of float or None, default=None
        The values of λ, which are all tried. None fits a list to the scale of the columns, and
        stops once the held-out score has peaked.
    cv : int, splitter or iterable of (train, test), default=5
        As in scikit-learn. A number gives stratified folds, which keep `groups` whole. Without
        groups, they keep the copies of a row together, so that none confirms another's label.
        There are then no more folds than a class has distinct rows, if it has several.
    scoring : str, callable or None, default=None
        As in ``GridSearchCV``. None is accuracy under the sample and class weights. If the most
        accurate candidate then gives up a class or may rank the rows poorly, "logistic" is searched
        too, and wins if it is about as accurate and has the lower log loss. It guides the choice
        only: `score` is always accuracy.
    warm_start : bool, default=False
        Whether the final fit goes on from the last model. The folds never do.
    l1_ratio : float or list of float, default=0.0
        As for `Trainer`; each of a list is tried. Above 0, the default values of λ fall from the
        one at which the first weight enters.

    Attributes
    ----------
    lam_, loss_, l1_ratio_
        The choice. A tie in accuracy goes to the lower log loss. Any other goes to the earlier
        loss, and then to the larger λ.
    best_score_ : float
        The choice's mean held-out score.
    cv_results_ : dict
        As in ``GridSearchCV``, with training scores, for the candidates that were tried.
        "mean_columns_kept" counts the columns that have a weight. The ranks follow the score alone,
        so a "logistic" that won by its log loss need not be the first.
    suspicion_ : array of shape (rows,)
        The held-out probability that a row like this one gets another label. It ranks the labels
        to check, but overstates the chance that one is wrong; `Relabeler` estimates that.
        NaN for a row that no fold held out. On small data it comes from the candidate with the best
        Brier score, since accuracy is too coarse to tell which ranks best.
    coef_, intercept_, classes_, objective_, dual_gap_, n_iter_, n_passes_, converged_, history_
        Those of the final fit, on all rows.
    """

    loss_: LossLike
    lam_: float
    l1_ratio_: float
    best_score_: float
    cv_results_: dict[str, Any]
    _coef_path: Any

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
        l1_ratio: float | Sequence[float] = 0.0,
        penalty_factor: ByColumn = None,
        signs: ByColumn = None,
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
        self.l1_ratio = l1_ratio
        self.penalty_factor = penalty_factor
        self.signs = signs

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: ArrayLike | None = None,
        groups: ArrayLike | None = None,
        **params: Any,
    ) -> Self:
        """Search on the folds, and then train on all rows.

        `groups` goes to the splitter, and `sample_weight` also to a scorer that takes it. Under
        metadata routing, each of the two gets what it requests, from `params` too.
        """
        checked, names = matrix.checked_for_fit(X, self)
        weights, for_splitter, for_scorer = routed(
            self, checked.shape[0], sample_weight, groups, params
        )
        data = TrainingSet.of(checked, y, weights, self.n_jobs)
        inputs = Inputs(X, y, data.targets, names, for_splitter, for_scorer)
        found, final = run_search(
            self, data, inputs, for_audit=True, must_rank=self.scoring is None
        )
        audited = audit(found, data)
        set_search(self, found, final, names)
        self._needs_float64 = data.needs_float64(final.model)
        set_label_names(self, matrix.header(y))
        self._judge_lam, self._held_out_logits, self.suspicion_ = audited
        advice.warn(advice.on_folds([trial.fit.diagnostics.stop for trial in found.chosen.trials]))
        advice.warn(advice.on_fit(final))
        advice.warn(separation.advice_on(data, found.settings, final))
        return self

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, under the class weights.

        They are calibrated on held-out rows, and the likeliest class is that of `predict`.
        """
        found: Floats = self._probabilities(X)
        return found

    def get_metadata_routing(self) -> MetadataRouter:
        """What `fit` takes for itself, and what it hands to the splitter and the scorer."""
        return routing.router(self, _own_request(self))


class Choice(NamedTuple):
    """What a search adds to its final model."""

    loss: LossLike
    lam: float
    calibration: Calibration
    l1_ratio: float


def routed(
    estimator: TrainerCV, rows: int, sample_weight: Any, groups: Any, others: dict[str, Any]
) -> routing.Routed:
    """The keywords of a fit, shared out among the folds' fits, the splitter and the scorer."""
    return routing.route(estimator, _own_request(estimator), rows, sample_weight, groups, others)


def _own_request(estimator: TrainerCV) -> Any:
    """A copy of what ``set_fit_request`` and its kin have recorded."""
    return super(TrainerCV, estimator).get_metadata_routing()  # type: ignore[no-untyped-call]


def run_search(
    estimator: TrainerCV,
    data: TrainingSet,
    inputs: Inputs,
    *,
    for_audit: bool = False,
    must_rank: bool = False,
) -> tuple[Search, Fit]:
    """The search that the estimator's parameters describe, and its final fit.

    It sets nothing and warns of nothing. If the model `must_rank` the rows, `logistic` may take the
    place of its losses.
    """
    data = contiguous(data)
    losses = loss_list(estimator.loss)
    for loss in losses:
        compiled(loss)
    base, header = Settings.of(estimator, losses[0], 1.0), matrix.header(inputs.X)

    def grids_of(losses: list[LossLike]) -> list[Grid]:
        ratios = ratio_list(estimator.l1_ratio)
        penalties = (Penalty.of(estimator, each, data.layout.columns, header) for each in ratios)
        each = (replace(base, penalty=penalty) for penalty in penalties)
        return [grid_of(losses, estimator.lams, data, settings) for settings in each]

    grids = grids_of(losses)
    # The dual solver does not take `logistic`.
    may_fall_back = must_rank and base.solver != "dual"
    scorer = scorer_of_trials(estimator, inputs)
    start = warm_start_of(estimator, data.layout)
    cv = 5 if estimator.cv is None else estimator.cv  # As in scikit-learn.
    folds = inputs.folds(cv, inputs.originals(cv, data, estimator.n_jobs))
    for number, fold in enumerate(folds):
        require_classes(data, fold, number, base.class_weight)
    found = search(
        data,
        folds,
        base,
        grids,
        scorer=scorer,
        fallback=partial(grids_of, ["logistic"]) if may_fall_back else None,
        for_audit=for_audit,
        verbose=estimator.verbose,
    )
    with progress.display(estimator.verbose) as report:
        return found, refit(found, start, report)


def set_search(estimator: TrainerCV, found: Search, final: Fit, names: FeatureNames) -> None:
    chosen, calibration = found.chosen, final_calibration(found, final)
    set_fit(estimator, final, names)
    set_choice(estimator, Choice(chosen.loss, chosen.lam, calibration, chosen.penalty.l1_ratio))
    vars(estimator).pop("_coef_path", None)
    if chosen.penalty.l1_ratio:
        estimator._coef_path = sparse.vstack([each.coef for each in found.path], "csr")
    estimator.cv_results_ = found.results
    set_best_score(estimator)


def set_best_score(estimator: TrainerCV) -> None:
    """From ``cv_results_``, which a model from the command line lacks."""
    results = getattr(estimator, "cv_results_", {})
    if "mean_test_score" not in results:
        return
    is_chosen = (results["param_lam"] == estimator.lam_) & [
        loss == estimator.loss_ for loss in results["param_loss"]
    ]
    scores = results["mean_test_score"]
    estimator.best_score_ = float(np.nanmax(scores[is_chosen] if is_chosen.any() else scores))


def set_choice(estimator: TrainerCV, choice: Choice) -> None:
    estimator.loss_, estimator.lam_, estimator._calibration, estimator.l1_ratio_ = choice


def choice_of(estimator: TrainerCV) -> Choice:
    return Choice(estimator.loss_, estimator.lam_, estimator._calibration, estimator.l1_ratio_)


def coef_path_of(estimator: TrainerCV) -> Any:
    """For each λ of the chosen sparse path, a row of its folds' mean weights. None if loaded."""
    return getattr(estimator, "_coef_path", None)


def audit_of(estimator: object) -> Audit | None:
    """None unless it is a `TrainerCV` that has its held-out scores, which a loaded one lacks."""
    if not (isinstance(estimator, TrainerCV) and hasattr(estimator, "_held_out_logits")):
        return None
    return Audit(estimator._judge_lam, estimator._held_out_logits, estimator.suspicion_)


def scorer_of_trials(estimator: TrainerCV, inputs: Inputs) -> Scorer | None:
    """The estimator's ``scoring`` as a search calls it."""
    if (scorer := scorer_of(estimator.scoring)) is None:
        return None
    shared = TrainerCV().get_params(deep=False)  # type: ignore[no-untyped-call]
    parameters = {name: getattr(estimator, name, default) for name, default in shared.items()}

    def as_estimator(trial: Trial, calibration: Calibration) -> TrainerCV:
        """Scorers take estimators, so a trial is shown as a search that had no other choice."""
        view = TrainerCV(**parameters)
        view.loss, view.lams = trial.loss, [trial.lam]
        set_fit(view, trial.fit, inputs.names)
        set_choice(view, Choice(trial.loss, trial.lam, calibration, trial.penalty.l1_ratio))
        return view

    def scored(trial: Trial, calibration: Calibration, rows: Indices) -> float:
        return score(scorer, as_estimator(trial, calibration), inputs.subset(rows))

    return scored
