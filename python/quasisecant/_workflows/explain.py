"""The features that weigh most for each class of a model."""

from collections.abc import Iterator
from numbers import Integral
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from quasisecant._data.types import Floats
from quasisecant._trainer.linear import class_names, is_multilabel


class Strongest(NamedTuple):
    """One class's features, the strongest first. A positive weight speaks for the class."""

    label: Any
    features: NDArray[np.object_]
    weights: Floats


def strongest(model: Any, top: int) -> Iterator[Strongest]:
    """Two classes share one weight a feature, so each gets those in its favour."""
    if not isinstance(top, Integral) or top < 1:
        raise ValueError(f"top must be a whole number above 0, got {top!r}")
    final = model[-1] if isinstance(model, Pipeline) else model
    check_is_fitted(final, "coef_")
    names, coef = _feature_names(model, final), final.coef_
    if len(coef) == 1 and not is_multilabel(final):
        coef = np.maximum([-coef[0], coef[0]], 0)
    for label, weights in zip(class_names(final).tolist(), coef, strict=True):
        order = np.argsort(-np.abs(weights), kind="stable")[:top]
        order = order[weights[order] != 0]
        yield Strongest(label, names[order], weights[order])


def _feature_names(model: Any, final: Any) -> NDArray[np.object_]:
    if isinstance(model, Pipeline) and len(model) > 1:
        return np.asarray(model[:-1].get_feature_names_out(), dtype=object)
    numbered = [f"x{column}" for column in range(final.coef_.shape[1])]
    return np.asarray(getattr(final, "feature_names_in_", numbered), dtype=object)
