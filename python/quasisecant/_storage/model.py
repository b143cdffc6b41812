"""`save` and `load`. docs/model-format.md specifies the file."""

import json
import os
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import check_is_fitted

from quasisecant._readers.encoders import ENCODERS, Encoder
from quasisecant._search import TrainerCV
from quasisecant._storage.atomic import replacing
from quasisecant._storage.values import pack, pack_each, unpack, unpack_each
from quasisecant._trainer import Trainer

FORMAT, VERSION = "quasisecant-model", 1

_KINDS: dict[str, type[Trainer | TrainerCV]] = {"Trainer": Trainer, "TrainerCV": TrainerCV}
# The fitted attributes that no prediction needs. A file may hold any of them, or none.
_DIAGNOSTICS = (
    *("objective", "converged", "n_iter", "n_passes"),
    *("history", "cv_results", "suspicion"),
)


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted `Trainer` or `TrainerCV`, or a pipeline that `load` gave, as JSON.

    The file is replaced atomically. A parameter that JSON cannot hold, such as a callable
    ``scoring``, is left at its default, with a warning. Predictions do not depend on it.
    """
    text = dumps(model)
    with replacing(path) as stream:
        stream.write(text)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model. One from the command line is a ``Pipeline`` with its preprocessing first."""
    name = repr(os.fspath(path))
    try:
        document = json.loads(Path(path).read_bytes())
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
        return _restore(document)
    except (KeyError, TypeError, ValueError, AttributeError, OverflowError) as error:
        cause = f"{error} is missing or unknown" if isinstance(error, KeyError) else error
        raise ValueError(f"the model file {name} is damaged: {cause}") from error


def pipeline(encoder: Encoder, model: Trainer | TrainerCV) -> Pipeline:
    return Pipeline([("preprocessing", encoder), ("model", model)])


def dumps(model: Any, *, diagnostics: bool = True) -> str:
    """The text of a file. Without diagnostics, it holds no timings and nothing for each row."""
    encoder = None
    if isinstance(model, Pipeline) and len(model) == 2 and isinstance(model[0], Encoder):
        encoder, model = model[0], model[1]
    kind = type(model).__name__
    if type(model) is not _KINDS.get(kind):
        advice = "; call its to_trainer() first" if hasattr(model, "to_trainer") else ""
        raise TypeError(
            f"save takes a Trainer, a TrainerCV or what load gave, not a {kind}{advice}"
        )
    check_is_fitted(model, "coef_")
    extras = [name for name in _DIAGNOSTICS if diagnostics and hasattr(model, f"{name}_")]
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "parameters": _parameters(model),
        "preprocessing": None if encoder is None else encoder.to_json(),
        "fitted": _fitted(model),
        "diagnostics": pack_each({name: getattr(model, f"{name}_") for name in extras}),
    }
    return json.dumps(document, allow_nan=False) + "\n"


def _parameters(model: Any) -> dict[str, Any]:
    stored = {}
    for name, value in model.get_params(deep=False).items():
        try:
            stored[name] = pack(value)
        except TypeError as error:
            warnings.warn(f"{name} will load as its default, because {error}", stacklevel=4)
    return stored


def _fitted(model: Trainer | TrainerCV) -> dict[str, Any]:
    names = getattr(model, "feature_names_in_", None)
    fitted = {
        "classes": pack(model.classes_),
        "multilabel": model._multilabel,
        "feature_names": None if names is None else names.tolist(),
        "coef": model.coef_.tolist(),
        "intercept": model.intercept_.tolist(),
    }
    if isinstance(model, TrainerCV):
        fitted |= pack_each({"loss": model.loss_, "lam": model.lam_})
        fitted["temperature"] = model._temperature
    return fitted


def _adopt(model: Trainer | TrainerCV, fitted: dict[str, Any]) -> None:
    """The inverse of `_fitted`."""
    model.classes_, model._multilabel = unpack(fitted["classes"]), fitted["multilabel"]
    model.coef_ = np.array(fitted["coef"], np.float64)
    model.intercept_ = np.array(fitted["intercept"], np.float64)
    if fitted["feature_names"] is not None:
        vars(model)["feature_names_in_"] = np.array(fitted["feature_names"], object)
    if isinstance(model, TrainerCV):
        model.loss_, model.lam_ = unpack(fitted["loss"]), fitted["lam"]
        model._temperature = fitted["temperature"]
    _check(model)
    model.n_features_in_ = model.coef_.shape[1]


def _restore(document: dict[str, Any]) -> Any:
    if document["version"] != VERSION:
        raise ValueError(f"there is no format version {document['version']!r}")
    model = _KINDS[document["kind"]](**unpack_each(document["parameters"]))
    _adopt(model, document["fitted"])
    extras = document["diagnostics"]
    vars(model).update(
        {f"{name}_": unpack(extras[name]) for name in _DIAGNOSTICS if name in extras}
    )
    if (stored := document["preprocessing"]) is None:
        return model
    encoder = ENCODERS[stored["kind"]].from_json(stored)
    if encoder.width != model.n_features_in_:
        raise ValueError(f"{encoder.width} features meet {model.n_features_in_} weights")
    return pipeline(encoder, model)


def _check(model: Trainer | TrainerCV) -> None:
    """Refuse numbers that would predict wrongly without an error."""
    (classes,) = model.classes_.shape
    scores = 1 if classes == 2 and not model._multilabel else classes
    if model.coef_.ndim != 2 or len(model.coef_) != scores or model.intercept_.shape != (scores,):
        raise ValueError(f"coef and intercept do not have the shapes for {classes} classes")
    if classes < 2 or not np.isfinite(model._model()).all():
        raise ValueError("it has fewer than two classes, or a weight that is not finite")
    if len(set(model.classes_.tolist())) < classes:
        raise ValueError("a class occurs twice")
    if not 0 < getattr(model, "_temperature", 1.0) < np.inf:
        raise ValueError("the temperature is not a positive number")
