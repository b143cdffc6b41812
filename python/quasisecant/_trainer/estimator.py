"""`Trainer`: one fit, as a scikit-learn classifier."""

from dataclasses import replace
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from quasisecant import losses
from quasisecant._data import matrix
from quasisecant._data.soft_labels import encode_soft
from quasisecant._data.types import FeatureNames, Floats
from quasisecant._display import progress
from quasisecant._trainer import advice, auto_lam, separation
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.fit import Fit, fit
from quasisecant._trainer.linear import (
    LinearClassifier,
    set_fit,
    set_label_names,
    warm_start_of,
)
from quasisecant._trainer.optional_method import available_if
from quasisecant._trainer.penalty import ByColumn, Penalty
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant.losses._loss import compiled, is_built_in


def is_likelihood(trainer: "Trainer") -> bool:
    if not any(is_built_in(trainer.loss, name) for name in ("logistic", "logistic_difference")):
        raise AttributeError(
            "only the losses 'logistic' and 'logistic_difference' define probabilities; "
            "TrainerCV calibrates them for any loss"
        )
    return True


class Trainer(LinearClassifier):
    """A linear classifier that minimises a mean loss plus a penalty, by default ``lam · ‖w‖²``.

    Parameters
    ----------
    loss : str or Loss, default="ramp"
        One of ``losses.names()``, an object such as ``losses.Ramp(s=-0.5)``, or your own.
    lam : float or "auto", default="auto"
        The weight of the penalty. scikit-learn's ``C`` is ``1 / (2 · lam · rows)``. "auto" sets
        it from the spread of the rows, their count and the classes, without a search.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each class's rows.
    solver : {"auto", "quasisecant", "classic", "dual"}, default="auto"
        "auto" picks strategies by the loss and the shape of X. "quasisecant" is the plain
        variable-metric method, "classic" the method as published, "dual" coordinate ascent.
    init : {"auto", "zero", "hinge"}, default="auto"
        The start. For a bounded loss, "auto" ranks several, of which one is made to resist clusters
        of wrong rows. "zero" and "hinge" are the paper's.
    tol : float, default=1e-6
        The relative gap in the objective to aim at. Below the default, a bounded loss on large
        data also takes the slow steps to the last digits of its local minimum.
    max_iter : int, default=10_000
        The most accepted steps and dual epochs, summed over all stages.
    warm_start : bool, default=False
        Whether to go on from the last fit, which overrides `init`. It needs the same classes and
        columns.
    n_jobs : int or None, default=None
        Threads. None is all cores, or fewer if ``threadpool_limits``, ``RAYON_NUM_THREADS`` or
        ``OMP_NUM_THREADS`` says so. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        Picks the samples of large data, the elemental starts and the order of dual updates.
    verbose : bool, default=False
        Whether to show progress on standard error.
    l1_ratio : float, default=0.0
        The share ρ in the penalty ``lam · Σ pⱼ (ρ|wⱼ| + (1 − ρ) wⱼ²)``. Above 0 it sets weights to
        exactly zero.
    penalty_factor : array of shape (columns,), dict or None, default=None
        Each column's factor p, or a dict of them by name or position. It is 1 otherwise, and 0
        leaves a column unpenalised.
    signs : array of shape (columns,), dict or None, default=None
        1 keeps a column's weight from falling below zero, −1 from rising above it, and 0 leaves it
        free. A positive weight favours ``classes_[1]``. It needs two classes, or a multilabel y.

    Attributes
    ----------
    coef_ : array of shape (1, columns) for two classes, else (classes, columns)
    intercept_ : array of shape (1,) or (classes,)
    classes_ : array of shape (classes,)
    label_names_ : array of shape (labels,)
        The columns of a multilabel y, if it was a frame.
    lam_ : float
        The value of `lam` that the fit used.
    objective_ : float
        The objective of the model. Over one-vs-rest problems, the sum.
    dual_gap_ : float or None
        The most by which `objective_` lies above the minimum, as a duality gap certifies. None
        without a certificate, as for a loss that is not convex or a `lam` of 0.
    n_iter_ : int
    n_passes_ : float
        Rows read, divided by the number of rows.
    converged_ : bool
    history_ : dict of arrays
        "stage", "passes" and "objective" for each iteration. The objective is the stage's own.
    """

    lam_: float

    def __init__(
        self,
        loss: str | losses.Loss = "ramp",
        lam: float | Literal["auto"] = "auto",
        *,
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
        l1_ratio: float = 0.0,
        penalty_factor: ByColumn = None,
        signs: ByColumn = None,
    ) -> None:
        self.loss = loss
        self.lam = lam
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
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        soft_labels: Any = None,
    ) -> Self:
        """Train on X, dense or sparse, and labels y. A y of several 0/1 columns is multilabel.

        In place of y, `soft_labels` gives each row's share in each class, as rows × classes. A
        frame's columns name the classes. The row then counts once for each class, at that share.
        Its shares must sum to 1, within 0.025. The loss "auc" takes none.
        """
        header = matrix.header(X)
        X, names = matrix.checked_for_fit(X, self)
        settings = auto_lam.settings_before(self)
        if soft_labels is not None:
            _require_soft_fit(y, settings)
            y = encode_soft(soft_labels, X.shape[0])
        data = TrainingSet.of(X, y, sample_weight, settings.threads)
        settings = replace(settings, penalty=Penalty.of(self, self.l1_ratio, X.shape[1], header))
        if automatic := auto_lam.is_auto(self.lam):
            lam = auto_lam.in_memory(data, self.class_weight, self.l1_ratio)
            settings = replace(settings, lam=lam)
        with progress.display(self.verbose) as report:
            fitted = fit(data, settings, warm_start_of(self, data.layout), report)
        self._set_fit(fitted, settings, names)
        self._needs_float64 = data.needs_float64(fitted.model)
        set_label_names(self, matrix.header(y))
        advice.warn(advice.on_fit(fitted, fixed_lam=not automatic))
        advice.warn(separation.advice_on(data, settings, fitted))
        return self

    @available_if(is_likelihood)
    def predict_proba(self, X: Any) -> Floats:
        """The probability of each class, for the losses "logistic" and "logistic_difference".

        The latter takes a fraction of the labels to be drawn at random, and its probabilities are
        those of such labels. For any other loss, use `TrainerCV`.
        """
        found: Floats = self._probabilities(X)
        return found

    def _set_fit(self, fitted: Fit, settings: Settings, names: FeatureNames) -> None:
        set_fit(self, fitted, names)
        self.lam_, model = float(settings.lam), fitted.model
        self._calibration = Calibration.of_likelihood(
            settings.loss, len(model.classes), model.multilabel
        )


def _require_soft_fit(y: Any, settings: Settings) -> None:
    if y is not None:
        raise ValueError("pass either y or soft_labels, not both")
    if compiled(settings.loss).pairwise:
        raise ValueError("a pairwise loss has no margin for one row, so it cannot take soft_labels")
