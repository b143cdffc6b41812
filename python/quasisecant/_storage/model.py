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
from quasisecant._storage.values import pack, pack_each, unpack_each
from quasisecant._trainer import Trainer

FORMAT, VERSION = "quasisecant-model", 1

# Each fitted attribute's name in the file.
_SHARED = {
    **{name: f"{name}_" for name in ("classes", "coef", "intercept", "objective", "converged")},
    **{name: f"{name}_" for name in ("n_iter", "n_passes", "history")},
    "multilabel": "_multilabel",
}
_SEARCH = {
    "loss": "loss_",
    "lam": "lam_",
    "temperature": "_temperature",
    "cv_results": "cv_results_",
}
_OPTIONAL = {"feature_names": "feature_names_in_", "suspicion": "suspicion_"}
_KINDS: dict[str, tuple[type[Trainer | TrainerCV], dict[str, str]]] = {
    "Trainer": (Trainer, _SHARED),
    "TrainerCV": (TrainerCV, _SHARED | _SEARCH),
}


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


def dumps(model: Any) -> str:
    encoder = None
    if isinstance(model, Pipeline) and len(model) == 2 and isinstance(model[0], Encoder):
        encoder, model = model[0], model[1]
    kind = type(model).__name__
    if kind not in _KINDS or type(model) is not _KINDS[kind][0]:
        raise TypeError(f"save takes a Trainer, a TrainerCV or what load gave, not a {kind}")
    check_is_fitted(model, "coef_")
    names = _KINDS[kind][1] | {key: name for key, name in _OPTIONAL.items() if hasattr(model, name)}
    document = {
        "format": FORMAT,
        "version": VERSION,
        "kind": kind,
        "parameters": _parameters(model),
        "preprocessing": None if encoder is None else encoder.to_json(),
        "fitted": pack_each({key: getattr(model, name) for key, name in names.items()}),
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


def _restore(document: dict[str, Any]) -> Any:
    if document["version"] != VERSION:
        raise ValueError(f"there is no format version {document['version']!r}")
    (kind, names), fitted = _KINDS[document["kind"]], unpack_each(document["fitted"])
    model = kind(**unpack_each(document["parameters"]))
    names = names | {key: name for key, name in _OPTIONAL.items() if key in fitted}
    vars(model).update({name: fitted[key] for key, name in names.items()})
    _check(model)
    model.n_features_in_ = model.coef_.shape[1]
    if (stored := document["preprocessing"]) is None:
        return model
    encoder = ENCODERS[stored["kind"]].from_json(stored)
    if encoder.width != model.n_features_in_:
        raise ValueError(f"{encoder.width} features meet {model.n_features_in_} weights")
    return pipeline(encoder, model)


def _check(model: Trainer | TrainerCV) -> None:
    """Refuse numbers that would predict wrongly without an error."""
    classes = len(model.classes_)
    scores = 1 if classes == 2 and not model._multilabel else classes
    if model.coef_.ndim != 2 or len(model.coef_) != scores or model.intercept_.shape != (scores,):
        raise ValueError(f"coef and intercept do not have the shapes for {classes} classes")
    if classes < 2 or not np.isfinite(model._model()).all():
        raise ValueError("it has fewer than two classes, or a weight that is not finite")
    if not 0 < getattr(model, "_temperature", 1.0) < np.inf:
        raise ValueError("the temperature is not a positive number")
