"""`to_onnx`: skl2onnx's conversion, with the inputs worked out and plain tensors as outputs."""

from collections.abc import Mapping
from typing import Any

import skl2onnx
from onnx import ModelProto
from skl2onnx.common.exceptions import MissingShapeCalculator
from sklearn.utils.validation import check_is_fitted

from quasisecant._trainer.linear import LinearClassifier
from quasisecant.onnx import _inputs, _rows
from quasisecant.onnx._check import require_precision, require_same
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
    The graph is run beside the model, and a ValueError names the step if the two differ.
    A model whose scores change when its rows are rounded to float32 needs float64 sample rows.

    Parameters
    ----------
    model : estimator or Pipeline
    X : array, frame, list of (name, skl2onnx type) or None, default=None
        Sample rows, which give the inputs their types and join the check. A frame gives one input
        a column. None is one input, ``X``: rows of float32, or texts for a text vectorizer.
    options : dict or None, default=None
        skl2onnx's options. A plain name, such as "raw_scores", goes to the classifier, and
        "step__name" to a step. A class or an ``id`` takes a dict. "zipmap" is False unless given.
    target_opset : int or None, default=None
        The newest ONNX operator set to use.
    """
    steps = _inputs.steps_of(model)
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
    inputs = _inputs.declared(steps[0], X)
    by_part = _options_by_part(options or {}, parts, steps[-1])

    def convert(part: Any) -> ModelProto:
        converted: ModelProto = skl2onnx.to_onnx(
            part,
            initial_types=[(name, kind) for name, kind in _inputs.widened(inputs, steps)],
            name=type(steps[-1]).__name__,
            options=by_part,
            target_opset=target_opset,
        )
        _inputs.restore(converted, inputs)
        return converted

    try:
        converted = convert(model)
    except MissingShapeCalculator as error:
        raise ValueError(
            f"skl2onnx has no converter for a step of this pipeline. {str(error).splitlines()[0]} "
            "Convert the classifier alone, with to_onnx(pipeline[-1]), and feed it "
            "pipeline[:-1].transform(X)"
        ) from error
    own_options = by_part.get(type(steps[-1]), {}) | by_part.get(id(steps[-1]), {})
    rows = _rows.of(steps, inputs, X)
    require_precision(model, _inputs.widened(inputs, steps), rows)
    require_same(converted, model, rows, own_options, convert)
    return converted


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
