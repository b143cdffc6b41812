"""The inputs of a graph: their names, their types, and the step that reads each."""

from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, helper
from skl2onnx.common import data_types as types
from sklearn.compose import ColumnTransformer
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import Pipeline

from quasisecant._data import matrix


class Input(NamedTuple):
    name: str
    type: Any


def steps_of(model: Any) -> list[Any]:
    """The steps that do something, through nested pipelines."""
    if not isinstance(model, Pipeline):
        return [model]
    active = [step for _, step in model.steps if step is not None and step != "passthrough"]
    return [each for step in active for each in steps_of(step)] or [None]


def readers(steps: list[Any], names: list[Any]) -> list[tuple[list[Any], int]]:
    """For each column, by name or else by position: the steps that read it, and its place there."""
    if not isinstance(first := steps[0], ColumnTransformer):
        return [(steps[:-1], place) for place in range(len(names))]
    fitted, found = list(getattr(first, "feature_names_in_", ())), {}
    for _, step, columns in first.transformers_:
        if not isinstance(columns, slice):
            columns = [
                fitted.index(c) if isinstance(c, str) else c for c in np.ravel(columns).tolist()
            ]
        for place, column in enumerate(np.arange(vars(first)["n_features_in_"])[columns].tolist()):
            found[column] = steps_of(step), place
    positions = (fitted.index(name) if name in fitted else i for i, name in enumerate(names))
    return [found.get(position, ([], 0)) for position in positions]


def declared(first: Any, X: Any) -> list[Input]:
    """A frame's columns come in the order of the fit."""
    if X is None:
        return [_default(first)]
    if is_declaration(X):
        inputs = [Input(*each) for each in X]
    elif names := matrix.header(X):
        inputs = [Input(str(name), _tensor_like(np.asarray(X[name])[:, None])) for name in names]
    else:
        return [
            Input(
                "X", _tensor_like(X.tocsr()[:1].toarray() if matrix.is_sparse(X) else np.asarray(X))
            )
        ]
    fitted, by_name = list(getattr(first, "feature_names_in_", ())), dict(inputs)
    if not fitted or (is_declaration(X) and set(by_name) != set(fitted)):
        return inputs
    if not isinstance(first, ColumnTransformer) and (
        absent := [n for n in fitted if n not in by_name]
    ):
        raise ValueError(f"the model was fitted to the columns {absent}, which X lacks")
    return [Input(name, by_name[name]) for name in fitted if name in by_name]


def is_declaration(X: Any) -> bool:
    return (
        isinstance(X, list)
        and bool(X)
        and all(
            isinstance(each, tuple) and len(each) == 2 and isinstance(each[1], types.DataType)
            for each in X
        )
    )


def _default(first: Any) -> Input:
    if isinstance(first, CountVectorizer):
        return Input("X", types.StringTensorType([None]))
    by_name = isinstance(first, ColumnTransformer) and hasattr(first, "feature_names_in_")
    of_text = any(each.dtype.kind in "OUS" for each in getattr(first, "categories_", ()))
    if by_name or of_text or not hasattr(first, "n_features_in_"):
        raise ValueError(
            f"the pipeline starts with {type(first).__name__}, which does not tell the types of "
            "its inputs; pass a few rows as to_onnx(model, X)"
        )
    return Input("X", types.FloatTensorType([None, int(first.n_features_in_)]))


def _tensor_like(values: Any) -> Any:
    shape = [None, *values.shape[1:]]
    if values.dtype.kind in "OUT":
        return types.StringTensorType(shape)
    if values.dtype.kind not in "biuf":
        raise ValueError(f"ONNX inputs are numbers or text, and X holds {values.dtype}")
    ((_, tensor),) = types.guess_data_type(values[:1])
    return type(tensor)(shape)


def widened(inputs: list[Input], steps: list[Any]) -> list[Input]:
    """With one type for all numbers, except categories. skl2onnx joins columns in the first's."""
    if len(steps) == 1:  # The classifier casts each input itself.
        return inputs
    numbers = [
        not isinstance(each.type, types.StringTensorType)
        and not any(hasattr(step, "categories_") for step in own)
        for each, (own, _) in zip(
            inputs, readers(steps, [each.name for each in inputs]), strict=True
        )
    ]
    kinds = {type(each.type) for each, is_number in zip(inputs, numbers, strict=True) if is_number}
    wide = types.DoubleTensorType if types.DoubleTensorType in kinds else types.FloatTensorType
    return [
        Input(name, wide(kind.shape) if is_number else kind)
        for (name, kind), is_number in zip(inputs, numbers, strict=True)
    ]


def restore(model: ModelProto, inputs: list[Input]) -> None:
    """Give the graph these inputs, in place of skl2onnx's names and the widened types."""
    graph = model.graph
    for place, (own, wanted) in enumerate(zip(graph.input, inputs, strict=True)):
        inner, outer = own.type.tensor_type.elem_type, types.guess_proto_type(wanted.type)
        if (own.name, inner) == (wanted.name, outer):
            continue
        cast = f"quasisecant_input_{place}"
        for node in graph.node:
            node.input[:] = [cast if name == own.name else name for name in node.input]
        kind, options = ("Identity", {}) if inner == outer else ("Cast", {"to": inner})
        graph.node.insert(0, helper.make_node(kind, [wanted.name], [cast], cast, **options))
        own.name, own.type.tensor_type.elem_type = wanted.name, outer
