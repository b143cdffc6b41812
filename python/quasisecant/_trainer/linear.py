"""The base of the estimators, and the passage between their attributes and plain values.

An estimator's attributes are the only copy of its model, because users may assign to them. Other
modules read and write them through the functions here.
"""

from collections.abc import Callable, Mapping
from functools import partial
from inspect import signature
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.metrics import accuracy_score
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from quasisecant import _migrations
from quasisecant._data import matrix
from quasisecant._data.labels import label_array
from quasisecant._data.threads import thread_count
from quasisecant._data.types import FeatureNames, Floats
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.decision import Decision
from quasisecant._trainer.fit import Fit
from quasisecant._trainer.model import Layout, LinearModel, decide
from quasisecant._trainer.optional_method import available_if
from quasisecant._trainer.penalty import ByColumn
from quasisecant.losses._loss import with_parameters

# The fitted attributes that no prediction needs, without their final underscore.
DIAGNOSTICS = (
    "objective",
    "dual_gap",
    "converged",
    "n_iter",
    "n_passes",
    "history",
    "cv_results",
    "suspicion",
)


def _has_probabilities(estimator: Any) -> bool:
    """The AttributeError of `predict_proba`, if there is one, says why not."""
    return callable(estimator.predict_proba)


class LinearClassifier(ClassifierMixin, BaseEstimator):
    """Scores and predictions from ``coef_``, ``intercept_`` and ``classes_``."""

    coef_: Floats
    intercept_: Floats
    classes_: NDArray[Any]
    n_features_in_: int
    feature_names_in_: NDArray[Any]
    label_names_: NDArray[np.object_]
    objective_: float
    dual_gap_: float | None
    n_iter_: int
    n_passes_: float
    converged_: bool
    history_: dict[str, NDArray[Any]]
    scores_: list[dict[str, Any]]
    loss: Any
    n_jobs: int | None
    warm_start: bool
    # An estimator without these parameters has the ridge penalty.
    l1_ratio: Any = 0.0
    penalty_factor: ByColumn = None
    signs: ByColumn = None
    _multilabel: bool = False
    _calibration: Calibration = Calibration()
    _decision: Decision = Decision()
    _needs_float64: bool = False  # Whether rounding the training rows changes their scores.
    _phases: tuple[str, ...] = ()

    @property
    def penalty(self) -> Any:
        # SelectFromModel keeps the nonzero weights if this is "l1", and else those above the mean.
        # It also asks an unfitted search, whose `l1_ratio` may be a list.
        is_sparse = np.any(getattr(self, "l1_ratio_", self.l1_ratio))
        return vars(self).get("penalty", "l1" if is_sparse else "l2")

    @penalty.setter
    def penalty(self, value: Any) -> None:
        vars(self)["penalty"] = value  # A subclass may have a parameter of this name.

    @property
    def positive_(self) -> Any:
        """Of two classes, the one that `threshold_` is for. It may be assigned."""
        if len(self.coef_) > 1:
            raise AttributeError("only a model of two classes has a positive one")
        return self.classes_[self._decision.positive]

    @positive_.setter
    def positive_(self, label: Any) -> None:
        if label not in (classes := self.classes_.tolist()):
            raise ValueError(f"{label!r} is none of the classes {classes}")
        set_decision(self, self._decision._replace(named=classes.index(label)))

    @property
    def threshold_(self) -> float | None:
        """If not None, `predict` gives `positive_` from this probability up. It may be assigned."""
        if not hasattr(self, "coef_"):
            raise AttributeError("only a fitted model has a threshold")
        return self._decision.threshold

    @threshold_.setter
    def threshold_(self, value: float | None) -> None:
        set_decision(self, self._decision._replace(threshold=value))

    def decision_function(self, X: Any) -> Floats:
        """The scores: of shape (rows,) for two classes, and else (rows, classes).

        Of two classes, a score above 0 predicts ``classes_[1]``, unless there is a ``threshold_``.
        """
        check_is_fitted(self, "coef_")
        return model_of(self).scores(matrix.checked(X, self), thread_count(self.n_jobs))

    def predict(self, X: Any) -> NDArray[Any]:
        """The class of each row or, for a multilabel model, a 0/1 column for each label."""
        scores = self.decision_function(X)
        if self._decision.threshold is None:
            return decide(scores, self.classes_, self._multilabel)
        chances = self._calibration.probabilities(scores, multilabel=False)
        return self.classes_.take(self._decision.codes(scores, chances))

    @available_if(_has_probabilities)
    def predict_log_proba(self, X: Any) -> Any:
        """The logarithm of `predict_proba`. It stays finite where a probability rounds to 0."""
        finish = partial(self._calibration.log_probabilities, multilabel=self._multilabel)
        return self._from_scores(X, finish)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy, on any labels that `fit` would read."""
        labels = y if matrix.is_sparse(y) else label_array(y)
        return float(accuracy_score(labels, self.predict(X), sample_weight=sample_weight))

    def set_params(self, **params: Any) -> Self:
        """Set parameters. ``loss__s`` and the like also work on a loss that was given by name."""
        keys = [key for key in params if key.startswith("loss__")]
        if nested := {key.removeprefix("loss__"): params.pop(key) for key in keys}:
            params["loss"] = with_parameters(params.get("loss", self.loss), nested)
        super().set_params(**params)  # type: ignore[no-untyped-call]
        return self

    def _from_scores(self, X: Any, finish: Callable[[Floats], NDArray[Any]]) -> Any:
        """`finish` of the scores. A subclass may defer it."""
        return finish(self.decision_function(X))

    def _probabilities(self, X: Any) -> Any:
        finish = partial(self._calibration.probabilities, multilabel=self._multilabel)
        return self._from_scores(X, finish)

    def __setstate__(self, state: dict[str, Any]) -> None:
        state = _migrations.classifier_state(state, signature(type(self)).parameters)
        super().__setstate__(state)  # type: ignore[no-untyped-call]

    def __sklearn_tags__(self) -> Tags:
        tags: Tags = super().__sklearn_tags__()  # type: ignore[no-untyped-call]
        tags.input_tags.sparse = True
        assert tags.classifier_tags is not None
        tags.classifier_tags.multi_label = True
        return tags


def model_of(estimator: LinearClassifier) -> LinearModel:
    """A fitted estimator's model. It shares the estimator's arrays."""
    return LinearModel(
        estimator.coef_, estimator.intercept_, estimator.classes_, estimator._multilabel
    )


def is_multilabel(estimator: object) -> bool:
    return isinstance(estimator, LinearClassifier) and estimator._multilabel


def require_own_predictions(model: LinearClassifier, export: str, advice: str = "") -> None:
    """An export is built from the weights, so it would silently ignore an overridden method."""
    for name in "decision_function", "predict", "predict_proba":
        owner = next((cls for cls in type(model).__mro__ if name in vars(cls)), LinearClassifier)
        if owner.__module__.partition(".")[0] != "quasisecant":
            raise ValueError(
                f"{owner.__name__} overrides {name}, which {export} of its weights would not "
                f"follow{advice}"
            )


def calibration_of(estimator: LinearClassifier) -> Calibration:
    return estimator._calibration


def set_calibration(estimator: LinearClassifier, calibration: Calibration) -> None:
    estimator._calibration = calibration


def decision_of(estimator: LinearClassifier) -> Decision:
    return estimator._decision


def set_decision(estimator: LinearClassifier, decision: Decision) -> None:
    if decision != Decision():
        check_is_fitted(estimator, "coef_")
        if len(estimator.coef_) > 1 or estimator._multilabel:
            raise ValueError("a positive class and a threshold are for a model of two classes")
    if (threshold := decision.threshold) is not None:
        if not (isinstance(threshold, Real) and 0 <= threshold <= 1):
            raise ValueError(f"a threshold must be a probability, got {threshold!r}")
        if not hasattr(estimator, "predict_proba"):
            raise ValueError(f"a threshold needs probabilities, which {estimator.loss!r} lacks")
        if type(estimator).predict is not LinearClassifier.predict:
            raise ValueError(f"the predict of {type(estimator).__name__} takes no threshold")
        decision = decision._replace(threshold=float(threshold))
    vars(estimator).pop("_decision", None)
    if decision != Decision():
        estimator._decision = decision


def set_label_names(estimator: LinearClassifier, names: list[Any]) -> None:
    """From the columns of y, if it is a multilabel frame. ``classes_`` keeps their positions."""
    vars(estimator).pop("label_names_", None)
    if estimator._multilabel and len(set(map(str, names))) == len(estimator.classes_):
        estimator.label_names_ = np.array([str(name) for name in names], object)


def class_names(estimator: Any) -> NDArray[Any]:
    """What to call each class or label in a table or a picture."""
    return np.asarray(getattr(estimator, "label_names_", estimator.classes_))


def phases_of(estimator: LinearClassifier) -> list[str]:
    """The phase of each iteration in ``history_``."""
    return list(estimator._phases)


def diagnostics_of(estimator: LinearClassifier) -> dict[str, Any]:
    """Those that the estimator has, by their names in a model file."""
    present = [name for name in DIAGNOSTICS if hasattr(estimator, f"{name}_")]
    diagnostics = {name: getattr(estimator, f"{name}_") for name in present}
    return diagnostics | ({"phases": phases_of(estimator)} if "history" in present else {})


def warm_start_of(estimator: LinearClassifier, layout: Layout) -> LinearModel | None:
    """The model to go on from, if the estimator asks for that and has one."""
    if not isinstance(estimator.warm_start, bool | np.bool_):
        raise ValueError(f"warm_start must be True or False, got {estimator.warm_start!r}")
    if not (estimator.warm_start and hasattr(estimator, "coef_")):
        return None
    last = model_of(estimator)
    if layout.multilabel != last.multilabel:
        raise ValueError("warm_start cannot switch between multilabel and other targets")
    if last.coef.shape[1] != layout.columns or not np.array_equal(last.classes, layout.classes):
        raise ValueError(
            f"warm_start needs the {last.coef.shape[1]} features and the classes "
            f"{last.classes.tolist()} of the last fit, "
            f"got {layout.columns} and {layout.classes.tolist()}"
        )
    return last


def set_model(estimator: LinearClassifier, model: LinearModel, names: FeatureNames) -> None:
    for of_last_model in "_decision", "scores_":
        vars(estimator).pop(of_last_model, None)
    estimator.coef_, estimator.intercept_ = model.new_coef(), model.intercept.copy()
    estimator.classes_, estimator._multilabel = model.classes, model.multilabel
    estimator.n_features_in_ = estimator.coef_.shape[1]
    if names is not None:
        estimator.feature_names_in_ = names
    elif hasattr(estimator, "feature_names_in_"):
        del estimator.feature_names_in_


def set_diagnostics(estimator: LinearClassifier, diagnostics: Mapping[str, Any]) -> None:
    """The inverse of `diagnostics_of`. Any of them may be absent."""
    for name in DIAGNOSTICS:
        if name in diagnostics:
            setattr(estimator, f"{name}_", diagnostics[name])
    if "objective" in diagnostics:
        estimator.dual_gap_ = diagnostics.get("dual_gap")
    estimator._phases = tuple(diagnostics.get("phases", ()))


def set_fit(estimator: LinearClassifier, fit: Fit, names: FeatureNames) -> None:
    """Call it after all that can fail, so that a refused fit leaves the last model whole."""
    model, diagnostics = fit
    set_model(estimator, model, names)
    estimator.objective_, estimator.converged_ = diagnostics.objective, diagnostics.converged
    estimator.dual_gap_ = diagnostics.gap
    estimator.n_iter_, estimator.n_passes_ = diagnostics.iterations, diagnostics.passes
    estimator.history_, estimator._phases = diagnostics.history.arrays(), diagnostics.history.phases
