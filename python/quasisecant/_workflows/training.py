"""`train`: from a file or a frame to a pipeline."""

import json
import os
from collections.abc import Mapping
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.pipeline import Pipeline

from quasisecant._display import messages
from quasisecant._encoder.column import Kind
from quasisecant._files.frames import table_of
from quasisecant._files.options import Source
from quasisecant._files.spelling import Dialect, spell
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
    options["target"] = target
    roles, extra = Roles(**_taken(options, Roles)), ExtraLabels(**_taken(options, ExtraLabels))
    method, reading = Method(**_taken(options, Method)), _taken(options, Source)
    if options:
        raise TypeError(f"train has no option {next(iter(options))!r}")
    if isinstance(source, str | os.PathLike):
        source = Source(Path(source), **reading)
    else:
        source = _table(source, **reading)
    with messages.shown(verbose):
        trained: Pipeline = loads(model_file(source, roles, extra, method, relabel), "just written")
    return trained


def _table(frame: Any, date_order: str | None = None, **others: Any) -> Table:
    if others:
        raise ValueError(f"{next(iter(others))} is for reading a file, and the source is none")
    if not len(table := table_of(frame)):
        raise ValueError("the table has no rows")
    table.dialect = Dialect(day_first=Source(Path(), date_order=date_order).day_first)
    return table


def _taken(options: dict[str, Any], kind: type) -> dict[str, Any]:
    """Remove the options that are fields of this dataclass, and give them in its types."""
    taken = {}
    for field in fields(kind):
        if field.name != "path" and (value := options.pop(field.name, None)) is not None:
            if field.default == ():
                several = hasattr(value, "__iter__") and not isinstance(value, str)
                convert = Path if field.name == "verified" else spell
                value = tuple(map(convert, value if several else [value]))
            elif field.type == str | None and not isinstance(value, os.PathLike):
                if np.ndim(value):
                    raise ValueError(f"{field.name} takes one name, not a {type(value).__name__}")
                value = spell(value)
            taken[field.name] = os.fspath(value) if isinstance(value, os.PathLike) else value
    return taken


def model_file(
    source: Source | Table, roles: Roles, extra: ExtraLabels, method: Method, relabel: bool
) -> bytes:
    relabel = method.relabels(False, relabel=relabel, **vars(extra))
    data = datasets.read(source, roles, extra)
    method = fitting.with_class_names(method, data)
    fitting.describe(data, method.class_weight)
    model: Model
    if relabel:
        data, model = fitting.relabel(data, method)
    elif method.lam is not None and Folds.most(data) < 2:
        data, model = fitting.fit(data, method)
    else:
        data, found = fitting.search(data, method)
        model = found.model
    if isinstance(source, Table):
        _restore_types(model, data)
    return dumps(pipeline(data.encoder, model), diagnostics=False)


def _restore_types(model: Model, data: datasets.Training) -> None:
    """Give the model the numbers or booleans that a frame's labels were spelled from."""
    places = (i for i, each in enumerate(data.readings) if each.kind in (Kind.TARGET, Kind.VOTES))
    if not all(data.table.cells(place).are_numbers for place in places):
        return
    values = {name: json.loads(name) for name in data.known.classes}
    model.classes_ = np.array([values[name] for name in model.classes_])
    if isinstance(weights := model.class_weight, dict):
        model.class_weight = {values[name]: weight for name, weight in weights.items()}
