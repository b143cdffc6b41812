"""The commands that use a trained model: predict, evaluate, explain and sql."""

import warnings
from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from quasisecant._data.types import Floats, Indices
from quasisecant._display.messages import say
from quasisecant._encoder.estimator import encoding_of
from quasisecant._explain import explanation
from quasisecant._explain.parts import parts_of
from quasisecant._files import labels, output
from quasisecant._files.errors import UsageError
from quasisecant._files.options import Source
from quasisecant._files.table import Table
from quasisecant._serving import fresh
from quasisecant._serving.evaluation import Evaluation
from quasisecant._serving.overwriting import require_apart
from quasisecant._sql import to_sql
from quasisecant._storage.model import load, pipeline
from quasisecant._trainer.decision import Decision
from quasisecant._trainer.linear import class_names, decision_of, is_multilabel


class Verdicts(NamedTuple):
    codes: Indices
    scores: Floats
    probabilities: Floats | None


def _load(path: Path) -> tuple[Any, Any]:
    if not isinstance(loaded := load(path), Pipeline):
        raise ValueError(
            f"{str(path)!r} was saved without an Encoder, and does not know how to read a file. "
            "Use it through quasisecant.load."
        )
    return loaded[0], loaded[1]


class Rule(NamedTuple):
    decision: Decision
    """How rows are predicted."""
    classes: Decision
    """Which class is positive. It differs if the user names one beside a stored threshold."""


def _rule(model: Any, positive: str | None, threshold: float | None) -> Rule:
    """The model's own, with what the options override."""
    for option, value in {"--positive": positive, "--threshold": threshold}.items():
        if value is not None and len(model.coef_) > 1:
            count = len(model.classes_)
            raise ValueError(f"{option} is for two classes, and the model has {count}")
    decision = named = decision_of(model)
    if positive is not None:
        named = Decision(labels.place_of(positive, model.classes_))
    measure = "probability" if hasattr(model, "predict_proba") else "score"
    if threshold is not None:
        if not (0 <= threshold <= 1 if measure == "probability" else isfinite(threshold)):
            raise UsageError(f"Invalid value for --threshold: {threshold:g} is no {measure}")
        decision = named._replace(threshold=threshold)
    if decision.threshold is not None:
        name = model.classes_.tolist()[decision.positive]
        say(f"Predicting {name!r} from a {measure} of {decision.threshold:.15g} up.")
    return Rule(decision, named)


def _verdicts(model: Any, X: Any, decision: Decision) -> Verdicts:
    scores = model.decision_function(X)
    chances = model.predict_proba(X) if hasattr(model, "predict_proba") else None
    return Verdicts(decision.codes(scores, chances), scores, chances)


def predict(
    model_path: Path,
    source: Source,
    keep: Sequence[str],
    positive: str | None,
    threshold: float | None,
    path: Path | None,
) -> None:
    require_apart([path], [*source.paths, model_path])
    with output.sheet(path) as sheet:
        encoder, model = _load(model_path)
        decision = _rule(model, positive, threshold).decision

        def by_class(title: str, values: NDArray[Any]) -> dict[str, Any]:
            return dict(
                zip((f"{title}_{name}" for name in class_names(model)), values.T, strict=True)
            )

        for X, _, kept, _ in fresh.batches(source, encoder, fresh.Wanted(keep)):
            codes, scores, chances = _verdicts(model, X, decision)
            if is_multilabel(model):
                columns = by_class("prediction", model.predict(X)) | by_class("score", scores)
            else:
                score = scores if scores.ndim == 1 else scores.max(axis=1)
                columns = {"prediction": output.labels(model.classes_, codes), "score": score}
            columns |= {} if chances is None else by_class("probability", chances)
            sheet.write(output.after_kept(kept, columns))


def evaluate(
    model_path: Path,
    source: Source,
    target: str | None,
    weight: str | None,
    positive: str | None,
    threshold: float | None,
    path: Path | None,
) -> None:
    require_apart([path], [*source.paths, model_path])
    with output.sheet(path) as sheet:
        encoder, model = _load(model_path)
        if is_multilabel(model):
            raise ValueError("evaluate reads one label a row, and the model is multilabel")
        decision, named = _rule(model, positive, threshold)
        found = Evaluation(model.classes_, named)
        wanted = fresh.Wanted([weight] if weight else (), True, target)
        for X, cells, kept, table in fresh.batches(source, encoder, wanted):
            assert cells is not None
            found.add(cells, *_verdicts(model, X, decision), kept[weight] if weight else None)
            if not weight and table is not None and not table.offset:
                _warn_of_weights(encoding_of(encoder).weight, table)
        results = found.metrics()
        sheet.write({"metric": list(results), "value": np.array(list(results.values()), float)})


def _warn_of_weights(column: str | None, table: Table) -> None:
    if column is not None and table.find(column) is not None:
        message = f"training weighted its rows, and these scores do not; see --weight {column}"
        warnings.warn(message, stacklevel=1)


def explain(model_path: Path, top: int, rows: Source | None, path: Path | None) -> None:
    require_apart([path], [model_path, *([rows.path] if rows else [])])
    with output.sheet(path) as sheet:
        if rows is None:
            return sheet.write(explanation.explain(load(model_path), top=top).columns)
        encoder, model = _load(model_path)
        parts, count = parts_of(pipeline(encoder, model)), 0
        for X, _, _, table in fresh.batches(rows, encoder, fresh.Wanted()):
            sheet.write(explanation.reasons(parts, X, table, top, count))
            count += X.shape[0]


def sql(model_path: Path, table: str, dialect: str, keep: Sequence[str], path: Path | None) -> None:
    require_apart([path], [model_path])
    with output.destination(path) as stream:
        query = to_sql(pipeline(*_load(model_path)), table, dialect=dialect, keep=keep)
        stream.write(f"{query}\n".encode())
