"""The names, types and shapes of a classifier's outputs, under skl2onnx's options."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from skl2onnx import get_model_alias
from skl2onnx.common import data_types as types
from sklearn.utils.validation import check_is_fitted

from quasisecant._data.labels import label_array
from quasisecant._trainer.linear import LinearClassifier, is_multilabel, require_own_predictions

OPTIONS = {
    "zipmap": [True, False, "columns"],
    "raw_scores": [True, False],
    "nocl": [True, False],
    "output_class_labels": [False, True],
}


def declare_outputs(scope: Any, model: Any, inputs: Any, custom_parsers: Any = None) -> Any:
    """skl2onnx's parser. As for its ``LinearSVC``, a model without probabilities has no ZipMap."""
    check_is_fitted(model, "coef_")
    advice = "; give it a converter of its own with skl2onnx.update_registered_converter"
    require_own_predictions(model, "an ONNX graph", advice)
    options = scope.get_options(model, {"zipmap": True})
    classes = classes_of(model, options)
    can_zip = hasattr(model, "predict_proba") and not is_multilabel(model)
    zipmap = can_zip and options["zipmap"]
    if zipmap and options.get("output_class_labels"):
        raise ValueError("the option output_class_labels needs zipmap=False")
    # ZipMap reads float32 only.
    wide = zipmap is not True and any(isinstance(x.type, types.DoubleTensorType) for x in inputs)
    operator = scope.declare_local_operator(get_model_alias(type(model)), model)
    operator.inputs = inputs
    outputs = {
        "label": _type_of(classes),
        "probabilities" if gives_probabilities(model, options) else "scores": (
            types.DoubleTensorType() if wide else types.FloatTensorType()
        ),
    }
    if options.get("output_class_labels"):
        outputs["class_labels"] = _type_of(classes, [len(classes)])
    for name, kind in outputs.items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return _zipped(scope, operator.outputs, classes, zipmap) if zipmap else operator.outputs


def set_shapes(operator: Any) -> None:
    """skl2onnx's shape calculator. A meta-estimator calls it on outputs of its own declaring."""
    model, (label, values, *_) = operator.raw_operator, operator.outputs
    _require_matrix(operator.inputs, model)
    classes = classes_of(model, operator.scope_inst.get_options(model))
    rows = operator.inputs[0].get_first_dimension()
    label.type = _type_of(classes, [rows, len(classes)] if is_multilabel(model) else [rows])
    values.type.shape = [rows, len(classes)]


def gives_probabilities(model: LinearClassifier, options: dict[str, Any]) -> bool:
    return hasattr(model, "predict_proba") and not options.get("raw_scores")


def classes_of(model: LinearClassifier, options: dict[str, Any]) -> NDArray[Any]:
    """The labels as skl2onnx's classifiers give them: as int64, or as text in an object array."""
    if options.get("nocl"):
        return np.arange(len(model.classes_), dtype=np.int64)
    labels = label_array(model.classes_)
    listed = labels.tolist()
    if all(isinstance(label, str) for label in listed):
        return np.array(listed, dtype=object)
    if labels.dtype.kind in "biuf" and all(x == int(x) and -(2**63) <= x < 2**63 for x in listed):
        return labels.astype(np.int64)
    raise ValueError(
        f"ONNX labels are text or 64-bit integers, and the classes are {listed[:5]}; pass "
        "options={'nocl': True} to get each label's position in classes_"
    )


def _type_of(classes: NDArray[Any], shape: list[int | None] | None = None) -> Any:
    kind = types.StringTensorType if classes.dtype == object else types.Int64TensorType
    return kind(shape or [None])


def _zipped(scope: Any, tensors: Any, classes: NDArray[Any], zipmap: bool | str) -> Any:
    """A dict for each row or, for "columns", an output for each class, under skl2onnx's names."""
    text = classes.dtype == object
    if zipmap == "columns":
        operator = scope.declare_local_operator("SklearnZipMapColumns")
        outputs = {f"{'s' if text else 'i'}{label}": type(tensors[1].type)() for label in classes}
    else:
        operator = scope.declare_local_operator("SklearnZipMap")
        by_class = types.DictionaryType(_type_of(classes), types.FloatTensorType())
        outputs = {"output_probability": types.SequenceType(by_class)}
    if text:
        operator.classlabels_strings = [label.encode() for label in classes]
    else:
        operator.classlabels_int64s = classes.tolist()
    operator.inputs = tensors
    for name, kind in {"output_label": _type_of(classes), **outputs}.items():
        operator.outputs.append(scope.declare_local_variable(name, kind))
    return operator.outputs


def _require_matrix(inputs: Any, model: LinearClassifier) -> None:
    """Several inputs, as from a frame's columns, stand side by side."""
    name, shapes = type(model).__name__, [list(each.type.shape) for each in inputs]
    if text := [each.raw_name for each in inputs if isinstance(each.type, types.StringTensorType)]:
        raise ValueError(f"{name} takes numbers, and the inputs {text} are text")
    if any(len(shape) not in (0, 2) for shape in shapes):  # An empty shape is an unknown one.
        raise ValueError(f"{name} takes rows × columns, got inputs of the shapes {shapes}")
    widths: list[Any] = [shape[1] if shape else None for shape in shapes]
    if all(isinstance(width, int) for width in widths) and sum(widths) != model.coef_.shape[1]:
        raise ValueError(
            f"{name} was fitted on {model.coef_.shape[1]} columns, and its input has {sum(widths)}"
        )
