"""What the model files, pickles and check files of earlier releases need in order to open.

No other module knows of those releases. The functions here work on plain values, so that every
layer can call them. tests/fixtures holds what each release stored.

Release 0.1 wrote format version 1, release 0.2 version 2, and release 0.3 version 3.
"""

import re
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from importlib import import_module
from importlib.machinery import ModuleSpec
from math import isnan
from numbers import Real
from pkgutil import resolve_name
from types import ModuleType
from typing import Any

# An object's attributes, as a pickle holds them; or a JSON object of a model file.
State = dict[str, Any]
# Up to release 0.3, the loss "logistic_difference" had this μ for any number of classes.
_FIXED_MU = 1.0


# Model files


def upgrade_document(document: State) -> None:
    """Fill in the fields that the file's version lacks. A damaged file is left to the schema."""
    parameters, fitted, diagnostics, encoding = (
        part if isinstance(part := document.get(name), dict) else {}
        for name in ("parameters", "fitted", "diagnostics", "preprocessing")
    )
    if document.get("kind") == "Trainer" and isinstance(parameters.get("lam"), Real):
        fitted.setdefault("lam", parameters["lam"])
    if isinstance(parameters.get("unlabeled_weight"), Real):
        fitted.setdefault("unlabeled_weight", parameters["unlabeled_weight"])
    if document.get("version") in (1, 2, 3) and document.get("kind") != "TrainerCV":
        with suppress(KeyError, TypeError, ValueError):
            fitted["floors"] = _stored_floors(parameters["loss"], fitted)
    with suppress(KeyError, TypeError, ValueError):
        stages = dict(diagnostics["history"]["pairs"])["stage"]["array"]
        diagnostics["phases"] = diagnostics.get("phases") or _phases(stages)
    # A later release wrote a null here when it saved a model of release 0.1 again.
    if encoding.get("kind") == "table" and encoding.get("request") is None:
        with suppress(KeyError, TypeError):
            encoding["request"] = _request(encoding)


def _stored_floors(loss: Any, fitted: State) -> list[float]:
    """Those of a model file whose `loss` is `logistic_difference`, which had no probabilities."""
    loss = {"loss": loss, "parameters": {}} if isinstance(loss, str) else loss
    if loss["loss"] != "logistic_difference":
        return []
    classes, mu = fitted["classes"]["array"], dict(loss["parameters"]).get("mu", _FIXED_MU)
    return list(_with_flips(mu, len(classes), fitted["multilabel"]).floors)


def _calibration() -> Any:
    """The class, which lies in a layer above this module."""
    return resolve_name("quasisecant._trainer.calibration:Calibration")


def _with_flips(mu: float, classes: int, multilabel: bool) -> Any:
    """The calibration of `logistic_difference`."""
    loss = resolve_name("quasisecant.losses:LogisticDifference")(mu=mu)
    return _calibration().of_likelihood(loss, classes, multilabel)


def _phases(stages: Iterable[str]) -> list[str]:
    """Release 0.1 stored each iteration's stage, but not the phase that it belongs to."""
    return [str(stage).rpartition(": ")[2].partition(", rounded")[0] for stage in stages]


def _request(encoding: State) -> State:
    """Release 0.1 had no `Encoder`. These parameters read the same columns in the same way."""
    kinds = {column["name"]: column["kind"] for column in encoding["columns"]}
    return {
        "text": [],
        "category": [name for name, kind in kinds.items() if kind == "category"],
        "ignore": [name for name in encoding["names"] if name not in kinds],
        "embed": None,
    }


# Pickles: attributes that were added since


def classifier_state(state: State, parameters: Iterable[str]) -> State:
    """The attributes of a classifier that now has these parameters, whether it is fitted or not."""
    ridge: State = {"l1_ratio": 0.0, "penalty_factor": None, "signs": None}
    added = {name: ridge[name] for name in parameters if name in ridge}
    if "objective_" in state:
        added["dual_gap_"] = None
    for name in "lam", "unlabeled_weight":
        if "coef_" in state and isinstance(state.get(name), Real):
            added[f"{name}_"] = float(state[name])
    if "loss_" in state:
        added["l1_ratio_"] = 0.0
    if "mean_test_score" in state.get("cv_results_", {}) and "best_score_" not in state:
        scores = state["cv_results_"]["mean_test_score"]
        added["best_score_"] = float(max(score for score in scores if not isnan(score)))
    if "coef_" in state and "loss" in state and "_calibration" not in state:
        state = state | {"_calibration": _pickled_calibration(state)}
        state.pop("_temperature", None)
    if "history_" in state and not state.get("_phases"):
        state = state | {"_phases": tuple(_phases(state["history_"]["stage"]))}
    return added | state


def _pickled_calibration(state: State) -> Any:
    """Up to release 0.3 a search had a temperature alone, and any other estimator nothing."""
    loss, is_built_in = state.get("loss"), resolve_name("quasisecant.losses._loss:is_built_in")
    if "_temperature" in state or not is_built_in(loss, "logistic_difference"):
        return _calibration()(state.get("_temperature", 1.0))
    mu, multilabel = getattr(loss, "mu", _FIXED_MU), state.get("_multilabel", False)
    return _with_flips(mu, len(state["classes_"]), multilabel)


def encoder_state(state: State) -> State:
    """The attributes of an `Encoder`, with the parameters that earlier releases lacked."""
    if (encoding := state.get("_encoding")) is not None and encoding.request is None:
        request = _request(resolve_name("msgspec:to_builtins")(encoding))
        encoding.request = resolve_name("quasisecant._encoder.request:Request")(**request)
    return {
        "number": (),
        "curves": False,
        "date_format": None,
        "embed_prefix": "",
        "embed_length": None,
        "min_frequency": None,
        "pairs": (),
    } | state


def report_state(state: State) -> State:
    """A `Relabeler`'s report of release 0.2 holds its estimator, and is made anew from that."""
    return vars(state["_model"].report()) if "_model" in state else state


# Pickles: classes that have moved since

_KINDS = "categories", "dates", "embedder", "encoding", "numbers", "sparse", "texts", "vectors"
# For each module that a pickle may name, the one that holds its classes.
_MOVED = {
    f"quasisecant.{old}": f"quasisecant.{new}"
    for old, new in {
        **dict.fromkeys(["_readers", "_readers.columns", "_readers.encoders"], "_migrations"),
        **{f"_encoding.{name}": f"_encoder.{name}" for name in _KINDS},
        "_encoding": "_encoder",
        "_relabel": "_relabeler",
        "_relabel.report": "_relabeler.report",
        "_loss": "losses._loss",
        "_minimize": "_trainer.minimize",
        "_objective": "_trainer.objective",
        "_transductive": "_trainer.transductive",
        "_workflows.explain": "_explain.explanation",
    }.items()
}


class MovedModules:
    """An entry for ``sys.meta_path``, through which a pickle finds the classes that have moved."""

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        loader: Any = self
        return ModuleSpec(name, loader, is_package=True) if name in _MOVED else None

    def create_module(self, spec: ModuleSpec) -> None:
        """The default, an empty module."""

    def exec_module(self, module: ModuleType) -> None:
        moved = vars(import_module(_MOVED[module.__name__]))
        vars(module).update({name: each for name, each in moved.items() if callable(each)})


sys.meta_path.append(MovedModules())


# Pickles: the preprocessing of release 0.1. Each encoder turns into today's as it is read. Like a
# pickle, it finds today's classes by name, since they lie in the layers above this module.


class Number:
    kind = "number"


class Category:
    kind = "category"


class TableEncoder:
    def __setstate__(self, state: State) -> None:
        """Its attributes are the fields of a model file."""
        columns = [{"kind": column.kind, **vars(column)} for column in state["columns"]]
        fields = state | {"columns": columns}
        encoding = resolve_name("msgspec:convert")(
            fields | {"request": _request(fields)},
            resolve_name("quasisecant._encoder.encoding:Encoding"),
        )
        _become(self, resolve_name("quasisecant._encoder.estimator:encoder_of")(encoding))


class SparseEncoder:
    def __setstate__(self, state: State) -> None:
        encoder = resolve_name("quasisecant._encoder.sparse:SparseEncoder")(state["index_base"])
        encoder.columns_, encoder.scales_ = state["columns"], state["scales"]
        _become(self, encoder)


def _become(old: object, new: object) -> None:
    old.__class__, old.__dict__ = type(new), vars(new)


# Cells that are read otherwise than when a model stored them

_ZONED_TIME = re.compile(r"\d{4}-\d\d-\d\d [\d:.]+[+-][\d:]+")
_ESCAPED_BYTE = re.compile(r"\\x([0-9a-f]{2})")


def cells_of_levels(
    levels: list[str], without_guards: Callable[[list[str]], list[str]]
) -> Iterator[tuple[str, Any]]:
    """Each level that may stand for a cell which is spelled otherwise now, and that cell."""
    # Release 0.1 stored a zoned time in its machine's zone, and cells now come in UTC.
    for level in filter(_ZONED_TIME.fullmatch, levels):
        with suppress(ValueError):
            yield level, datetime.fromisoformat(level)
    # It also stored the bytes of a binary column as escapes, even if they were UTF-8.
    for level in filter(_ESCAPED_BYTE.search, levels):
        text = _ESCAPED_BYTE.sub(lambda byte: chr(int(byte[1], 16)), level)
        yield level, text.encode("latin-1", "replace")
    # Up to release 0.2, a cell kept the apostrophe that guards it from a spreadsheet.
    guarded = [level for level in levels if level.startswith("'")]
    yield from zip(guarded, without_guards(guarded), strict=True)


def tags_of_classes(names: list[str]) -> Iterator[tuple[int, str]]:
    """Up to release 0.2, a list of one tag was a class such as ``[cat]``. Now it is that tag."""
    return ((code, name.strip("[]'\"")) for code, name in enumerate(names) if name != "[]")


# Check files

# The fingerprints of release 0.2 begin with this letter, and their tags have this many digits.
# Those tags name no column, and the hashes beside them round long ids as they do any number.
UNNAMED_PREFIX, UNNAMED_TAG_DIGITS = "q", 2
