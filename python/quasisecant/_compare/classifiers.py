"""Fitting a user's estimator to a fold."""

import warnings
from collections.abc import Mapping
from typing import Any

import numpy as np
from sklearn import get_config
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.metadata_routing import get_routing_for_object
from sklearn.utils.validation import has_fit_parameter

from quasisecant._compare.entrants import is_estimator
from quasisecant._data.types import Indices
from quasisecant._search.inputs import Inputs


def fit_estimator(name: str, estimator: Any, inputs: Inputs, weights: Any, rows: Indices) -> Any:
    """A clone, fitted to these rows in the user's containers, under the unscaled weights."""
    keyword = None if weights is None else _weight_keyword(estimator)
    keywords = {} if keyword is None else {keyword: np.asarray(weights, dtype=np.float64)[rows]}
    model, training = clone(estimator), inputs.subset(rows)
    try:
        model.fit(training.X, training.y, **keywords)
    except Exception as error:
        error.add_note(f"compare was fitting the estimator {name!r} to a training fold.")
        raise
    return model


def warn_of_unweighted(entrants: Mapping[str, Any]) -> None:
    """For a weighted comparison. The warning points at the line that called the caller."""
    if names := [
        name for name, x in entrants.items() if is_estimator(x) and not _weight_keyword(x)
    ]:
        warnings.warn(
            f"The estimators {names} take no sample_weight, so their fits are not weighted and the "
            "others' are.",
            stacklevel=3,
        )


def _weight_keyword(estimator: Any) -> str | None:
    """The keyword of ``fit`` that takes weights to the classifier, if there is one."""
    if has_fit_parameter(estimator, "sample_weight"):
        return "sample_weight"
    if get_config()["enable_metadata_routing"]:
        requested = get_routing_for_object(estimator).consumes("fit", ["sample_weight"])
        return "sample_weight" if requested else None
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        keyword = _weight_keyword(last)
        return keyword and f"{step}__{keyword}"
    # scikit-learn's searches pass their keywords on.
    is_search = hasattr(estimator, "param_grid") or hasattr(estimator, "param_distributions")
    return _weight_keyword(estimator.estimator) if is_search else None
