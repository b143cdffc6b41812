"""`train`: from a file or a frame to a pipeline."""

import os
from collections.abc import Mapping
from dataclasses import fields
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from quasisecant._data.labels import label_array
from quasisecant._display import messages
from quasisecant._encoder.column import Kind
from quasisecant._files.frames import table_of
from quasisecant._files.options import Source
from quasisecant._files.spelling import spell
from quasisecant._files.table import Table
from quasisecant._storage.model import Model, dumps, loads, pipeline
from quasisecant._workflows import datasets, fitting
from quasisecant._workflows.folds import Folds
from quasisecant._workflows.options import ExtraLabels, Method, Roles


def train(source: Any, target: str | None = None, **options: Any) -> Pipeline:
    """Do what the command ``train`` does, and return the pipeline that `load` would give.

    Parameters
    ----------
    source : path, data frame or list of dicts
        A file's classes are texts. Those of a frame keep their type.
    target : str or None, default=None
        The column of labels. None is the last one.
    **options
        The command's options: ``--date-order day-first`` is ``date_order="day-first"``, and
        ``--class`` is ``classes``. One that can be repeated takes a value or a list.
        `class_weight` is "balanced" or a dict. ``verbose=True`` prints the report.
    """
    relabel, verbose = options.pop("relabel", False), options.pop("verbose", False)
    if isinstance(weights := options.get("class_weight"), Mapping):
        options["class_weight"] = {spell(label): weight for label, weight in weights.items()}
    roles = Roles(target, **_taken(options, Roles))
    extra, method = ExtraLabels(**_taken(options, ExtraLabels)), Method(**_taken(options, Method))
    reading = _taken(options, Source)
    if options:
        raise TypeError(f"train has no option {next(iter(options))!r}")
    if isinstance(source, str | os.PathLike):
        source = Source(Path(source), **reading)
    elif reading:
        raise ValueError(f"{next(iter(reading))} is for reading a file, and the source is none")
    else:
        source = table_of(source)
    with messages.shown(verbose):
        trained: Pipeline = loads(model_file(source, roles, extra, method, relabel), "the model")
    return trained


def _taken(options: dict[str, Any], kind: type) -> dict[str, Any]:
    """Remove the options that are fields of this dataclass, and give them in its types."""
    taken = {}
    for field in fields(kind):
        if field.name != "path" and (value := options.pop(field.name, None)) is not None:
            if field.default == ():
                several = hasattr(value, "__iter__") and not isinstance(value, str)
                convert = Path if field.name == "verified" else spell
                value = tuple(map(convert, value if several else [value]))
            taken[field.name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return taken


def model_file(
    source: Source | Table, roles: Roles, extra: ExtraLabels, method: Method, relabel: bool
) -> bytes:
    relabel = method.relabels(False, relabel=relabel, **vars(extra))
    data = datasets.read(source, roles, extra)
    fitting.describe(data, method.class_weight)
    model: Model
    if relabel:
        model = fitting.relabel(data, method.class_weight)
    elif method.lam is not None and Folds.most(data) < 2:
        model = fitting.fit(data, method)
    else:
        model = fitting.search(data, method)
    if isinstance(source, Table):
        _restore_types(model, data)
    return dumps(pipeline(data.encoder, model), diagnostics=False)


def _restore_types(model: Model, data: datasets.Training) -> None:
    """Give the model the numbers or booleans that a frame's labels were spelled from."""
    values: dict[str, Any] = {}
    for place, reading in enumerate(data.readings):
        if reading.kind in (Kind.TARGET, Kind.VOTES):
            cells = data.table.cells(place)
            found = cells.take(np.unique(cells.levels.codes, return_index=True)[1]).values
            values |= {
                spell(each): each
                for each in (found if isinstance(found, list) else found.to_pylist())
            }
    if all(isinstance(values.get(name), Real | np.bool_) for name in model.classes_):
        model.classes_ = label_array([values[name] for name in model.classes_])
        if isinstance(weights := model.class_weight, dict):
            model.class_weight = {values[name]: weight for name, weight in weights.items()}
