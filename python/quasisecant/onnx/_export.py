"""`to_onnx`: skl2onnx's conversion, with the inputs worked out and plain tensors as outputs."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import skl2onnx
from onnx import ModelProto
from skl2onnx.common.data_types import (
    DataType,
    FloatTensorType,
    StringTensorType,
    guess_data_type,
)
from skl2onnx.common.exceptions import MissingShapeCalculator
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from quasisecant._data import matrix
from quasisecant._trainer.linear import LinearClassifier
from quasisecant.onnx._registry import ENCODERS, refuse, register


def to_onnx(
    model: Any,
    X: Any = None,
    *,
    options: Mapping[Any, Any] | None = None,
    target_opset: int | None = None,
) -> ModelProto:
    """A fitted classifier of this package, or a pipeline that ends in one, as an ONNX model.

    Its outputs are ``label`` and ``probabilities`` or, where the model has none, ``scores``.

    Parameters
    ----------
    model : estimator or Pipeline
    X : array, frame, list of (name, skl2onnx type) or None, default=None
        Sample rows, which give the inputs their types. A frame gives one input a column. None is
        one input, ``X``: rows of float32, or texts if the pipeline starts with a text vectorizer.
    options : dict or None, default=None
        skl2onnx's options. A plain name, such as "raw_scores", goes to the classifier, and
        "step__name" to a step. A class or an ``id`` takes a dict. "zipmap" is False unless given.
    target_opset : int or None, default=None
        The newest ONNX operator set to use.
    """
    steps = _steps(model)
    if not isinstance(steps[-1], (LinearClassifier, *ENCODERS)):
        raise ValueError(
            "to_onnx takes a quasisecant classifier, or a pipeline that ends in one, got "
            f"{type(steps[-1]).__name__}; skl2onnx.to_onnx converts other models"
        )
    parts = {"": model, **model.get_params(deep=True)}
    for part in parts.values():
        if isinstance(part, ENCODERS):
            refuse(part)
        if isinstance(part, LinearClassifier):
            register(type(part))
    check_is_fitted(steps[-1], "coef_")
    try:
        converted: ModelProto = skl2onnx.to_onnx(
            model,
            initial_types=_default_inputs(steps) if X is None else _inputs_like(X),
            name=type(steps[-1]).__name__,
            options=_options_by_part(options or {}, parts, steps[-1]),
            target_opset=target_opset,
        )
    except MissingShapeCalculator as error:
        raise ValueError(
            f"skl2onnx has no converter for a step of this pipeline. {str(error).splitlines()[0]} "
            "Convert the classifier alone, with to_onnx(pipeline[-1]), and feed it "
            "pipeline[:-1].transform(X)"
        ) from error
    return converted


def _steps(model: Any) -> list[Any]:
    """The steps that do something, through nested pipelines."""
    if not isinstance(model, Pipeline):
        return [model]
    active = [step for _, step in model.steps if step is not None and step != "passthrough"]
    return [each for step in active for each in _steps(step)] or [None]


def _default_inputs(steps: list[Any]) -> list[tuple[str, Any]]:
    first = steps[0]
    if isinstance(first, CountVectorizer):
        return [("X", StringTensorType([None]))]
    by_name = isinstance(first, ColumnTransformer) and hasattr(first, "feature_names_in_")
    of_text = any(each.dtype.kind in "OUS" for each in getattr(first, "categories_", ()))
    if by_name or of_text or not hasattr(first, "n_features_in_"):
        raise ValueError(
            f"the pipeline starts with {type(first).__name__}, which does not tell the types of "
            "its inputs; pass a few rows as to_onnx(model, X)"
        )
    return [("X", FloatTensorType([None, int(first.n_features_in_)]))]


def _inputs_like(X: Any) -> list[tuple[str, Any]]:
    if isinstance(X, list) and X and all(_is_declaration(each) for each in X):
        return X
    if names := matrix.header(X):
        return [(str(name), _tensor_like(np.asarray(X[name])[:, None])) for name in names]
    return [("X", _tensor_like(X.tocsr()[:1].toarray() if matrix.is_sparse(X) else np.asarray(X)))]


def _is_declaration(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2 and isinstance(entry[1], DataType)


def _tensor_like(values: Any) -> Any:
    shape = [None, *values.shape[1:]]
    if values.dtype.kind in "OUT":
        return StringTensorType(shape)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"ONNX inputs are numbers or text, and X holds {values.dtype}")
    ((_, tensor),) = guess_data_type(values[:1])
    return type(tensor)(shape)


def _options_by_part(
    options: Mapping[Any, Any], parts: dict[str, Any], classifier: object
) -> dict[Any, dict[str, Any]]:
    """skl2onnx takes names or objects as keys, but not both, so names become objects."""
    by_part = {key: dict(value) for key, value in options.items() if not isinstance(key, str)}
    for key in options.keys() - by_part.keys():
        step, _, name = key.rpartition("__")
        if step not in parts:
            raise ValueError(f"the option {key!r} names no step of the model")
        by_part.setdefault(id(parts[step] if step else classifier), {})[name] = options[key]
    if "zipmap" not in by_part.get(type(classifier), {}):
        by_part.setdefault(id(classifier), {}).setdefault("zipmap", False)
    return by_part
