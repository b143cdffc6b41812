"""`TransductiveTrainer`: a `Trainer` that also learns from rows without a label."""

import warnings
from dataclasses import replace
from numbers import Real
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags

from quasisecant import losses
from quasisecant._data import matrix
from quasisecant._data.partial_labels import accuracy_on_known, known_labels
from quasisecant._data.targets import Targets, encode
from quasisecant._data.weights import sample_weights
from quasisecant._display import progress
from quasisecant._trainer import advice, auto_lam
from quasisecant._trainer.estimator import Trainer
from quasisecant._trainer.fit import fit
from quasisecant._trainer.linear import warm_start_of
from quasisecant._trainer.settings import Settings
from quasisecant._trainer.training_set import TrainingSet
from quasisecant._trainer.unlabelled import PartlyLabelled, fit_transductive
from quasisecant._trainer.unlabelled_weight import best_weight
from quasisecant.losses._loss import compiled

_FEW_UNLABELLED = (
    "So few rows lack a label that holding them to the classes' shares is likely to do harm. "
)


class TransductiveTrainer(Trainer):
    """A linear classifier whose boundary also keeps away from the rows that have no label.

    It minimises the objective of `Trainer` on the labelled rows, plus `unlabeled_weight` times the
    mean ``symmetric_ramp`` of the others. They are taken to have the classes in the same shares.

    Its other parameters are as for `Trainer`. `class_weight` weighs the labelled rows, and `solver`
    and `init` serve the first fit, which is on those alone. The later ones stop at a `tol` of 1e-4
    or more.

    Parameters
    ----------
    loss : str or Loss, default="ramp"
        The loss of the labelled rows.
    lam : float or "auto", default="auto"
    unlabeled_weight : float or "auto", default="auto"
        What all unlabelled rows together weigh, if all labelled rows together weigh 1. "auto"
        cross-validates 0, 0.3 and 1 on the labelled rows, which takes up to five more fits.
    missing_label : label or None, default=None
        A label that means "no label", such as scikit-learn's -1. None and NaN always do.
    fit_intercept : bool, default=True
        It must be True: the intercept holds the shares.

    Attributes
    ----------
    unlabeled_weight_ : float
        The weight that the fit used. At 0 the model is `Trainer`'s on the labelled rows.
    coef_, intercept_, classes_, lam_, objective_, n_iter_, n_passes_, converged_, history_
        As for `Trainer`.
    """

    unlabeled_weight_: float

    def __init__(
        self,
        loss: str | losses.Loss = "ramp",
        lam: float | Literal["auto"] = "auto",
        *,
        unlabeled_weight: float | Literal["auto"] = "auto",
        missing_label: Any = None,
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
        super().__init__(
            loss,
            lam,
            fit_intercept=fit_intercept,
            class_weight=class_weight,
            solver=solver,
            init=init,
            tol=tol,
            max_iter=max_iter,
            warm_start=warm_start,
            n_jobs=n_jobs,
            random_state=random_state,
            verbose=verbose,
        )
        self.unlabeled_weight = unlabeled_weight
        self.missing_label = missing_label

    def fit(self, X: Any, y: Any, sample_weight: ArrayLike | None = None) -> Self:  # type: ignore[override]
        """Train on X, dense or sparse, and labels y. If none is missing, it is `Trainer`."""
        X, names = matrix.checked_for_fit(X, self)
        settings, weight = auto_lam.settings_before(self), _given_weight(self.unlabeled_weight)
        data = _partly_labelled(X, y, sample_weight, self.missing_label, settings.threads)
        if automatic := auto_lam.is_auto(self.lam):
            settings = replace(settings, lam=auto_lam.in_memory(data.labelled, self.class_weight))
        start, remark = warm_start_of(self, data.labelled.layout), None
        with progress.display(self.verbose) as report:
            if weight != 0 and data.unlabelled.any():
                _require_suitable(settings, data)
                if data.has_few_unlabelled:
                    remedy = (
                        "Drop them, or pass unlabeled_weight=0." if weight else "They are left out."
                    )
                    warnings.warn(_FEW_UNLABELLED + remedy, stacklevel=2)
                elif weight is None:
                    weight = best_weight(data, settings, report)
            if weight and data.unlabelled.any():
                fitted, remark = fit_transductive(data, settings, weight, start, report)
            else:
                fitted = fit(data.labelled, settings, start, report)
        self._set_fit(fitted, settings, names)
        self.unlabeled_weight_ = weight or 0.0
        self._needs_float64 = data.labelled.needs_float64(fitted.model)
        if remark:
            advice.warn([remark])
        advice.warn(advice.on_fit(fitted, fixed_lam=not automatic))
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on the rows that have a label."""
        return accuracy_on_known(y, self.predict(X), sample_weight, self.missing_label)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_label = False
        return tags


def _given_weight(weight: Any) -> float | None:
    """None stands for "auto"."""
    if auto_lam.is_auto(weight):
        return None
    if not (isinstance(weight, Real) and 0 <= float(weight) < np.inf):
        raise ValueError(
            f"unlabeled_weight must be 'auto', or finite and not negative, got {weight!r}"
        )
    return float(weight)


def _partly_labelled(
    X: Any, y: Any, sample_weight: Any, missing_label: Any, threads: int
) -> PartlyLabelled:
    rows = X.shape[0]
    labels, known = known_labels(y, rows, missing_label)
    targets, codes = encode(labels, len(labels)), np.zeros(rows, np.uint32)
    codes[known] = targets.codes
    classes = targets.classes.tolist()
    if missing_label is None and known.all() and len(classes) > 2 and -1 in classes:
        message = "y is complete, so -1 is a class. If it means no label, pass missing_label=-1."
        warnings.warn(message, stacklevel=3)
    weights = sample_weights(sample_weight, rows)
    weights = np.ones(rows) if weights is None else weights
    if not weights[known].any():
        raise ValueError("sample_weight is zero in every row that has a label")
    labelled = TrainingSet.of(X, Targets(targets.classes, codes), weights * known, threads)
    return PartlyLabelled(labelled, weights * ~known)


def _require_suitable(settings: Settings, data: PartlyLabelled) -> None:
    if not settings.fit_intercept:
        raise ValueError(
            "unlabelled rows need fit_intercept=True: the intercept holds the classes' shares"
        )
    if compiled(settings.loss).pairwise or not settings.is_joint(data.labelled.layout):
        raise ValueError(
            f"the loss {settings.loss!r} has no single margin for a row of these classes, so it "
            "cannot be combined with unlabelled rows; use one that never rises, such as 'ramp'"
        )
