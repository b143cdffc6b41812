"""Calling a scikit-learn scorer, or a plain function, as scikit-learn's own searches do."""

import warnings
from copy import copy
from inspect import Parameter, signature
from numbers import Real
from typing import Any

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import get_scorer, get_scorer_names

from quasisecant._search.inputs import Inputs


def scorer_of(scoring: Any) -> Any:
    """The callable for a `scoring` parameter, or None for None."""
    if scoring is None:
        return None
    if not (isinstance(scoring, str) or callable(scoring)):
        raise ValueError(f"scoring must be None, one name or a callable, got {scoring!r}")
    return get_scorer(scoring)


def require_usable(name: str, classes: int) -> None:
    """Refuse a scorer's name before a search, if it is unknown or cannot take so many classes."""
    if name not in get_scorer_names():
        raise ValueError(f"--scoring {name!r} is not among scikit-learn's scorers")
    y = np.arange(min(classes, 3)).repeat(2)
    X = y[:, None].astype(np.float64)
    try:
        with warnings.catch_warnings(action="ignore"):
            get_scorer(name)(LogisticRegression().fit(X, y), X, y)
    except ValueError as error:
        raise ValueError(
            f"--scoring {name} cannot score {classes} classes; try f1_macro, roc_auc_ovr or "
            "balanced_accuracy"
        ) from error


def for_first_class(scoring: Any, label: Any) -> Any:
    """The scorer for which this class is the positive one, and not the second."""
    scorer = scorer_of(scoring)
    is_averaged = getattr(scorer, "_kwargs", {}).get("pos_label", label) is None
    if "pos_label" in _parameters(getattr(scorer, "_score_func", scorer)) and not is_averaged:
        scorer = copy(scorer)
        vars(scorer)["_kwargs"] = vars(scorer).get("_kwargs", {}) | {"pos_label": label}
    elif isinstance(scoring, str) and scoring.endswith("likelihood_ratio"):
        raise ValueError(f"--scoring {scoring} takes the second class as the positive one")
    return scorer


def accepts_weights(scorer: Any) -> bool:
    """``GridSearchCV``'s test, for use without metadata routing."""
    if (own_test := getattr(scorer, "_accept_sample_weight", None)) is not None:
        return bool(own_test())
    return "sample_weight" in _parameters(getattr(scorer, "_score_func", scorer))


def score(scorer: Any, model: Any, inputs: Inputs) -> float:
    value = _told_of_classes(scorer, inputs)(model, inputs.X, inputs.y, **inputs.for_scorer)
    if hasattr(value, "item") and np.size(value) == 1:
        value = value.item()
    if not isinstance(value, Real):
        raise ValueError(f"scoring must return one number, got {value!r}")
    return float(value)


def _told_of_classes(scorer: Any, inputs: Inputs) -> Any:
    """Give a metric what it cannot tell from a fold's labels, as ``LogisticRegressionCV`` does.

    scikit-learn has no public way to add a keyword to a scorer. These attributes are those of
    every version from 1.6, and a scorer that lacks them is left alone.
    """
    state = getattr(scorer, "__dict__", {})
    if inputs.targets.multilabel or not {"_score_func", "_kwargs"} <= state.keys():
        return scorer
    parameters, classes = _parameters(state["_score_func"]), inputs.targets.classes
    told = {}
    # A metric of predicted classes needs no list, and one would change its average over them.
    by_column = state.get("_response_method", "predict") != "predict"
    if "labels" in parameters and by_column and len(np.unique(inputs.targets.codes)) < len(classes):
        told["labels"] = classes
    positive = parameters.get("pos_label")
    if positive is not None and len(classes) == 2 and positive.default not in classes.tolist():
        told["pos_label"] = classes.tolist()[1]
    told = {name: value for name, value in told.items() if name not in inputs.for_scorer}
    scorer = copy(scorer)
    vars(scorer)["_kwargs"] = told | state["_kwargs"]
    return scorer


def _parameters(function: Any) -> dict[str, Parameter]:
    try:
        return dict(signature(function).parameters)
    except ValueError:  # A compiled function may have no signature.
        return {}
