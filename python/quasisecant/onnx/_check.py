"""Running a graph beside its model, and finding the step at which they part."""

import sys
from collections.abc import Callable
from copy import deepcopy
from typing import Any

import numpy as np
import onnxruntime
from onnx import ModelProto, helper
from skl2onnx.common.data_types import FloatTensorType, StringTensorType
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

from quasisecant._data import matrix
from quasisecant._trainer import precision
from quasisecant.onnx._inputs import Input, steps_of
from quasisecant.onnx._outputs import classes_of, gives_probabilities
from quasisecant.onnx._registry import has_our_converter
from quasisecant.onnx._rows import Rows

# The largest difference, relative to the larger of a value and 1. It lets in the rounding of steps
# that compute in float32.
_TOLERANCE = 1e-3
_LOCALE = "C.UTF-8" if sys.platform == "linux" else "en_US.UTF-8"


def require_precision(model: Any, inputs: list[Input], rows: Rows) -> None:
    """Refuse float32 `inputs` that round away what the model reads.

    `require_same` cannot see that, since it gives the graph and the model the same rounded rows.
    """
    if {type(each.type) for each in inputs} - {StringTensorType} != {FloatTensorType}:
        return
    # The classifier knows of its own columns, and the rows tell of the steps before it.
    if steps_of(model)[-1]._needs_float64 or precision.differ(  # noqa: SLF001
        _scores(model, rows.X), _scores(model, rows.unrounded)
    ):
        raise ValueError(
            "the graph would take its rows as float32, whose 7 digits are too few for this model: "
            "its scores rest on small differences between large values, as with timestamps. Pass "
            "a few float64 rows, as in to_onnx(model, X[:10].astype('float64')), and feed the "
            "graph float64; or subtract the offset before the fit"
        )


def require_same(
    graph: ModelProto,
    model: Any,
    rows: Rows,
    options: dict[str, Any],
    convert: Callable[[Any], ModelProto],
) -> None:
    """`options` are the classifier's. `convert` makes the graph of some of the model's steps."""
    if (fault := _fault(graph, model, rows, options)) is None:
        return
    *steps, final = steps_of(model)
    for count, step in enumerate(steps, 1):
        head = make_pipeline(*steps[:count])
        expected = head.transform(rows.X)
        expected = expected.toarray() if matrix.is_sparse(expected) else np.asarray(expected)
        found = _outputs(convert(head), rows)
        if isinstance(found, str) or (
            expected.dtype.kind in "biuf" and not _close(found[0], expected).all()
        ):
            raise ValueError(
                f"{fault}. skl2onnx's graph of the step {_name(step)} is the cause. Change that "
                "step or the type of its input, or export pipeline[-1] and feed it "
                "pipeline[:-1].transform(X)."
            )
    raise ValueError(
        f"{fault}. The cause is in {type(final).__name__}, or is the rounding of float32 before "
        "it; for float64, pass rows of that type."
    )


def _scores(model: Any, X: Any) -> Any:
    try:
        return model.decision_function(X)
    except ValueError as error:
        raise ValueError(
            f"the model cannot predict the rows that would check its graph ({error}); pass a few "
            "of its own as to_onnx(model, X)"
        ) from error


def _fault(graph: ModelProto, model: Any, rows: Rows, options: dict[str, Any]) -> str | None:
    final, scores = steps_of(model)[-1], _scores(model, rows.X)
    if isinstance(found := _outputs(graph, rows), str):
        return f"onnxruntime cannot run the graph ({found})"
    labels, *values = found
    if has_our_converter(type(final)):
        scores = np.column_stack([-scores, scores]) if scores.ndim == 1 else scores
        expected = model.predict_proba(rows.X) if gives_probabilities(final, options) else scores
        if isinstance(values[0], list):  # A dict for each row.
            values = [
                np.array(
                    [[row[key] for key in classes_of(final, options).tolist()] for row in values[0]]
                )
            ]
        # Labels follow from these values, except at a tie, where rounding decides.
        same = _close(
            np.column_stack(values[: len(values) - bool(options.get("output_class_labels"))]),
            expected,
        )
    else:
        same = np.asarray(labels == model.predict(rows.X))
    differing = np.count_nonzero(~same.reshape(len(same), -1).all(axis=1))
    return (
        f"the graph differs from the model on {differing} of {len(same)} rows"
        if differing
        else None
    )


def _outputs(graph: ModelProto, rows: Rows) -> list[Any] | str:
    """Or what onnxruntime says against it."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(
            _in_plain_locale(graph).SerializeToString(), options, ["CPUExecutionProvider"]
        )
        return list(session.run(None, rows.feeds))
    except Exception as error:  # Its errors have no common base.
        return str(error).strip().partition("\n")[0]


def _in_plain_locale(graph: ModelProto) -> ModelProto:
    """This machine may lack en_US.UTF-8, which texts need by default where the graph is served."""
    graph = deepcopy(graph)
    for node in graph.graph.node:
        if node.op_type == "StringNormalizer" and all(
            each.name != "locale" for each in node.attribute
        ):
            node.attribute.append(helper.make_attribute("locale", _LOCALE))
    return graph


def _close(found: Any, expected: Any) -> Any:
    if np.size(found) != np.size(expected):
        return np.zeros(len(expected), bool)
    return np.isclose(
        np.reshape(found, expected.shape), expected, _TOLERANCE, _TOLERANCE, equal_nan=True
    )


def _name(step: Any) -> str:
    if not isinstance(step, ColumnTransformer):
        return type(step).__name__
    inner = (
        each for _, part, _ in step.transformers_ for each in steps_of(part) if hasattr(each, "fit")
    )
    return f"ColumnTransformer({', '.join(type(each).__name__ for each in inner)})"
