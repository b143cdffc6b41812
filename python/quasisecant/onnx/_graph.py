"""A linear classifier as ONNX nodes.

ONNX's own LinearClassifier operator keeps its weights in float32. A column with a large offset
cancels against the intercept, which float32 does not survive, so these nodes work in float64.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto, numpy_helper
from skl2onnx.common.data_types import guess_proto_type

from quasisecant._search.estimator import TrainerCV, choice_of
from quasisecant._trainer.linear import model_of
from quasisecant._trainer.model import LinearModel
from quasisecant.onnx._outputs import classes_of, gives_probabilities


@dataclass(frozen=True)
class _Graph:
    """Adds to skl2onnx's container. Each method returns the name of the value that it made."""

    scope: Any
    container: Any

    def node(self, kind: str, *inputs: str, output: str | None = None, **attributes: Any) -> str:
        output = output or self.scope.get_unique_variable_name(kind.lower())
        name = self.scope.get_unique_operator_name(kind)
        self.container.add_node(kind, list(inputs), [output], name=name, **attributes)
        return output

    def constant(self, name: str, values: NDArray[Any] | float) -> str:
        array, unique = np.asarray(values), str(self.scope.get_unique_variable_name(name))
        if array.dtype == object:
            text = [each.encode() for each in array]
            self.container.add_initializer(unique, TensorProto.STRING, array.shape, text)
        else:
            tensor = numpy_helper.from_array(array)
            self.container.add_initializer(unique, tensor.data_type, array.shape, tensor)
        return unique


def convert(scope: Any, operator: Any, container: Any) -> None:
    """skl2onnx's converter."""
    estimator, graph = operator.raw_operator, _Graph(scope, container)
    # A pipeline hands its options on through the scope, and a meta-estimator through the container.
    options = scope.get_options(estimator) | container.get_options(estimator)
    model, classes = model_of(estimator), classes_of(estimator, options)
    label, values, *class_labels = operator.outputs
    scores = _scores(graph, model, [each.full_name for each in operator.inputs])

    if model.multilabel:
        positive = graph.node("Greater", scores, graph.constant("zero", 0.0))
        graph.node("Cast", positive, to=TensorProto.INT64, output=label.full_name)
    else:
        # A tie goes to the first class, as in `predict`.
        winners = graph.node("ArgMax", scores, axis=1, keepdims=0)
        graph.node("Gather", graph.constant("classes", classes), winners, output=label.full_name)

    if gives_probabilities(estimator, options):
        temperature = choice_of(estimator).temperature if isinstance(estimator, TrainerCV) else 1.0
        scores = _probabilities(graph, model, scores, temperature)
    graph.node("Cast", scores, to=guess_proto_type(values.type), output=values.full_name)
    for each in class_labels:
        graph.node("Identity", graph.constant("classes", classes), output=each.full_name)


def _scores(graph: _Graph, model: LinearModel, inputs: list[str]) -> str:
    """One column a class. Two classes get −score and score, as in skl2onnx."""
    columns = [graph.node("Cast", each, to=TensorProto.DOUBLE) for each in inputs]
    X = columns[0] if len(columns) == 1 else graph.node("Concat", *columns, axis=1)
    product = graph.node("MatMul", X, graph.constant("coef", model.coef.T))
    scores = graph.node("Add", product, graph.constant("intercept", model.intercept))
    if len(model.coef) > 1:
        return scores
    return graph.node("Concat", graph.node("Neg", scores), scores, axis=1)


def _probabilities(graph: _Graph, model: LinearModel, scores: str, temperature: float) -> str:
    logits = graph.node("Div", scores, graph.constant("temperature", float(temperature)))
    if len(model.coef) > 1 and not model.multilabel:
        return graph.node("Softmax", logits, axis=1)
    # Spelt out, since runtimes approximate Sigmoid and lose the small probabilities.
    one = graph.constant("one", 1.0)
    odds_against = graph.node("Exp", graph.node("Neg", logits))
    return graph.node("Div", one, graph.node("Add", one, odds_against))
