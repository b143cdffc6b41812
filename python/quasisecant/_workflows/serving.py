"""The commands that use a trained model: predict, evaluate and explain."""

from collections.abc import Sequence
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.pipeline import Pipeline

from quasisecant._data.types import Floats, Indices
from quasisecant._display.messages import say
from quasisecant._explain import explanation
from quasisecant._explain.parts import parts_of
from quasisecant._files import output
from quasisecant._files.errors import UsageError
from quasisecant._files.options import Source
from quasisecant._storage.model import load, pipeline
from quasisecant._trainer.linear import class_names, is_multilabel
from quasisecant._trainer.model import winners
from quasisecant._workflows import fresh
from quasisecant._workflows.evaluation import Evaluation


class Verdicts(NamedTuple):
    codes: Indices
    scores: Floats
    probabilities: Floats | None


def _load(path: Path, threshold: float | None) -> tuple[Any, Any]:
    if not isinstance(loaded := load(path), Pipeline):
        raise ValueError(
            f"{str(path)!r} was saved without an Encoder, and does not know how to read a file. "
            "Use it through quasisecant.load."
        )
    if threshold is not None:
        _check_threshold(loaded[1], threshold)
    return loaded[0], loaded[1]


def _check_threshold(model: Any, threshold: float) -> None:
    if len(model.coef_) > 1:
        raise ValueError(f"--threshold is for two classes, and the model has {len(model.classes_)}")
    measure = "probability" if hasattr(model, "predict_proba") else "score"
    if not (0 <= threshold <= 1 if measure == "probability" else isfinite(threshold)):
        raise UsageError(f"Invalid value for --threshold: {threshold:g} is no {measure}")
    say(f"Predicting {model.classes_.tolist()[1]!r} from a {measure} of {threshold:.15g} up.")


def _verdicts(model: Any, X: Any, threshold: float | None) -> Verdicts:
    scores = model.decision_function(X)
    chances = model.predict_proba(X) if hasattr(model, "predict_proba") else None
    if threshold is None:
        return Verdicts(winners(scores), scores, chances)
    measure = scores if chances is None else chances[:, 1]
    return Verdicts((measure >= threshold).astype(np.intp), scores, chances)


def predict(
    model_path: Path,
    source: Source,
    keep: Sequence[str],
    threshold: float | None,
    path: Path | None,
) -> None:
    output.require_apart([path], [*source.paths, model_path])
    with output.sheet(path) as sheet:
        encoder, model = _load(model_path, threshold)

        def by_class(title: str, values: NDArray[Any]) -> dict[str, Any]:
            return dict(
                zip((f"{title}_{name}" for name in class_names(model)), values.T, strict=True)
            )

        for X, _, kept, _ in fresh.batches(source, encoder, fresh.Wanted(keep)):
            codes, scores, chances = _verdicts(model, X, threshold)
            if is_multilabel(model):
                columns = by_class("prediction", model.predict(X)) | by_class("score", scores)
            else:
                score = scores if scores.ndim == 1 else scores.max(axis=1)
                columns = {"prediction": output.labels(model.classes_, codes), "score": score}
            columns |= {} if chances is None else by_class("probability", chances)
            sheet.write(output.after_kept(kept, columns))


def evaluate(
    model_path: Path, source: Source, target: str | None, threshold: float | None, path: Path | None
) -> None:
    output.require_apart([path], [*source.paths, model_path])
    with output.sheet(path) as sheet:
        encoder, model = _load(model_path, threshold)
        if is_multilabel(model):
            raise ValueError("evaluate reads one label a row, and the model is multilabel")
        found = Evaluation(model.classes_)
        for X, cells, *_ in fresh.batches(source, encoder, fresh.Wanted((), True, target)):
            assert cells is not None
            found.add(cells, *_verdicts(model, X, threshold))
        results = found.metrics()
        sheet.write({"metric": list(results), "value": np.array(list(results.values()), float)})


def explain(model_path: Path, top: int, rows: Source | None, path: Path | None) -> None:
    output.require_apart([path], [model_path, *([rows.path] if rows else [])])
    with output.sheet(path) as sheet:
        if rows is None:
            return sheet.write(explanation.explain(load(model_path), top=top).columns)
        encoder, model = _load(model_path, None)
        parts, count = parts_of(pipeline(encoder, model)), 0
        for X, _, _, table in fresh.batches(rows, encoder, fresh.Wanted()):
            sheet.write(explanation.reasons(parts, X, table, top, count))
            count += X.shape[0]
