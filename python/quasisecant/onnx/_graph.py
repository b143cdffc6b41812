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

from quasisecant._trainer.calibration import LEAST_LEAD, MOST_LEAD, Calibration
from quasisecant._trainer.linear import calibration_of, decision_of, model_of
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
    (label, values, *class_labels), decision = operator.outputs, decision_of(estimator)
    scores = _scores(graph, model, [each.full_name for each in operator.inputs])

    if model.multilabel:
        positive = graph.node("Greater", scores, graph.constant("zero", 0.0))
        graph.node("Cast", positive, to=TensorProto.INT64, output=label.full_name)
    elif decision.threshold is not None:
        chances = _probabilities(graph, model, scores, calibration_of(estimator))
        positive = graph.constant("positive", np.array(decision.positive, np.int64))
        own = graph.node("Gather", chances, positive, axis=1)
        is_below = graph.node("Less", own, graph.constant("threshold", decision.threshold))
        in_turn = graph.constant("classes", classes[[decision.positive, 1 - decision.positive]])
        places = graph.node("Cast", is_below, to=TensorProto.INT64)
        graph.node("Gather", in_turn, places, output=label.full_name)
    else:
        # A tie goes to the first class, as in `predict`.
        winners = graph.node("ArgMax", scores, axis=1, keepdims=0)
        graph.node("Gather", graph.constant("classes", classes), winners, output=label.full_name)

    if gives_probabilities(estimator, options):
        scores = _probabilities(graph, model, scores, calibration_of(estimator))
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


def _probabilities(graph: _Graph, model: LinearModel, scores: str, calibration: Calibration) -> str:
    """As `Calibration.probabilities`. The steps work on rows × labels × classes."""
    node, constant = graph.node, graph.constant
    labels, classes = (len(model.coef), 2) if model.multilabel else (1, len(model.classes))
    offsets = np.reshape(calibration.offsets or np.zeros(len(model.coef)), (labels, -1))
    shape = np.array([0, labels, 1 if model.multilabel else classes], np.int64)
    scaled = node("Div", scores, constant("temperature", calibration.temperature))
    scaled = node("Reshape", scaled, constant("shape", shape))
    if classes == 2:
        # Each answer gets half of the log odds. Two classes come as −score and score already.
        halves = np.array([-0.5, 0.5])
        scaled = node("Mul", scaled, constant("halves", halves if model.multilabel else 0.5))
        offsets = offsets * halves
    chances = node("Softmax", node("Add", scaled, constant("offsets", offsets)), axis=2)
    if calibration.floors:
        floors = np.reshape(calibration.floors, (labels, classes))
        rest = constant("rest", 1 - floors.sum(axis=1, keepdims=True))
        chances = node("Add", node("Mul", chances, rest), constant("floors", floors))
    if calibration.offsets:
        chances = _keep_predictions(graph, chances, scaled, classes)
    if model.multilabel:
        return node("Gather", chances, constant("yes", np.array(1, np.int64)), axis=2)
    return node("Gather", chances, constant("label", np.array(0, np.int64)), axis=1)


def _keep_predictions(graph: _Graph, chances: str, scores: str, classes: int) -> str:
    """Raise the probability of each row's highest score until it is the highest too."""
    node, constant = graph.node, graph.constant

    def highest(values: str) -> str:
        if graph.container.target_opset < 18:
            return node("ReduceMax", values, axes=[2])
        return node("ReduceMax", values, constant("axes", np.array([2], np.int64)))

    codes = constant("codes", np.arange(classes, dtype=np.int64))
    is_predicted = node("Equal", node("ArgMax", scores, axis=2), codes)
    mask = node("Cast", is_predicted, to=TensorProto.DOUBLE)
    # Subtracting this from the scores or the probabilities puts the predicted class last.
    hidden = node("Mul", mask, constant("huge", 1e300))
    gap = node("Sub", highest(scores), highest(node("Sub", scores, hidden)))
    fraction = node("Div", gap, node("Add", gap, constant("one", 1.0)))
    lead = node("Mul", fraction, constant("most_lead", MOST_LEAD))
    lead = node("Add", lead, constant("least_lead", LEAST_LEAD))
    least = node("Mul", highest(node("Sub", chances, hidden)), node("Exp", lead))
    raised = node("Max", chances, node("Mul", least, mask))
    return node("Div", raised, node("MatMul", raised, constant("ones", np.ones((classes, 1)))))
