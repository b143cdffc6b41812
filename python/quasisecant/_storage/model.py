"""`save` and `load`. docs/reference/model-format.md specifies the file."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from quasisecant import _migrations
from quasisecant._data.matrix import feature_names
from quasisecant._encoder import sparse
from quasisecant._encoder.encoding import Encoding
from quasisecant._encoder.estimator import Encoder, encoder_of, encoding_of
from quasisecant._encoder.sparse import SparseEncoder
from quasisecant._files.atomic import replacing
from quasisecant._relabeler.estimator import Relabeler, findings_of, set_findings
from quasisecant._relabeler.findings import Findings
from quasisecant._search.estimator import Choice, TrainerCV, choice_of, set_best_score, set_choice
from quasisecant._storage import coef as weights
from quasisecant._storage.schema import FORMAT, STEPS, VERSION, Document, Fitted
from quasisecant._storage.values import pack, pack_each, unpack, unpack_each
from quasisecant._trainer.calibration import Calibration
from quasisecant._trainer.decision import Decision
from quasisecant._trainer.estimator import Trainer
from quasisecant._trainer.linear import (
    DIAGNOSTICS,
    calibration_of,
    decision_of,
    diagnostics_of,
    model_of,
    set_calibration,
    set_decision,
    set_diagnostics,
    set_label_names,
    set_model,
)
from quasisecant._trainer.model import LinearModel
from quasisecant._trainer.penalty import is_labelled
from quasisecant._trainer.transductive import TransductiveTrainer

# A written file has about ten levels. Reading a value recurses once for each.
_DEEPEST = 32
# What reading a damaged file can raise.
_DAMAGE = msgspec.ValidationError, KeyError, TypeError, ValueError, AttributeError, OverflowError

Model = Trainer | TrainerCV | Relabeler
_KINDS: dict[str, type[Model]] = {
    kind.__name__: kind for kind in (Trainer, TrainerCV, Relabeler, TransductiveTrainer)
}


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted estimator of this package, alone or in a pipeline after an `Encoder`, as JSON.

    The file is replaced atomically. A parameter that JSON cannot hold, such as a callable
    ``scoring``, is left at its default, with a warning. Predictions do not depend on it.
    """
    content = dumps(model)
    with replacing(path) as stream:
        stream.write(content)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model. One with its preprocessing, as from the command line, is a ``Pipeline``."""
    return loads(Path(path).read_bytes(), repr(os.fspath(path)))


def loads(content: bytes, name: str) -> Any:
    try:
        document = json.loads(content, parse_constant=_refuse_constant)
    except (ValueError, RecursionError) as error:
        raise ValueError(f"{name} is truncated, or is not a JSON model file: {error}") from error
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ValueError(f"{name} is JSON, but not a quasisecant model")
    version = document.get("version")
    if isinstance(version, int) and version > VERSION:
        raise ValueError(
            f"{name} has format version {version}, and this release reads up to {VERSION}; "
            "upgrade quasisecant"
        )
    try:
        _require_shallow(document)
        _migrations.upgrade_document(document)
        return _restore(msgspec.convert(document, Document))
    except _DAMAGE as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"the model file {name} is damaged: {cause}") from error


def _refuse_constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def pipeline(encoder: Encoder | SparseEncoder, model: Model) -> Pipeline:
    return Pipeline(list(zip(STEPS, (encoder, model), strict=True)))


def dumps(model: Any, *, diagnostics: bool = True) -> bytes:
    """The content of a file. Without diagnostics, it holds no timings and nothing for each row."""
    encoder, steps = None, STEPS
    if isinstance(model, Pipeline) and len(model) == 2:
        (first, head), (second, tail) = model.steps
        if type(head) in (Encoder, SparseEncoder):
            encoder, model, steps = head, tail, (first, second)
    kind = type(model).__name__
    if type(model) is not _KINDS.get(kind):
        advice = "; call its to_trainer() first" if hasattr(model, "to_trainer") else ""
        raise TypeError(
            f"save takes one of {', '.join(_KINDS)}, alone or in a pipeline after an Encoder, "
            f"not a {kind}{advice}"
        )
    check_is_fitted(model, "coef_")
    fitted, preprocessing = _fitted(model), None
    if encoder is not None:
        fitted.feature_names = None  # Those of a frame that `set_output` put between the steps.
        stored = encoding_of if isinstance(encoder, Encoder) else sparse.stored
        _require_width(preprocessing := stored(encoder), model)
    found = pack_each(_diagnostics_of(model)) if diagnostics else {}
    document = Document(FORMAT, VERSION, kind, _parameters(model), preprocessing, fitted, found)
    document.steps = UNSET if steps == STEPS else steps
    document.scores = getattr(model, "scores_", UNSET)
    return json.dumps(msgspec.to_builtins(document), allow_nan=False).encode() + b"\n"


def _parameters(model: Any) -> dict[str, Any]:
    stored = {}
    for name, value in model.get_params(deep=False).items():
        try:
            # A pandas Series of values by column would lose its names as an array.
            is_named = name in ("penalty_factor", "signs") and is_labelled(value)
            stored[name] = pack(dict(value.items()) if is_named else value)
        except TypeError as error:
            warnings.warn(f"{name} will load as its default, because {error}", stacklevel=4)
    return stored


def _diagnostics_of(model: Model) -> dict[str, Any]:
    if not isinstance(model, Relabeler):
        return diagnostics_of(model)
    return {} if (findings := findings_of(model)) is None else findings._asdict()


def _fitted(estimator: Model) -> Fitted:
    model, names = model_of(estimator), feature_names(estimator)
    fitted = Fitted(
        classes=pack(model.classes),
        multilabel=bool(model.multilabel),
        feature_names=None if names is None else [str(name) for name in names],
        coef=weights.stored(model.coef),
        intercept=model.intercept.tolist(),
        needs_float64=estimator._needs_float64,  # noqa: SLF001
    )
    if hasattr(estimator, "label_names_"):
        fitted.label_names = estimator.label_names_.tolist()
    calibration = calibration_of(estimator)
    fitted.offsets, fitted.floors = calibration.offsets, calibration.floors
    fitted.positive, fitted.threshold = decision_of(estimator)
    if isinstance(estimator, TrainerCV):
        loss, lam, _, l1_ratio = choice_of(estimator)
        fitted.loss, fitted.lam, fitted.l1_ratio = pack([loss, lam, l1_ratio])
        fitted.temperature = calibration.temperature
    elif hasattr(estimator, "lam_"):
        fitted.lam = float(estimator.lam_)
    fitted.unlabeled_weight = getattr(estimator, "unlabeled_weight_", UNSET)
    return fitted


def _set_fitted(estimator: Model, fitted: Fitted) -> None:
    """The inverse of `_fitted`."""
    names = fitted.feature_names
    set_model(estimator, _linear_model(fitted), None if names is None else np.array(names, object))
    set_label_names(estimator, fitted.label_names or [])
    calibration = _calibration(fitted, len(estimator.classes_))
    if isinstance(estimator, Trainer):
        set_calibration(estimator, calibration)
    estimator._needs_float64 = fitted.needs_float64  # noqa: SLF001
    if isinstance(estimator, TrainerCV):
        if fitted.loss is UNSET or fitted.lam is UNSET or fitted.temperature is UNSET:
            raise ValueError("a TrainerCV needs its loss, lam and temperature")
        set_choice(estimator, Choice(unpack(fitted.loss), fitted.lam, calibration, fitted.l1_ratio))
    elif isinstance(estimator, Trainer) and fitted.lam is not UNSET:
        estimator.lam_ = fitted.lam
    if isinstance(estimator, TransductiveTrainer) and fitted.unlabeled_weight is not UNSET:
        estimator.unlabeled_weight_ = fitted.unlabeled_weight
    set_decision(estimator, Decision(fitted.positive, fitted.threshold))


def _calibration(fitted: Fitted, classes: int) -> Calibration:
    """Refuse numbers that are no probabilities, or that would be spread over the wrong classes."""
    labels, answers = (classes, 2) if fitted.multilabel else (1, classes)
    if len(fitted.offsets) not in (0, len(fitted.intercept)):
        raise ValueError("there is not one offset for each score")
    if fitted.floors and len(fitted.floors) != labels * answers:
        raise ValueError("there is not one floor for each class")
    if np.reshape(fitted.floors, (-1, answers)).sum(axis=1).max(initial=0) > 1:
        raise ValueError("the floors of the probabilities add up to more than 1")
    temperature = 1.0 if fitted.temperature is UNSET else fitted.temperature
    return Calibration(temperature, fitted.offsets, fitted.floors)


def _require_shallow(document: dict[str, Any]) -> None:
    level: list[Any] = [document]
    for _ in range(_DEEPEST):
        level = [
            child
            for parent in level
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if type(child) is list or type(child) is dict
        ]
    if level:
        raise ValueError(f"its values are nested more than {_DEEPEST} levels deep")


def _restore(document: Document) -> Any:
    model = _KINDS[document.kind](**unpack_each(document.parameters))
    _set_fitted(model, document.fitted)
    if document.scores is not UNSET:
        model.scores_ = msgspec.to_builtins(document.scores)
    if not isinstance(model, Relabeler):
        set_diagnostics(model, _diagnostics(document.diagnostics))
    elif document.diagnostics:
        set_findings(model, _findings(document.diagnostics, len(model.classes_)))
    if isinstance(model, TrainerCV):
        set_best_score(model)
    if (stored := document.preprocessing) is None:
        return model
    _require_width(stored, model)
    if isinstance(stored, Encoding):
        stored.unused = stored.without_weight(model.coef_) if _selects_columns(model) else []
    encoder = encoder_of(stored) if isinstance(stored, Encoding) else sparse.restored(stored)
    return Pipeline(list(zip(document.steps or STEPS, (encoder, model), strict=True)))


def _selects_columns(model: Model) -> bool:
    """Whether its penalty sets weights to zero, so that it need not read their columns."""
    return bool(getattr(model, "l1_ratio_", model.l1_ratio)) or model.signs is not None


def _require_width(encoding: Encoding | sparse.SparseEncoding, model: Model) -> None:
    if encoding.width != model.n_features_in_:
        raise ValueError(f"{encoding.width} features meet {model.n_features_in_} weights")


def _diagnostics(stored: dict[str, Any]) -> dict[str, Any]:
    """A file may hold any of them, or none. Those of a later release are passed over."""
    diagnostics = {
        name: unpack(stored[name]) for name in (*DIAGNOSTICS, "phases") if name in stored
    }
    phases, history = diagnostics.get("phases", ()), diagnostics.get("history", {"stage": ()})
    if not all(isinstance(phase, str) for phase in phases):
        raise ValueError("the phases are not text")
    if not isinstance(history, dict) or (
        "history" in stored and len(phases) != len(history["stage"])
    ):
        raise ValueError("the history does not have a stage and a phase for each iteration")
    return diagnostics


def _findings(stored: dict[str, Any], classes: int) -> Findings:
    found = Findings(**{name: unpack(stored[name]) for name in Findings._fields if name in stored})
    by_row = {found.given.shape, found.checked.shape, found.strata.shape}
    by_row |= {each.shape for each in (found.predicted, found.weights) if each is not None}
    if by_row != {found.label_proba.shape[:1]} or found.label_proba.shape[1:] != (classes,):
        raise ValueError("the arrays about the training rows differ in their shapes")
    if not np.isin(found.given, np.arange(-1, classes)).all():
        raise ValueError("a given label is no class")
    if found.intervals is None:
        return found
    intervals = {name: (low, high) for name, (low, high) in found.intervals.items()}
    return found._replace(intervals=intervals)


def _linear_model(fitted: Fitted) -> LinearModel:
    """Refuse numbers that would predict wrongly without an error."""
    classes, multilabel = unpack(fitted.classes), fitted.multilabel
    coef, intercept = weights.restored(fitted.coef), np.array(fitted.intercept, np.float64)
    (count,) = classes.shape
    scores = 1 if count == 2 and not multilabel else count
    if coef.ndim != 2 or len(coef) != scores or intercept.shape != (scores,):
        raise ValueError(f"coef and intercept do not have the shapes for {count} classes")
    if count < 2 or not (np.isfinite(coef).all() and np.isfinite(intercept).all()):
        raise ValueError("it has fewer than two classes, or a weight that is not finite")
    if len(set(classes.tolist())) < count:
        raise ValueError("a class occurs twice")
    return LinearModel(coef, intercept, classes, multilabel)
