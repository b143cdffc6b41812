"""The scikit-learn classifier over the Rust trainer."""

import sys
import warnings
from collections.abc import Iterator, Mapping
from copy import copy
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.metaestimators import available_if

from quasisecant import _core, _matrix, _progress, losses
from quasisecant._calibration import probabilities
from quasisecant._linear import LinearClassifier, winners
from quasisecant._targets import Targets, TrainingSet, Weights, with_class_weights
from quasisecant._threads import thread_count

# A class counts as written off when it is predicted for less than this share of its weight.
_COLLAPSE = 0.05


def is_logistic(trainer: "Trainer") -> bool:
    if getattr(trainer.loss, "name", trainer.loss) != "logistic":
        raise AttributeError("only loss='logistic' defines probabilities")
    return True


class Trainer(LinearClassifier):
    """A linear classifier that minimises a mean loss plus ``lam · ‖w‖²``.

    Parameters
    ----------
    loss : str or Loss, default="ramp"
        One of ``losses.names()``, or an object such as ``losses.Ramp(s=-0.5)``.
    lam : float, default=1e-3
        The weight of the penalty. scikit-learn's ``C`` is ``1 / (2 · lam · rows)``.
    fit_intercept : bool, default=True
        Whether to fit an intercept. It is never penalised.
    class_weight : dict, "balanced" or None, default=None
        A factor on the weight of each class's rows.
    solver : {"auto", "quasisecant", "classic", "dual"}, default="auto"
        "auto" picks strategies by the loss and the shape of X. "quasisecant" is the plain
        variable-metric method, "classic" the method as published, "dual" coordinate ascent.
    init : {"auto", "zero", "hinge"}, default="auto"
        The start. "auto" is zero for a convex loss, and else the best of several starts.
    tol : float, default=1e-6
        The relative gap in the objective to aim at.
    max_iter : int, default=10_000
        The most accepted steps and dual epochs, summed over all stages.
    warm_start : bool, default=False
        Whether to go on from the last fit, which overrides `init`.
    n_jobs : int or None, default=None
        Threads. None is all cores, or fewer if ``RAYON_NUM_THREADS`` or ``OMP_NUM_THREADS`` says
        so. The result does not depend on it.
    random_state : int, RandomState or None, default=0
        Picks the samples of large data and the order of dual updates.
    verbose : bool, default=False
        Whether to show progress on standard error.

    Attributes
    ----------
    coef_ : array of shape (1, columns) for two classes, else (classes, columns)
    intercept_ : array of shape (1,) or (classes,)
    classes_ : array of shape (classes,)
    objective_ : float
        The objective of the model. Over one-vs-rest problems, the sum.
    n_iter_ : int
    n_passes_ : float
        Rows read, divided by the number of rows.
    converged_ : bool
    history_ : dict of arrays
        "stage", "passes" and "objective" for each iteration. The objective is the stage's own.
    """

    def __init__(
        self,
        loss: str | losses.Loss = "ramp",
        lam: float = 1e-3,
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

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``loss__s`` and the like also work on a loss that was given by name."""
        if any(key.startswith("loss__") for key in params):
            params["loss"] = copy(losses.get(params.get("loss", self.loss)))
        super().set_params(**params)  # type: ignore[no-untyped-call]
        return self

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:
        """Train on X, dense or sparse, and labels y. A y of several 0/1 columns is multilabel."""
        with self._restored_on_failure():
            data = TrainingSet.of(
                _matrix.checked(X, self, reset=True), y, sample_weight, self.n_jobs
            )
            with _progress.display(self.verbose) as report:
                self._train(data, self._start(*data.layout), report)
        self._warn()
        return self

    @available_if(is_logistic)  # type: ignore[untyped-decorator]
    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """The probability of each class, for the logistic loss."""
        return probabilities(self.decision_function(X), self._multilabel)

    def _compiled(self) -> _core.Trainer:
        """The settings, with their types checked here and their ranges in Rust."""
        kinds: list[tuple[str, Any, str]] = [
            ("lam", Real, "a number"),
            ("tol", Real, "a number"),
            ("max_iter", Integral, "an integer"),
            ("fit_intercept", bool | np.bool_, "True or False"),
            ("warm_start", bool | np.bool_, "True or False"),
        ]
        for name, kind, expected in kinds:
            if not isinstance(getattr(self, name), kind):
                raise ValueError(f"{name} must be {expected}, got {getattr(self, name)!r}")
        if self.max_iter < 1:
            raise ValueError(f"max_iter must be at least 1, got {self.max_iter}")
        return _core.Trainer(
            losses.get(self.loss)._compiled(),
            self.lam,
            bool(self.fit_intercept),
            str(self.solver),
            str(self.init),
            self.tol,
            min(self.max_iter, sys.maxsize),
            seed(self.random_state),
        )

    def _train(
        self, data: TrainingSet, start: NDArray[np.float64] | None, report: _progress.Report | None
    ) -> Self:
        """Fit checked data, jointly or once for each class or label, and warn of nothing."""
        trainer, threads = self._compiled(), thread_count(self.n_jobs)
        problems = list(self._problems(data.targets, data.weights))
        starts = [None] * len(problems) if start is None else list(start.reshape(len(problems), -1))
        fits = [
            trainer.fit((_matrix.buffers(data.X), *problem), first, threads, report)
            for problem, first in zip(problems, starts, strict=True)
        ]
        self.n_features_in_ = data.X.shape[1]
        self._adopt(fits, data.targets.classes, data.targets.multilabel)
        if len(fits) > 1 and not self._multilabel:
            # One class against the rest says nothing of which class has the highest score.
            weights = with_class_weights(data.weights, self.class_weight, data.targets)
            codes = data.targets.codes, winners(self._scores(data.X))
            self._note_collapse(*(np.bincount(each, weights, len(fits)) for each in codes))
        return self

    def _problems(
        self, targets: Targets, weights: Weights
    ) -> Iterator[tuple[NDArray[np.uint32], int, Weights]]:
        count = len(targets.classes)
        if targets.multilabel:
            if isinstance(self.class_weight, Mapping) and not {*self.class_weight} <= {0, 1}:
                raise ValueError("for a multilabel y, class_weight weighs the answers 0 and 1 only")
            for name, column in enumerate(targets.codes.T):
                label = Targets(np.arange(2), np.ascontiguousarray(column))
                yield _alone(
                    name, label.codes, with_class_weights(weights, self.class_weight, label)
                )
            return
        weights = with_class_weights(weights, self.class_weight, targets)
        if self._is_joint(count):
            yield targets.codes, count, weights
        else:
            for code, name in enumerate(targets.classes.tolist()):
                yield _alone(name, (targets.codes == code).astype(np.uint32), weights)

    def _is_joint(self, classes: int) -> bool:
        """Whether one problem covers all classes. Otherwise each is trained against the rest."""
        return classes == 2 or losses.get(self.loss)._compiled().has_joint_margin

    def _adopt(self, fits: list[_core.Fit], classes: NDArray[Any], multilabel: bool) -> None:
        model = np.concatenate([fit.model for fit in fits]).reshape(-1, self.n_features_in_ + 1)
        self.coef_, self.intercept_ = model[:, :-1].copy(), model[:, -1].copy()
        self.classes_, self._multilabel = classes, multilabel
        self.objective_ = sum(fit.objective for fit in fits)
        self.converged_ = all(fit.converged for fit in fits)
        self.n_passes_ = 0.0
        history: dict[str, list[Any]] = {"stage": [], "passes": [], "objective": []}
        for label, fit in zip(classes, fits, strict=False):
            stages, passes, objectives = fit.history
            history["stage"] += stages if len(fits) == 1 else [f"{label}: {s}" for s in stages]
            history["passes"] += [self.n_passes_ + done for done in passes]
            history["objective"] += objectives
            self.n_passes_ += fit.passes
        self.history_ = {key: np.array(column) for key, column in history.items()}
        self.n_iter_ = len(history["stage"])
        self._note_collapse(
            np.concatenate([fit.class_shares for fit in fits]),
            np.concatenate([fit.predicted_shares for fit in fits]),
        )

    def _note_collapse(self, given: NDArray[Any], predicted: NDArray[Any]) -> None:
        """From the weight that each class, or each answer for each label, has and is given."""
        lost = (predicted < _COLLAPSE * given).reshape(len(self.classes_), -1).any(axis=1)
        self._written_off: list[Any] = self.classes_[lost].tolist()

    def _warn(self) -> None:
        if not self.converged_:
            warnings.warn(
                f"The fit stopped after {self.n_iter_} iterations without converging. "
                "Raise max_iter, tol or lam, or scale the columns.",
                ConvergenceWarning,
                stacklevel=3,
            )
        if self._written_off:
            what = (
                "gives almost all rows one answer for the labels"
                if self._multilabel
                else "never or almost never predicts the classes"
            )
            warnings.warn(
                f"On its training rows, the model {what} {self._written_off}. "
                "Try a smaller lam, or class_weight='balanced'.",
                stacklevel=3,
            )


def _alone(
    name: Any, codes: NDArray[np.uint32], weights: Weights
) -> tuple[NDArray[np.uint32], int, Weights]:
    """The problem of one class against the rest."""
    if not np.bincount(codes, weights, 2).all():
        raise ValueError(
            f"the class {name!r} is trained against the rest, and needs rows of positive weight "
            "on both sides"
        )
    return codes, 2, weights


def seed(random_state: Any) -> int:
    if isinstance(random_state, Integral) and 0 <= int(random_state) < 2**32:
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31 - 1))
